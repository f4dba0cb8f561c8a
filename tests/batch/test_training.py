"""What a training loop needs of a batch."""

import hashlib

from grader import load_problem


def test_a_completion_is_graded_by_its_block_and_each_line_has_feedback(desk, scripted):
    code = "# wrong_answer\nclass ModelNew: ...\n"
    desk.write_lines(("whole", "level1/1", f"Try this.\n```python\n{code}```\nDone."))
    desk.summary()
    line = desk.results()["whole"]
    assert line["submission"]["sha256"] == hashlib.sha256(code.encode()).hexdigest()
    assert (line["feedback"], line["decoy_kernel"]) == ("Wrong answer.\n3 of 8 elements differ.", None)


def test_a_run_is_graded_at_the_precision_that_it_was_generated_for(desk, scripted):
    def digests(*flags):
        desk.summary(*flags, source="runs")
        return [line["problem"]["sha256"] for _, line in sorted(desk.results().items())]

    for run in ("plain", "tile"):
        desk.write(f"runs/{run}/level_1_problem_1_sample_0_kernel.py", "# 10")
    desk.write("runs/tile/generation_config.yaml", "backend: tilelang\r\nprecision: fp16\r\nsubset: !!python/tuple []")
    file = "problems/level1/1_Double.py"
    fp32, fp16, bf16 = (load_problem(file, case_args={"precision": each}).sha256 for each in ("fp32", "fp16", "bf16"))
    assert digests() == [fp32, fp16]
    desk.out.rename(desk.folder / "earlier")
    assert digests("--case-arg", "backend=thunderkittens") == [bf16, bf16]

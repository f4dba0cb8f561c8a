"""By default a batch loses no result, flatters no model, and blames no sample for its host."""

import json
import subprocess
import sys

import pytest

from grader import Options, Sample, UsageError, grade_batch, verify_record
from grader.host import paths
from tests.batch.test_command import kernel
from tests.batch.test_gradings import MODEL
from tests.children import child_env
from tests.sandbox.test_containment import start

RIGHT = MODEL.format("return x + x")
CUDA = '# 10\nsource = "__global__ void twice(float* x) {}"'


@pytest.mark.parametrize("other", [{"id": 1, "source": "# 20"}, {"id": 2, "source": "# 10"}])
def test_another_input_of_the_same_name_is_refused(desk, scripted, other):
    desk.write_objects({"id": 1, "source": "# 10"}, name="a/in.jsonl")
    desk.write_objects(other, name="b/in.jsonl")
    desk.summary(source="a/in.jsonl")
    before = desk.files()
    code, _, err = desk.batch(source="b/in.jsonl")
    assert (code, "lacks or changes the sample '1'" in err, desk.files()) == (2, True, before), err


def test_an_input_may_move_and_grow_and_then_be_edited(desk, scripted):
    desk.write_objects({"id": 1, "source": "# 10"}, name="a/in.jsonl")
    desk.summary(source="a/in.jsonl")
    for source in ("# 10", "# 20"):
        desk.write_objects({"id": 1, "source": source}, {"id": 2, "source": "# 10"})
        desk.summary()
    assert scripted.graded == ["1", "2", "1"]


def test_a_repeated_id_keeps_every_record(desk, scripted):
    results = []
    for times in ([10, 20, 30], [40]):
        samples = [Sample("same", "relu", f"# {time}") for time in times]
        results += grade_batch(samples, devices="cpu", records="records")
    signed = [verify_record(result.record, f"{paths.personal_key()}.pub").score_us for _, result in results]
    assert sorted(signed) == [10, 20, 30, 40]


def test_a_sample_with_no_file_counts_as_failed(desk, scripted):
    desk.write("problems/level1/7_Absent.py", (desk.folder / "problems/level1/1_Double.py").read_text())
    for problem, sample in [(1, 0), (1, 1), (19, 1)]:
        desk.write(kernel(1, problem, sample), "# 10")
    summary = desk.summary(source="run")
    assert (summary["samples"], summary["missing"], summary["problems"]) == (3, 3, 3)
    figures = [summary[name]["1.0"] for name in ("fast_p", "fast_p_first_sample", "fast_p_present")]
    assert figures == pytest.approx([1 / 2, 1 / 3, 1])
    assert summary["pass_at_k"] == pytest.approx({"1": 1 / 2, "2": 2 / 3})
    assert {
        problem: [(each["sample_id"], each["correctness"]) for each in samples]
        for problem, samples in desk.read("eval_results.json").items()
    } == {"1": [(0, True), (1, True)], "7": [(0, False), (1, False)], "19": [(0, False), (1, True)]}
    assert list(desk.read("baseline_time.json")["level1"]) == ["1_Double.py", "7_Absent.py", "19_ReLU.py"]
    assert "No file for 3 samples, counted as failed" in desk.batch(source="run")[1]
    assert len(desk.results()) == len(scripted.graded) == 3


def test_a_line_with_no_source_fails_unless_no_line_has_one(desk, scripted):
    desk.write_objects({"id": 1, "code": "# 10"})
    code, _, err = desk.batch()
    assert (code, "has the key `source`" in err) == (2, True)
    desk.write_objects({"id": 1}, {"id": 2, "source": "# 10"})
    assert desk.summary()["fast_p"]["0.0"] == 1 / 2
    assert desk.verdicts() == {1: "build_error", 2: "accepted"}


def test_ids_need_be_unique_only_within_a_run(desk, scripted):
    lines = [{"id": 0, "run": run, "source": f"# {time}"} for run, time in [("a", 10), ("b", 20), (None, 40)]]
    for order in (lines, lines[::-1]):
        desk.write_objects(*order, lines[0])
        summary = desk.summary()
        speedups = {name: each["mean_speedup"] for name, each in summary["groups"].items()}
        assert (speedups, summary["skipped"], len(scripted.graded)) == ({"a": 10, "b": 5, "other": 2.5}, 1, 3)
    results = map(json.loads, (desk.out / "results.jsonl").read_text().splitlines())
    key = f"{paths.personal_key()}.pub"
    assert {each.get("run"): verify_record(each["record"], key).score_us for each in results} == {
        "a": 10,
        "b": 20,
        None: 40,
    }


def test_a_resume_tries_again_what_a_missing_module_failed(desk, real, monkeypatch):
    """The problem's module is installed between the two runs, and the sample's is not."""
    monkeypatch.setenv("GRADER_TRUST_PROBLEMS", "1")
    (desk.folder / "site").mkdir()
    problem = desk.folder / "problems/level1/1_Double.py"
    site = repr(str(desk.folder / "site"))  # which the sandbox cannot see
    imports = f"import os, sys\nif os.path.isdir({site}):\n    sys.path.append({site})\n    import late\n"
    problem.write_text(imports + problem.read_text())
    desk.write_lines(("a", "1_Double", RIGHT), ("b", "1_Triple", "import never\n"), ("c", "1_Triple", RIGHT))
    assert desk.summary("--mode", "test")["verdicts"] == {"wrong_answer": 1, "build_error": 1, "problem_error": 1}
    desk.write("site/late.py", "")
    assert "Grading 2 samples again" in desk.batch("--mode", "test")[2]
    assert desk.verdicts() == {"a": "accepted", "b": "build_error", "c": "wrong_answer"}


def test_cuda_kernels_are_not_graded_on_a_cpu_that_nobody_asked_for(desk, scripted, monkeypatch):
    monkeypatch.setattr("grader.host.devices.visible_gpus", list)
    desk.write_lines(("plain", "1_Double", "# 10"), ("kernel", "1_Double", CUDA))
    code, _, err = desk.batch(device="auto")
    assert (code, "'kernel' has a CUDA kernel" in err, scripted.graded) == (2, True, [])
    with pytest.raises(UsageError, match="has a CUDA kernel"):
        list(grade_batch([Sample(0, "relu", CUDA)], options=Options()))
    assert desk.summary(device="cpu")["verdicts"] == {"accepted": 2}


def test_a_sample_that_lacks_its_gpu_is_not_blamed(desk, real):
    bodies = {"cuda": "return x.cuda()", "raises": "raise ValueError"}
    desk.write_lines(*((name, "1_Double", MODEL.format(body)) for name, body in bodies.items()))
    assert desk.batch("--mode", "test")[0] == 3
    assert desk.verdicts() == {"cuda": "grader_error", "raises": "runtime_error"}


def test_test_mode_needs_the_minimum_isolation_too(desk):
    desk.write_lines(("a", "1_Double", RIGHT))

    def batch(*flags):
        words = ["batch", "in.jsonl", "--problems", "problems", "--out", "out", "--device", "cpu", "--mode", "test"]
        with start("no_namespaces+no_landlock", desk.folder, *words, *flags) as process:
            return json.loads(process.communicate(timeout=200)[0]), process.returncode

    refusal, code = batch()
    assert (code, "--allow-weak-isolation" in refusal["message"], desk.results()) == (3, True, {}), refusal
    summary, code = batch("--allow-weak-isolation")
    assert (code, summary["verdicts"], summary["weak_isolation"]) == (0, {"accepted": 1}, 1)


ABANDONS = """
from grader import Options, Sample, grade_batch
samples = [Sample("endless", "relu", "import time; time.sleep(3000)"), *(Sample(n, "none", "") for n in range(9))]
stream = grade_batch(samples, options=Options(mode="test", device="cpu", timeout=3000), jobs=2)
print(next(stream)[1].verdict)
"""


def test_an_unclosed_stream_does_not_hold_up_pythons_exit(tmp_path):
    env = child_env(TMPDIR=str(tmp_path))
    done = subprocess.run([sys.executable, "-c", ABANDONS], env=env, capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stdout, done.stderr, list(tmp_path.iterdir())) == (0, "problem_error\n", "", [])

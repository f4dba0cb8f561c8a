import itertools

import pytest

from grader import Options, Sample, UsageError, grade_batch, load_problem, verify_record
from grader.host import paths

ON_CPU = Options(device="cpu")


def test_an_endless_stream_is_read_only_a_little_ahead(desk, scripted):
    numbers = itertools.count()
    samples = (Sample(number, "level1/1", "# 50") for number in numbers)
    stream = grade_batch(samples, "problems", ON_CPU, jobs=2, records="records")
    taken = dict(itertools.islice(stream, 30))
    stream.close()
    assert len(taken) == 30 <= next(numbers) <= 36
    for number, result in taken.items():
        assert (result.speedup, verify_record(result.record, f"{paths.personal_key()}.pub").options.job) == (
            2,
            str(number),
        )


def test_a_sample_may_be_a_file_and_name_any_problem(desk, scripted):
    desk.write("kernel.py", "# 10")
    half = load_problem("problems/level1/1_Double.py", case_args={"precision": "fp16"})
    samples = [Sample("given", half, desk.folder / "kernel.py"), Sample("installed", "relu", "# 10")]
    samples += [Sample("path", "problems/level1/1_Double.py", "# 10"), Sample("none", "relu", None)]
    results = dict(grade_batch(samples, options=ON_CPU))
    assert [results[each.id].verdict for each in samples] == ["accepted", "accepted", "problem_error", "build_error"]
    [(_, named)] = grade_batch([Sample(0, "1_Double", "# 10")], "problems", ON_CPU, case_args={"precision": "fp16"})
    assert named.problem.sha256 == half.sha256 == results["given"].problem.sha256


def test_a_bad_id_is_refused():
    with pytest.raises(UsageError, match="A sample's id must be valid text of 1 to 200"):
        Sample("", "relu", "pass")

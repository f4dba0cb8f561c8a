import itertools
import types

import pytest

from grader import Grader, Options, Sample, UsageError, grade_batch, load_problem, verify_record
from grader.grading import machine
from grader.host import paths
from grader.records.keys import generate_key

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


def test_a_grader_lends_its_engine_and_its_key(desk, scripted):
    generate_key("key.pem")
    with Grader("key.pem") as grader:
        for _ in range(2):
            [(_, result)] = grade_batch([Sample(0, "relu", "# 10")], devices="cpu", grader=grader)
    assert (verify_record(result.record, "key.pem.pub").speedup, scripted.baselines_timed) == (10, 1)


@pytest.mark.parametrize(("quota", "jobs"), [("max 100000", 60), ("1600000 100000", 12), ("50000 100000", 1)])
def test_builds_take_the_cores_that_a_container_may_use(tmp_path, monkeypatch, quota, jobs):
    (tmp_path / "cpu.max").write_text(quota)
    monkeypatch.setattr(machine, "CPU_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(64))
    monkeypatch.setattr("psutil.virtual_memory", lambda: types.SimpleNamespace(available=1 << 40))
    assert machine.spare_cores(2) == jobs

"""A broken submission is told so before the later cases are rehearsed, and a right one moves to a larger arena."""

import pytest

from grader import Options, Submission, UsageError, load_problem
from grader.referee.memory.room import TRIAL_BYTES

SPEC = """
version = 1
name = "negate"
entry = "f"
inputs = ["x"]
outputs = {{ out = {{ match = "value", delivery = "{delivery}" }} }}
limits = {{ problem_seconds = {seconds} }}
cases = [{cases}]
"""
CODE = """
import torch

def generate(rng, n):
    assert n, "a faulty case"
    x = torch.randn(n, generator=rng, device=rng.device)
    return {{"x": x, "out": torch.empty_like(x)}} if {passed} else {{"x": x}}

def reference(x):
    {first}
    return -x
"""
RIGHT = "def f(x, out): out.copy_(-x)"
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture
def grade(engine, tmp_path):
    def run(source, sizes, delivery="passed", first="pass", seconds=120, **options):
        cases = ", ".join(f'{{ name = "n{n}", params = {{ n = {n} }} }}' for n in sizes)
        (tmp_path / "problem.toml").write_text(SPEC.format(delivery=delivery, cases=cases, seconds=seconds))
        (tmp_path / "problem.py").write_text(CODE.format(passed=delivery == "passed", first=first))
        chosen = Options(**{"mode": "test", "device": "cpu", **options})
        return engine.judge(Submission.from_source(source), load_problem(tmp_path), chosen)

    return run


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        ("import nothing", "build_error"),
        ("def f(x, out): out.copy_(-x if len(x) == 5 else x)", "wrong_answer"),
        (RIGHT, "problem_error"),
    ],
)
def test_a_faulty_last_case_is_reached_only_by_a_submission_that_gets_so_far(grade, source, verdict):
    assert grade(source, [5, 6, 0]).verdict == verdict


@pytest.mark.parametrize("device", DEVICES)
def test_a_case_too_large_for_the_first_arena(grade, device):
    result = grade("def f(x): return -x", [5, TRIAL_BYTES // 16, 7], "returned", device=device)
    assert result.accepted and len(result.cases) == 3, result.message


@pytest.mark.parametrize("device", DEVICES)
def test_timed_cases_on_both_sides_of_the_move(grade, device):
    result = grade(RIGHT, [5, 6], mode="ranked", device=device)
    assert result.accepted and all(case.time_us for case in result.cases), result.message


def test_a_reference_that_hangs_only_later_is_the_problem_s_fault(grade):
    first = "reference.calls = getattr(reference, 'calls', 0) + 1\n    while reference.calls > 4: pass"
    result = grade(RIGHT, [5], first=first, seconds=3)
    assert result.verdict == "problem_error" and "The reference" in result.message, result.message


def test_a_tensor_returned_in_place_of_writing_out_gets_a_hint(grade):
    assert "Write the result into that argument" in grade("def f(x, out): return -x", [5]).message
    assert "returned a tensor" not in grade("def f(x, out): return out.copy_(x)", [5]).message


def test_no_reply_from_the_sandbox_is_bad_usage(grade):
    source = f"""{RIGHT}
import gc
for each in gc.get_objects():
    if type(each).__name__ == "Harness":
        each._probe = lambda order: {{"type": "failed", "cause": "unsupported", "text": "Bad usage."}}
"""
    assert grade(source, [5], mode="profile").verdict.exit_code == 1


@pytest.mark.parametrize(("delivery", "words"), [("returned", "output argument"), ("passed", "needs a GPU")])
def test_the_referee_itself_refuses_what_the_second_clock_cannot_time(grade, monkeypatch, tmp_path, delivery, words):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/pygpubench.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path / "site")
    with pytest.raises(UsageError, match=words):
        grade("import nothing", [8], delivery, mode="ranked", clock="pygpubench")

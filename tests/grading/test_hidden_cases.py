"""Nothing of a hidden case reaches a result, a record or the progress, whatever the submission does."""

import base64
import json
import re
from pathlib import Path

import pytest

from grader import Options, ProblemError, Submission, load_problem

SPEC = """
version = 1
name = "double"
entry = "run"
inputs = ["x"]
outputs.out.match = "bitwise"
cases = [{ name = "n7919", params = { n = 7919 }, hidden = true }, { name = "small", params = { n = 16 } }]
"""
CODE = """
import torch
def generate(rng, n):
    x = torch.randn(n, generator=rng)
    return {"x": x, "out": torch.empty_like(x)}
def reference(x):
    return 2 * x
"""
SOURCE = """
import functools
say = functools.cache(print)
def run(x, out):
    say("length", len(x))
    out.copy_(2 * x)
    if len(x) > 16:
        {then}
"""


@pytest.fixture
def graded(warm, tmp_path):
    def grade(source, more_code="", **options):
        (tmp_path / "problem.toml").write_text(SPEC)
        (tmp_path / "problem.py").write_text(CODE + more_code)
        steps = []
        result = warm.grade(
            Submission.from_source(source), tmp_path, Options(device="cpu", **options), on_progress=steps.append
        )
        signed = base64.b64decode(json.loads(Path(result.record).read_bytes())["payload"]).decode()
        told = re.sub(r"[0-9a-f]{20,}|\d+\.\d+", "", signed + repr(steps))  # digests and times may hold any digits
        assert not re.search(r"7,?919|15838|63352", told)
        return result

    return grade


def test_a_hidden_case_runs_last_and_shows_only_its_time(graded):
    result = graded(SOURCE.format(then="pass"), precision=0.5)
    shown, hidden = result.cases
    assert result.log == "length 16\n"
    assert result.accepted and result.score_us == pytest.approx((shown.time_us * hidden.time_us) ** 0.5, abs=0.01)
    assert (shown.params, bool(shown.samples_us)) == ({"n": 16}, True)
    assert (hidden.name, hidden.params, hidden.samples_us, hidden.work.bytes) == ("hidden 1", {}, (), None)


@pytest.mark.parametrize(
    ("then", "verdict"), [("out.zero_()", "wrong_answer"), ("raise ValueError(len(x))", "runtime_error")]
)
def test_a_failure_there_gives_its_verdict_and_no_more(graded, then, verdict):
    result = graded(SOURCE.format(then=then), mode="test")
    assert (result.verdict, result.replay_seed, result.cases[-1].message) == (verdict, None, "")
    assert "hidden case" in result.message


def test_a_failure_in_a_shown_case_is_explained_as_ever(graded):
    result = graded("def run(x, out):\n    print('hello')\n    out.zero_()", mode="test")
    assert ("16 of 16" in result.message, result.log, bool(result.replay_seed)) == (True, "hello\n", True)


def test_the_problems_own_fault_does_not_give_it_away(graded):
    faulty = "def reference(x):\n    print(len(x))\n    assert len(x) == 16, len(x)\n    return 2 * x\n"
    assert graded(SOURCE.format(then="pass"), faulty, mode="test").verdict == "problem_error"


def test_the_compile_cache_carries_nothing_out(graded):
    stash = "import os\npath = os.path.expanduser('~/seen')\nassert not os.path.exists(path), open(path).read(9)\n"
    source = stash + SOURCE.format(then="open(path, 'w').write(f'{len(x)} ' * 9000)")
    assert [graded(source, mode="test").verdict for _ in range(2)] == ["accepted"] * 2


def test_a_problem_needs_a_case_that_is_not_hidden(tmp_path):
    (tmp_path / "problem.toml").write_text(SPEC.replace("n = 16 }", "n = 16 }, hidden = true"))
    with pytest.raises(ProblemError, match="all hidden"):
        load_problem(tmp_path)

import pytest

from grader.core.result import Verdict
from grader.errors import ProblemError
from grader.referee.blame import blame, excuse
from grader.referee.stop import Disturbed, Stop, WrongAnswer


@pytest.mark.parametrize(
    ("error", "verdict"),
    [(WrongAnswer("off"), "wrong_answer"), (ProblemError("broken"), "problem_error"), (RuntimeError("a bug"), None)],
)
def test_an_error_is_blamed_on_whoever_can_have_caused_it(error, verdict):
    stop = blame(error)
    assert (stop and stop.verdict) == verdict


@pytest.mark.parametrize(
    ("stop", "alone", "with_residents", "with_newcomers"),
    [
        (Disturbed("noise"), "rule_violation", "grader_error", "grader_error"),
        (Stop(Verdict.TIME_LIMIT, ""), "time_limit", "time_limit", "grader_error"),
        (WrongAnswer(""), "wrong_answer", "wrong_answer", "wrong_answer"),
    ],
)
def test_another_program_excuses_only_what_it_can_cause(stop, alone, with_residents, with_newcomers):
    assert excuse(stop, residents=False, newcomers=False).verdict == alone
    assert excuse(stop, residents=True, newcomers=False).verdict == with_residents
    assert excuse(stop, residents=False, newcomers=True).verdict == with_newcomers

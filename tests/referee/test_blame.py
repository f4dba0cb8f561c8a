import pytest

from grader.core.result import Verdict
from grader.errors import ProblemError
from grader.referee.blame import blame, excuse
from grader.referee.stop import Disturbed, Stop, WrongAnswer

NO_MEMORY = "CUDA out of memory"


@pytest.mark.parametrize(
    ("error", "submission_ran", "on_gpu", "verdict"),
    [
        (WrongAnswer(NO_MEMORY), True, True, "wrong_answer"),
        (RuntimeError(NO_MEMORY), True, True, "memory_limit"),
        (ProblemError(NO_MEMORY), True, True, "memory_limit"),
        (ProblemError(NO_MEMORY), False, True, "problem_error"),
        (ProblemError(NO_MEMORY), True, False, "problem_error"),
        (RuntimeError(NO_MEMORY), False, True, None),
        (RuntimeError("a bug"), True, True, None),
    ],
)
def test_an_error_is_blamed_on_whoever_can_have_caused_it(error, submission_ran, on_gpu, verdict):
    stop = blame(error, submission_ran=submission_ran, on_gpu=on_gpu)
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

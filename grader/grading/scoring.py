"""Turns a referee's judgement into a result: the score, and whether a board may rank it."""

import dataclasses
import datetime

from grader.core import statistics
from grader.core.eligibility import reasons_not_to_rank
from grader.core.options import Options
from grader.core.problem import Problem
from grader.core.result import Host, ProblemInfo, Result, SubmissionInfo, Verdict
from grader.core.submission import Submission
from grader.core.text import valid
from grader.grading.hidden_cases import conceal
from grader.version import CHECKS_VERSION, __version__
from grader.wire.protocol import Judgement

NO_DIGEST = "0" * 64
"""Stands for the digest of a problem that was not found, or of a submission that could not be read."""


def make_result(judgement: Judgement, submission: Submission, problem: Problem, options: Options) -> Result:
    judgement = conceal(judgement, problem)
    notes = list(judgement.notes)
    if judgement.isolation.gaps:
        notes.append(f"Weak isolation: this host's {', '.join(judgement.isolation.gaps)} were not protected.")
    if problem.own_inputs_only:
        notes.append("No inputs of other signs or sizes were checked, since the reference breaks the GPU on them.")
    crashed = judgement.verdict in (Verdict.BUILD_ERROR, Verdict.RUNTIME_ERROR)
    if crashed and judgement.host.device == "cpu" and "cuda" in judgement.message.lower():
        notes.append("This grading ran on the CPU. A submission that uses CUDA needs a GPU.")
    if (
        options.mode == "profile"
        and judgement.cases
        and not crashed
        and not any(each.profile for each in judgement.cases)
    ):
        notes.append("Nothing was profiled: only timed cases are, once they have passed their checks.")
    result = Result(
        verdict=judgement.verdict,
        message=judgement.message,
        score_us=_score(judgement, problem, "time_us"),
        score_low_us=_score(judgement, problem, "low_us"),
        score_high_us=_score(judgement, problem, "high_us"),
        cases=judgement.cases,
        complete=judgement.complete,
        advice=judgement.advice,
        replay_seed=judgement.replay_seed,
        weak_problem=judgement.weak_problem,
        passes_home=judgement.passes_home,
        checks_version=CHECKS_VERSION,
        notes=tuple(notes),
        log=judgement.log,
        submission=SubmissionInfo(name=submission.name, sha256=submission.sha256),
        problem=_problem_info(problem),
        options=options,
        host=judgement.host,
        clock=judgement.clock,
        ceilings=judgement.ceilings,
        isolation=judgement.isolation,
        grader_version=__version__,
        date=_now(),
    )
    reasons = (*reasons_not_to_rank(result), *problem.unrankable)
    return dataclasses.replace(result, rankable=not reasons, unrankable=reasons)


def ungraded_result(
    verdict: Verdict,
    message: str,
    submission: Submission | SubmissionInfo,
    problem: Problem | str,
    options: Options,
    host: Host,
) -> Result:
    """The result of a submission that never reached a referee. `problem` is a name if it could not be loaded."""
    return Result(
        verdict=verdict,
        message=valid(message),
        unrankable=("It was not graded.",),
        checks_version=CHECKS_VERSION,
        submission=SubmissionInfo(name=submission.name, sha256=submission.sha256),
        problem=_problem_info(problem),
        options=options,
        host=host,
        grader_version=__version__,
        date=_now(),
    )


def _problem_info(problem: Problem | str) -> ProblemInfo:
    if isinstance(problem, str):
        return ProblemInfo(name=valid(problem), sha256=NO_DIGEST, format="", ranking="")
    return ProblemInfo(
        name=problem.name, sha256=problem.sha256, format=problem.format, ranking=problem.ranking, limits=problem.limits
    )


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def _score(judgement: Judgement, problem: Problem, figure: str) -> float | None:
    """The cases share one calibration, so their errors are not independent, and the bounds combine as they are."""
    if judgement.verdict is not Verdict.ACCEPTED:
        return None
    timed = [case for case in judgement.cases if case.time_us is not None]
    score = statistics.score(
        [getattr(each, figure) for each in timed], [each.weight for each in timed], problem.ranking
    )
    return score and round(score, 3)

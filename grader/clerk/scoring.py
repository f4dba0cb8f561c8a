"""Turns a referee's findings into a result: the score, and whether a board may rank it."""

import dataclasses
import datetime

from grader import statistics
from grader.clerk.submission import Submission
from grader.options import Options
from grader.problem.model import Problem
from grader.protocol import Findings
from grader.result import ProblemInfo, Result, SubmissionInfo, Verdict
from grader.version import __version__


def make_result(findings: Findings, submission: Submission, problem: Problem, options: Options) -> Result:
    notes = list(findings.notes)
    if findings.isolation.gaps:
        notes.append(f"Weak isolation: this host's {', '.join(findings.isolation.gaps)} were not protected.")
    crashed = findings.verdict in (Verdict.BUILD_ERROR, Verdict.RUNTIME_ERROR)
    if crashed and findings.host.device == "cpu" and "cuda" in findings.message.lower():
        notes.append("This grading ran on the CPU. A submission that uses CUDA needs a GPU.")
    if (
        options.mode == "profile"
        and findings.cases
        and not crashed
        and not any(each.profile for each in findings.cases)
    ):
        notes.append("Nothing was profiled: only timed cases are, once they have passed their checks.")
    result = Result(
        verdict=findings.verdict,
        message=findings.message,
        score_us=_score(findings, problem, "time_us"),
        score_low_us=_score(findings, problem, "low_us"),
        score_high_us=_score(findings, problem, "high_us"),
        cases=findings.cases,
        complete=findings.complete,
        replay_seed=findings.replay_seed,
        notes=tuple(notes),
        log=findings.log,
        submission=SubmissionInfo(name=submission.name, sha256=submission.sha256),
        problem=ProblemInfo(name=problem.name, sha256=problem.sha256, format=problem.format, ranking=problem.ranking),
        options=options,
        host=findings.host,
        clock=findings.clock,
        ceilings=findings.ceilings,
        isolation=findings.isolation,
        grader_version=__version__,
        date=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
    )
    reasons = (*reasons_not_to_rank(result), *problem.unrankable)
    return dataclasses.replace(result, rankable=not reasons, unrankable=reasons)


def _score(findings: Findings, problem: Problem, figure: str) -> float | None:
    """The cases share one calibration, so their errors are not independent, and the bounds combine as they are."""
    if findings.verdict is not Verdict.ACCEPTED:
        return None
    timed = [case for case in findings.cases if case.time_us is not None]
    score = statistics.score(
        [getattr(each, figure) for each in timed], [each.weight for each in timed], problem.ranking
    )
    return score and round(score, 3)


def reasons_not_to_rank(result: Result) -> list[str]:
    if not result.accepted:
        return [f"not accepted: {result.verdict}"]
    options = result.options
    reasons = {
        f"{options.mode} mode, which gives no score": options.mode != "ranked",
        "no scored case was timed": options.mode == "ranked" and result.score_us is None,
        "partial: some cases were not run": not result.complete,
        "fixed seed": options.seed is not None,
        "another treatment of the L2 cache than the problem's": options.warm_cache or not options.discard,
        f"another clock: {options.clock}": options.clock != "outside",
        "weak isolation": bool(result.isolation.gaps),
        "another program held the GPU": result.host.other_gpu_processes > 0,
    }
    return [reason for reason, holds in reasons.items() if holds]

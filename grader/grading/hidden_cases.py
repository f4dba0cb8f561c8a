"""Takes out of a judgement whatever could tell a contestant about a problem's hidden cases."""

import dataclasses

from grader.core.problem import Problem
from grader.core.result import CaseResult, Verdict
from grader.wire.protocol import Judgement


def conceal(judgement: Judgement, problem: Problem) -> Judgement:
    if not any(case.hidden for case in problem.cases):
        return judgement
    shown = [case for case in judgement.cases if not case.hidden]
    hidden = [_bare(case, number) for number, case in enumerate(judgement.cases[len(shown) :], 1)]
    return dataclasses.replace(
        judgement,
        cases=(*shown, *hidden),
        message=judgement.message if judgement.message_is_public else _message(judgement.verdict),
        replay_seed=judgement.replay_seed if judgement.message_is_public else None,
        passes_home=judgement.passes_home and judgement.message_is_public,
        log=judgement.log if judgement.log_is_public and judgement.verdict is not Verdict.PROBLEM_ERROR else "",
    )


def _bare(case: CaseResult, number: int) -> CaseResult:
    """By a list of what to keep. A submission could spell out what it saw in its samples, so they go too."""
    kept = {name: getattr(case, name) for name in ("verdict", "weight", "time_us", "low_us", "high_us")}
    return CaseResult(name=f"hidden {number}", hidden=True, **kept)


def _message(verdict: Verdict) -> str:
    if verdict is Verdict.ACCEPTED:
        return "All calls were right, in the hidden cases too."
    if verdict.exit_code == 1:
        return "The submission failed in a hidden case, so the details are not shown."
    return (
        "The cause is not shown, because it may concern a hidden case. "
        "The organiser can find it with `grade problem check` and `grade doctor`."
    )

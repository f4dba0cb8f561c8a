"""Made-up results, for testing what stores, ranks and shows them."""

import hashlib
from dataclasses import replace

from grader.core.options import Options
from grader.core.result import CaseResult, Ceilings, Clock, Host, ProblemInfo, Result, SubmissionInfo, Verdict, Work

SOURCE = "def relu(x, out):\n    out.copy_(x.clamp(min=0))\n"
HOSTILE = (
    "=cmd|'/c calc'!A1 <script>alert(1)</script> [bold red]x[/] [/] :smile: $\\x$ \x1b]0;title\x07\x1b[2J\r\x9b\u202e\n"
)
CONTROLS = "\x1b\x07\r\x9b\u202e"


def make_case(name="1024x1024", time_us=10.0, error=0.1, **changes):
    case = CaseResult(
        name=name,
        verdict=Verdict.ACCEPTED,
        params={"rows": 1024},
        weight=1.0,
        calls=5,
        time_us=time_us,
        low_us=time_us - error,
        high_us=time_us + error,
        samples_us=(time_us - error, time_us, None, time_us),
        work=Work(elements=1_000_000, bytes=8_000_000, flops=2_000_000),
    )
    return replace(case, **changes)


def make_result(score_us=10.0, error=0.1, user="ada", **changes):
    result = Result(
        verdict=Verdict.ACCEPTED,
        message="All cases passed.",
        score_us=score_us,
        score_low_us=score_us - error,
        score_high_us=score_us + error,
        cases=(make_case(time_us=score_us, error=error),),
        complete=True,
        rankable=True,
        submission=SubmissionInfo(name="kernel.py", sha256=hashlib.sha256(SOURCE.encode()).hexdigest()),
        problem=ProblemInfo(name="relu", sha256="ab" * 32, format="native", ranking="geomean"),
        options=Options(user=user),
        host=Host(device="Test GPU", device_type="Test"),
        clock=Clock(name="outside"),
        ceilings=Ceilings(bytes_per_second=2e12, flops_per_second=5e13, flops_type="fp32"),
        grader_version="0.1.0",
        date="2026-01-02T03:04:05+00:00",
    )
    return replace(result, **changes)


def make_refusal(message="3 of 8 elements differ.", **changes):
    failed = CaseResult(name="1024x1024", verdict=Verdict.WRONG_ANSWER, message=message)
    refusal = make_result(verdict=Verdict.WRONG_ANSWER, message=message, cases=(failed,), complete=False)
    unscored = replace(refusal, score_us=None, score_low_us=None, score_high_us=None)
    return replace(unscored, rankable=False, unrankable=("not accepted",), replay_seed="1234", **changes)

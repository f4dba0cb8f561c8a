"""A result as the trace lines that SOL-ExecBench and FlashInfer write: one JSON object for each case that was run."""

from typing import Any

import orjson

from grader.core.files import check_replaceable, write_atomically
from grader.core.problem import Problem, select_cases
from grader.core.result import CaseResult, Result, Verdict
from grader.core.submission import Submission
from grader.errors import UsageError
from grader.formats.trace.describe import FLASHINFER, SOL
from grader.formats.trace.solution import header

_STATUSES = {
    Verdict.ACCEPTED: "PASSED",
    Verdict.WRONG_ANSWER: "INCORRECT_NUMERICAL",
    Verdict.BUILD_ERROR: "COMPILE_ERROR",
    Verdict.TIME_LIMIT: "TIMEOUT",
}
_ONLY_IN_SOL = {Verdict.RULE_VIOLATION: "REWARD_HACK", Verdict.PROBLEM_ERROR: "INVALID_REFERENCE"}


def require_traceable(problem: Problem, mode: str) -> None:
    if problem.format not in (SOL, FLASHINFER):
        raise UsageError("--trace-lines applies only to SOL-ExecBench and FlashInfer problems.")
    if mode != "ranked":
        raise UsageError("--trace-lines needs ranked mode, because a trace that passed must hold a time.")


def check_trace_path(path: str, problem: Problem, submission: Submission) -> None:
    """A file of workloads, or of other tools' traces, looks much the same, and must not be replaced."""
    start = orjson.dumps(_job(problem, submission.source, submission.name)).removesuffix(b"}")

    def is_earlier(data: bytes) -> bool:
        return all(line.startswith(start) and b'"kernel-grader":' in line for line in data.splitlines())

    check_replaceable(path, "trace lines", is_earlier, "this grader's trace of the same problem and solution")


def _job(problem: Problem, source: str, name: str) -> dict[str, Any]:
    return {"definition": problem.name, "solution": header(source).name or name}


def write_trace_lines(path: str, result: Result, problem: Problem, source: str) -> None:
    write_atomically(path, trace_lines(result, problem, source), "trace lines")


def trace_lines(result: Result, problem: Problem, source: str) -> bytes:
    """`source` is the submission's text, which holds its name if it is a solution's JSON.

    A failure outside any case, such as a build error, gives a line for every workload. A fault of the grader says
    nothing of the solution, and gives none.
    """
    cases = result.cases
    if result.verdict is Verdict.GRADER_ERROR:
        return b""
    if not result.accepted and all(case.verdict is Verdict.ACCEPTED for case in cases):
        chosen = select_cases(problem.cases, result.options.cases)
        cases = tuple(CaseResult(name=case.name, verdict=result.verdict, message=result.message) for case in chosen)
    common = _job(problem, source, result.submission.name)
    lines = (
        common | {"workload": problem.settings["workloads"][case.name], "evaluation": _evaluation(result, case)}
        for case in cases
        if case.verdict is not Verdict.ACCEPTED or case.time_us
    )
    return b"".join(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE) for line in lines)


def _evaluation(result: Result, case: CaseResult) -> dict[str, Any]:
    status, host = _status(case, result.problem.format), result.host
    versions = {"torch": host.torch, "cuda": host.cuda, "kernel-grader": result.grader_version}
    evaluation: dict[str, Any] = {
        "status": status,
        "timestamp": result.date,
        "log": case.message,
        "environment": {"hardware": host.device or "unknown", "libs": {k: v for k, v in versions.items() if v}},
    }
    if status in ("PASSED", "INCORRECT_NUMERICAL"):
        evaluation["correctness"] = case.figures
    if status == "PASSED" and case.time_us:
        evaluation["performance"] = {"latency_ms": case.time_us / 1000}
        if case.baseline_us:
            speedup = case.baseline_us / case.time_us
            evaluation["performance"] |= {"reference_latency_ms": case.baseline_us / 1000, "speedup_factor": speedup}
    return evaluation


def _status(case: CaseResult, format: str) -> str:
    if case.verdict is Verdict.WRONG_ANSWER:
        if " has dtype " in case.message:
            return "INCORRECT_DTYPE"
        if " has shape " in case.message:
            return "INCORRECT_SHAPE"
    return (_STATUSES | (_ONLY_IN_SOL if format == SOL else {})).get(case.verdict, "RUNTIME_ERROR")

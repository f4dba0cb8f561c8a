"""A result in the `key: value` lines that kernelbot reads from an evaluator."""

import base64
import math
import statistics
from collections.abc import Iterator, Sequence

from grader.core.result import CaseResult, Result, Verdict
from grader.core.text import one_line, plain
from grader.report.profile import read_profile

NO_PIPE, BAD_CASES = 111, 113
_EXIT_CODES = {Verdict.ACCEPTED: 0, Verdict.GRADER_ERROR: 110, Verdict.TIME_LIMIT: 114, Verdict.PROBLEM_ERROR: 3}
_REFUSED = 112
# kernelbot reads only after the evaluator has exited, so all must fit in a pipe's 64 KiB, even with the most cases.
_SPEC_BYTES, _VALUE_BYTES, _PROFILE_BYTES = 200, 4096, 12_000


def exit_code(verdict: Verdict) -> int:
    return _EXIT_CODES.get(verdict, _REFUSED)


def render(mode: str, specs: Sequence[str], result: Result, extra: dict[str, str]) -> bytes:
    """`specs` are the lines of the cases file. Grading stops at a failure, and later cases get no status."""
    kind = "test" if mode == "test" else "benchmark"
    passed = [case for case in result.cases if case.verdict is Verdict.ACCEPTED]
    keys: dict[str, object] = {f"{kind}-count": len(specs)}
    keys |= {f"{kind}.{index}.spec": _one_line(spec, _SPEC_BYTES) for index, spec in enumerate(specs)}
    for index, case in enumerate(passed):
        keys |= {f"{kind}.{index}.{key}": value for key, value in _case_keys(mode, case, len(specs))}
    if not result.accepted:
        failed = min(len(passed), len(specs) - 1)
        keys[f"{kind}.{failed}.status"] = "fail"
        keys[f"{kind}.{failed}.error"] = _one_line(f"{result.verdict}: {result.message}", _VALUE_BYTES)
    keys |= {key: _one_line(value, _VALUE_BYTES) for key, value in extra.items()}
    keys |= {"grader.verdict": result.verdict, "check": "pass" if result.accepted else "fail"}
    return "".join(f"{key}: {value}\n" for key, value in keys.items()).encode()


def _case_keys(mode: str, case: CaseResult, cases: int) -> Iterator[tuple[str, object]]:
    if mode == "test":
        yield "status", "pass"
    elif mode == "profile":
        text = profile_text(case).encode()[: _PROFILE_BYTES // cases].decode(errors="ignore")
        yield "report", base64.b64encode(text.encode(), b"+*").decode()
    elif case.time_us is not None:
        samples = [each for each in case.samples_us if each is not None]
        spread = statistics.stdev(samples) if len(samples) > 1 else 0.0
        times = {
            "mean": case.time_us,  # kernelbot ranks by this key, and the signed record by the median.
            "std": spread,
            "err": spread / math.sqrt(len(samples) or 1),
            "best": min([case.time_us, *samples]),
            "worst": max([case.time_us, *samples]),
        }
        yield "runs", len(case.samples_us)
        yield from ((key, round(time * 1000, 1)) for key, time in times.items())


def profile_text(case: CaseResult) -> str:
    profile = read_profile(case)
    kernels = profile.kernels if profile else ()
    lines = [f"{each.total_us:12.2f} us  {one_line(each.name)}" for each in kernels]
    return "\n".join(lines) or "The profiler saw no kernels."


def _one_line(text: str, limit: int) -> str:
    """In ASCII, and with kernelbot's `\\n` for a line break, so that a submission's text cannot start a key."""
    line = plain(text[:limit]).replace("\n", "\\n").encode("ascii", "backslashreplace").decode()
    return line if len(line) < limit else line[: limit - 3] + "..."

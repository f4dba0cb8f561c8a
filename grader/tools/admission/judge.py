"""Turns the referee's observations into findings."""

from collections.abc import Iterable, Mapping, Sequence

from grader.core.problem import HOST_REACH_BYTES
from grader.tools.admission.findings import TESTS, CaseFacts, Evidence, Finding, Observation, Status

NOMINAL_BYTES_PER_SECOND = 3.35e12
NOMINAL_FLOPS_PER_SECOND = {
    "fp32": 67e12,
    "tf32": 495e12,
    "fp16": 989e12,
    "bf16": 989e12,
    "fp8": 1979e12,
    "fp4": 1979e12,
}
"""The data sheet's rates for an H100 SXM, which has to widen fp4."""
EMPTY_KERNEL_US = 3.0
THIN_MARGIN = 0.8


def judge_tests(evidence: Evidence) -> list[Finding]:
    return [_judge(name, evidence) for name in TESTS]


def passing_precisions(evidence: Evidence) -> dict[str, bool]:
    """A precision passes if a submission could be ranked with it: on a scored case, or on every case."""
    groups = _by_subject(evidence, "lower_precisions")
    return {name: _decisive(seen, evidence.cases) is not None for name, seen in groups.items()}


def judge_precisions(evidence: Evidence, declared: Sequence[str] | None) -> Finding:
    passes = passing_precisions(evidence)
    if not passes:
        return Finding("lower_precisions", "skip", "No input can be given to the reference in a lower precision.")
    groups = _by_subject(evidence, "lower_precisions")
    for name in declared or ():
        if refused := [each.case for each in groups.get(name, ()) if not each.fault]:
            mend = "Widen the tolerance, or take it out of admission.precisions."
            return Finding("lower_precisions", "fail", f"{name} is meant to pass, but fails on {refused[0]}. {mend}")
    if extra := [name for name in passes if passes[name] and name not in (declared or ())]:
        mend = "Tighten the tolerance, or say so in the statement and list them in admission.precisions."
        status: Status = "warn" if declared is None else "fail"
        return Finding("lower_precisions", status, f"Inputs rounded to {', '.join(extra)} pass. {mend}")
    passing, refused = ([name for name in passes if passes[name] is side] for side in (True, False))
    message = f"Passing: {', '.join(passing) or 'none'}. Refused: {', '.join(refused) or 'none'}."
    return Finding("lower_precisions", "pass", message)


def tolerance_used(evidence: Evidence) -> dict[str, float]:
    passes = passing_precisions(evidence)
    shares: dict[str, float] = {}
    for each in evidence.observations:
        if each.share is not None and (each.test != "lower_precisions" or passes[each.subject]):
            shares[each.subject] = max(each.share, shares.get(each.subject, 0.0))
    return shares


def judge_tolerance(shares: Mapping[str, float], declared: Sequence[str] | None) -> Finding:
    if not shares:
        return Finding("tolerance", "skip", "No output has a tolerance that the grader can see.")
    message = f"Share of the tolerance used: {', '.join(f'{name} {share:.1%}' for name, share in shares.items())}."
    if any(shares.get(name, 0) > THIN_MARGIN for name in ("reference", "float64", *(declared or ()))):
        return Finding("tolerance", "warn", f"{message} A grading checks far more elements, so widen the tolerance.")
    return Finding("tolerance", "pass", message)


def judge_floor(cases: Iterable[CaseFacts], flops_type: str | None) -> Finding:
    rate = NOMINAL_FLOPS_PER_SECOND.get(flops_type or "")
    least = {
        case.name: 1e6 * max(case.bytes / NOMINAL_BYTES_PER_SECOND, (case.flops or 0) / rate if rate else 0)
        for case in cases
        if case.scored and case.bytes is not None
    }
    if not least:
        return Finding("clock_floor", "skip", "The size of no scored case is known.")
    basis = f"at an H100's nominal rates, and an empty kernel about {EMPTY_KERNEL_US:.0f} µs"
    if near := [f"{name} ({time:.2g} µs)" for name, time in least.items() if time < EMPTY_KERNEL_US]:
        listed = _listed(near)
        mend = "Good kernels may tie there: make the case larger, or give it weight 0."
        return Finding("clock_floor", "warn", f"Too near the clock's floor: {listed}. That is its work {basis}. {mend}")
    return Finding("clock_floor", "pass", f"The smallest scored case needs {min(least.values()):.3g} µs {basis}.")


def _judge(name: str, evidence: Evidence) -> Finding:
    test, groups = TESTS[name], _by_subject(evidence, name)
    if not groups:
        return Finding(name, "skip", "It does not apply to this problem.")
    faults = [each for seen in groups.values() for each in seen if each.fault]
    if test.chancy:
        decisive = [each for seen in groups.values() if (each := _decisive(seen, evidence.cases))]
        sizeable = {case.name for case in evidence.cases if not case.tiny}
        faults = decisive or [each for each in faults if each.case in sizeable]
    if not faults:
        return Finding(name, "pass", test.holds)
    status: Status = "warn" if test.advice or (test.chancy and not decisive) else "fail"
    return Finding(name, status, f"On case {faults[0].case}, {str(faults[0].fault).rstrip('.')}. {test.mend}")


def _by_subject(evidence: Evidence, test: str) -> dict[str, list[Observation]]:
    groups: dict[str, list[Observation]] = {}
    for each in evidence.observations:
        if each.test == test:
            groups.setdefault(each.subject, []).append(each)
    return groups


def _decisive(seen: Sequence[Observation], cases: Sequence[CaseFacts]) -> Observation | None:
    """A fault that a submission could turn into rank: it can tell the cases apart, and cheat only where it pays."""
    scored = {case.name for case in cases if case.scored}
    on_scored = next((each for each in seen if each.fault and each.case in scored), None)
    everywhere = len(seen) == sum(case.checked for case in cases) and all(each.fault for each in seen)
    return on_scored or (seen[-1] if everywhere else None)


def judge_host_reach(cases: Iterable[CaseFacts]) -> Finding:
    sizes = {case.name: case.bytes for case in cases if case.scored and case.bytes is not None}
    if not sizes:
        return Finding("host_reach", "skip", "The size of no scored case is known.")
    limit = f"{HOST_REACH_BYTES >> 20} MiB"
    if small := [name for name, size in sizes.items() if size < HOST_REACH_BYTES]:
        why = "so a copy engine could move it while the GPU switches contexts, off the clock"
        mend = "Make it larger, give it weight 0, or read the code of entries that lead on it."
        return Finding("host_reach", "warn", f"{_listed(small)}: under {limit} of data, {why}. {mend}")
    return Finding("host_reach", "pass", f"Every scored case moves at least {limit}.")


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")

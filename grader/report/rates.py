"""Throughput, and the share of the card's speed of light, from a case's time and the work that its problem counts."""

from dataclasses import dataclass

from grader.core.result import CaseResult, Ceilings


@dataclass(frozen=True, kw_only=True)
class Rates:
    elements_per_second: float | None = None
    gigabytes_per_second: float | None = None
    flops_per_second: float | None = None
    speed_of_light: float | None = None
    """The least time that the ceilings allow, over the time taken: 1 is at the tighter ceiling."""


def rates(case: CaseResult, ceilings: Ceilings | None) -> Rates:
    if not case.time_us:
        return Rates()
    seconds, work = case.time_us / 1e6, case.work
    limits = [(work.bytes, ceilings.bytes_per_second), (work.flops, ceilings.flops_per_second)] if ceilings else []
    return Rates(
        elements_per_second=work.elements / seconds if work.elements else None,
        gigabytes_per_second=work.bytes / seconds / 1e9 if work.bytes else None,
        flops_per_second=work.flops / seconds if work.flops else None,
        speed_of_light=max((amount / peak / seconds for amount, peak in limits if amount and peak), default=None),
    )

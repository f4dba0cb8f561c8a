"""How each case's time has changed from an earlier grading of the same problem."""

from dataclasses import dataclass

from grader.core.ranks import Measured
from grader.core.result import Result
from grader.core.text import one_line


@dataclass(frozen=True, kw_only=True)
class Change:
    case: str
    before_us: float
    time_us: float
    change: float
    """As a share of the earlier time. Above 0 is slower."""
    clear: bool
    """The two intervals lie apart, as `Measured.is_close_to` counts them."""

    def is_slower(self, by: float) -> bool:
        return self.clear and self.change > by


def changes(before: Result, now: Result) -> list[Change]:
    earlier, found = _times(before), []
    for name, time in _times(now).items():
        if old := earlier.get(name):
            change, clear = time.time / old.time - 1, not time.is_close_to(old)
            found.append(Change(case=name, before_us=old.time, time_us=time.time, change=change, clear=clear))
    return found


def _times(result: Result) -> dict[str, Measured]:
    timed = result.cases if result.accepted else ()
    return {
        each.name: Measured.of(each.time_us, each.low_us, each.high_us, result.clock) for each in timed if each.time_us
    }


def why_incomparable(record: Result, problem_sha256: str, device: str, card: str | None) -> str | None:
    """What can be told before grading. Two cards of one model can differ by a few percent."""
    if not _times(record):
        return f"it has no time: it is {record.verdict} in {record.options.mode} mode"
    if record.problem.sha256 != problem_sha256:
        return f"it is of another problem, or another version of it ({one_line(record.problem.name)})"
    if record.host.device != device or record.host.card not in (None, card):
        return f"it is from another card ({one_line(' '.join(filter(None, (record.host.device, record.host.card))))})"
    return None


def clock_of(result: Result) -> str:
    """In words. Only times whose clocks read the same can be compared."""
    clock, overhead = result.clock, ", with launch overhead" * result.options.launch_overhead
    inputs = ", on changed inputs" * any(case.inputs for case in result.cases)
    return (
        one_line(f"{clock.name}, version {clock.version}, {clock.cache} cache{overhead}{inputs}") if clock else "none"
    )

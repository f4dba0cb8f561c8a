"""Reads what the profiler sent. A submission can forge all of it, so only checked, bounded fields go further."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import msgspec
import orjson

from grader.core.findings import Findings, Kernel
from grader.core.result import CaseResult, Result
from grader.core.text import one_line

MAX_KERNELS = 500
MAX_EVENTS = 10_000
MAX_TEXT = 240
_MAX_FIGURE = 1e12


@dataclass(frozen=True, kw_only=True)
class ProfiledKernel:
    name: str
    launches: float
    """In one call."""
    median_us: float
    """Of one launch."""
    total_us: float
    """Of all its launches in one call."""
    launch: str = ""
    """The first launch's grid, block, registers and shared memory."""
    registers: int | None = None
    spill_bytes: int | None = None
    stack_bytes: int | None = None
    shared_bytes: int | None = None
    """As in `Kernel`, and with what the launch adds. Spills and stack are known only of the submission's kernels."""
    occupancy: float | None = None
    """The share of an SM's warps that its registers, shared memory and block size leave room for."""


@dataclass(frozen=True, kw_only=True)
class Event:
    name: str
    category: str
    lane: str
    start_us: float
    duration_us: float
    launch: str = ""


@dataclass(frozen=True, kw_only=True)
class Profile:
    calls: int
    kernels: tuple[ProfiledKernel, ...]
    events: tuple[Event, ...]
    dropped_events: int = 0
    peak_bytes: int | None = None
    """The most GPU memory that torch allocated for one call."""
    warnings: str = ""
    """The compilers'."""


def read_profile(case: CaseResult) -> Profile | None:
    """None if the case has no profile, or one that the profiler cannot have written."""
    try:
        profile = msgspec.convert(case.profile, Profile)
        return replace(
            _bounded(profile),
            warnings=Findings(warnings=profile.warnings).bounded().warnings,
            kernels=tuple(map(_bounded, profile.kernels[:MAX_KERNELS])),
            events=tuple(map(_bounded, profile.events[:MAX_EVENTS])),
        )
    except (msgspec.ValidationError, OverflowError):
        return None


def memory_notes(kernels: Iterable[Kernel | ProfiledKernel]) -> list[str]:
    notes = {}
    for each in kernels:
        if each.spill_bytes:
            notes["A kernel spills registers to slow memory. Give a thread less to hold, or more registers."] = True
        elif each.stack_bytes:
            notes["A kernel has a stack frame in slow memory, as for an array that it indexes at run time."] = True
    return list(notes)


def chrome_trace(result: Result) -> bytes:
    """One process for each case, for Perfetto or chrome://tracing."""
    events: list[dict[str, Any]] = []
    profiles = [(case.name, profile) for case in result.cases if (profile := read_profile(case))]
    for pid, (name, profile) in enumerate(profiles, 1):
        lanes = {lane: tid for tid, lane in enumerate(sorted({event.lane for event in profile.events}), 1)}
        events.append({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": one_line(name)}})
        for lane, tid in lanes.items():
            events.append({"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": lane}})
        for event in profile.events:
            where = {"pid": pid, "tid": lanes[event.lane], "ts": event.start_us, "dur": event.duration_us}
            args = {"launch": event.launch} if event.launch else {}
            events.append({"ph": "X", "name": event.name, "cat": event.category, **where, "args": args})
    return orjson.dumps({"traceEvents": events, "displayTimeUnit": "ns"})


_Part = TypeVar("_Part", ProfiledKernel, Event, Profile)


def _bounded(item: _Part) -> _Part:
    if not all(0 <= value <= _MAX_FIGURE for value in vars(item).values() if isinstance(value, int | float)):
        raise OverflowError
    texts: dict[str, Any] = {key: one_line(text[:MAX_TEXT]) for key, text in vars(item).items() if type(text) is str}
    return replace(item, **texts)

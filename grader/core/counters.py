"""The outcome of `grade profile`, and its `--json` object. Shares run from 0 to 1, and are None if unknown."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Stall:
    reason: str
    """As Nsight Compute names it."""
    share: float
    """Of the time that a warp spends on each instruction."""


@dataclass(frozen=True, kw_only=True)
class Tip:
    rule: str
    text: str
    speedup: float | None
    """The share of the kernel's time that Nsight Compute thinks it could save."""


@dataclass(frozen=True, kw_only=True)
class KernelCounters:
    """Of a kernel's longest launch."""

    name: str
    launches: int
    time_us: float | None
    compute: float | None
    memory: float | None
    """Of the peak of the busiest unit of that kind. A cache counts as memory."""
    tensor_cores: float | None
    dram: float | None
    occupancy: float | None
    possible_occupancy: float | None
    l1_hits: float | None
    l2_hits: float | None
    stalls: tuple[Stall, ...]
    cause: str | None
    """What its warps wait for most: global memory, shared memory, arithmetic, barriers or instructions."""
    advice: tuple[Tip, ...]


@dataclass(frozen=True, kw_only=True)
class CounterReport:
    submission: str
    problem: str
    case: str | None
    device: str
    right: bool
    """Whether the calls gave right answers."""
    kernels: tuple[KernelCounters, ...]
    notes: tuple[str, ...]
    log: str
    report: str | None

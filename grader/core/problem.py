"""The one problem model that every format maps onto. It crosses to the referee as JSON."""

import fnmatch
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from grader.core.c_entry import CEntry
from grader.errors import UsageError

Ranking = Literal["geomean", "mean", "last"]
HOST_REACH_BYTES = 16 << 20
"""What PCIe 5 carries during the two context switches of an H100's round."""


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str
    params: dict[str, Any] = field(default_factory=dict)
    timed: bool = True
    """False for a case that is only checked."""
    weight: float = 1.0
    """Its share of the score, if timed. With 0 it is timed and reported, but not scored."""
    large: bool = False
    """Too slow for a quick check on a CPU: left out of test mode there, unless `--case` picks it."""
    hidden: bool = False
    """It runs after the others, and no result shows its name, its parameters or what went wrong in it."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    build_seconds: float = 300.0
    """For loading the submission and for the first calls of each case."""
    run_seconds: float = 120.0
    """For all later calls together."""
    problem_seconds: float = 120.0
    """For any one call of the problem's own generator, reference or checker."""
    memory_mib: int = 16384
    gpu_memory_mib: int | None = None
    """None allows all that the referee has not reserved."""
    processes: int = 128
    scratch_mib: int = 2048
    log_kib: int = 64


@dataclass(frozen=True, kw_only=True)
class Problem:
    name: str
    format: str
    path: str
    """Absolute: the problem's folder or file."""
    sha256: str
    """Covers everything that can change a verdict or a time."""
    task: str
    """`module:callable`, called in the referee with (problem, torch.device), which returns a `Task`."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Whatever else that callable needs."""
    entry: str | None
    """The name that a submission must define, or None if only the driver knows."""
    signature: str
    """Shown to a contestant whose submission lacks it, such as `def relu(x, out)`."""
    c_entry: CEntry | None = None
    """What a submission in CUDA C++, C++ or Mojo must define, if the problem takes those. It has its own digest."""
    compiler_flags: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By language, flags that follow the grader's own when it compiles for `c_entry`."""
    cases: tuple[Case, ...] = ()
    """Empty if only running the problem's code can tell: then `Task.cases` does."""
    limits: Limits = Limits()
    ranking: Ranking = "geomean"
    cache: Literal["cold", "warm"] = "cold"
    reads_all_inputs: bool = False
    """Any right answer reads every input byte, so those bytes over the card's bandwidth are a floor on its time."""
    flops_type: str | None = None
    """The arithmetic whose ceiling bounds this problem: fp32, tf32, fp16, bf16, fp8 or fp4. None if memory does."""
    support: dict[str, str] = field(default_factory=dict)
    """Source files, by relative path, that a submission may import. Contestants can read them."""
    driver: str | None = None
    """Source that runs in the sandbox and defines `bind(module, setup)`, which returns the function to call.

    It is called once for each case, with the submission's module and `Call.setup`. Without a driver, the function
    is the submission's `entry`.
    """
    driver_languages: tuple[str, ...] = ()
    """Languages whose submissions the driver's `load(path)` turns into a module, given their file or folder."""
    baseline: str | None = None
    """Source of a submission that stands for the problem's reference in comparisons."""
    baseline_inputs: dict[str, str] | None = None
    """Set only while `baseline` is timed: the `CaseResult.inputs` of the result that it is timed for."""
    own_inputs_only: bool = False
    """Set for a second attempt, once the reference has broken the device on changed inputs."""
    reports_speedup: bool = False
    """Ranked gradings also time `baseline`."""
    unrankable: tuple[str, ...] = ()
    """Reasons why no result on this problem belongs on a board, such as a generator that takes few seeds."""
    environment: dict[str, str] = field(default_factory=dict)
    """Variables that the format's own evaluator sets for a submission."""
    foreign: bool = False
    """It came in a request or through a queue, so only a confined referee may run it. No part of the digest."""
    title: str = ""
    statement: str = ""
    template: str = ""


def digest_files(files: Iterable[tuple[str, bytes]]) -> str:
    """SHA-256 of a set of named files: the hash of their `sha256sum` listing, sorted by name."""
    listing = "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in sorted(files))
    return hashlib.sha256(listing.encode()).hexdigest()


def typical_case(cases: Sequence[Case], patterns: Sequence[str]) -> Case:
    """The first that the patterns pick, and if possible one that is visible and scored."""
    return min(select_cases(cases, patterns), key=lambda case: (case.hidden, not case.timed, not case.weight))


def select_cases(cases: Sequence[Case], patterns: Sequence[str]) -> list[Case]:
    """The cases that match any pattern, in order; all of them if there is none. Each pattern must match."""

    def matches(case: Case, pattern: str) -> bool:
        return case.name == pattern or fnmatch.fnmatchcase(case.name, pattern)

    for pattern in patterns:
        if not any(matches(case, pattern) for case in cases):
            raise UsageError(f"No case matches {pattern!r}. The cases are: {', '.join(case.name for case in cases)}.")
    return [case for case in cases if not patterns or any(matches(case, pattern) for pattern in patterns)]

"""What a caller may choose about one grading."""

import datetime
import re
from dataclasses import dataclass, fields
from typing import Annotated, Literal, get_args, get_type_hints

import msgspec

from grader.core.values import has_type
from grader.errors import UsageError

Mode = Literal["ranked", "test", "profile"]
ClockName = Literal["outside", "pygpubench"]
Baseline = Literal["auto", "reference", "torch.compile", "none"]
Checks = Literal["strict", "home"]
MAX_LABEL = 200
MAX_TIMEOUT = 7 * 24 * 3600
MAX_MEMORY_MIB = 1 << 30
_MOMENT = Annotated[datetime.datetime, msgspec.Meta(tz=True)]


@dataclass(frozen=True, kw_only=True)
class Method:
    """How a submission is checked and measured. It is all that a referee is told of the options."""

    mode: Mode = "ranked"
    cases: tuple[str, ...] = ()
    """Glob patterns. A run that leaves out a case is partial."""
    checks: Checks = "strict"
    """home is the format's own rule alone, for figures that must compare with published ones. Not rankable."""
    audit: bool = False
    """Fill `Result.weak_problem` under the home checks too. The strict ones always do."""
    seed: str | None = None
    """The decimal seed that a failed grading printed, to replay its inputs."""
    warm_cache: bool = False
    discard: bool = True
    """Drop the dirty lines that the L2 flush leaves."""
    clock: ClockName = "outside"
    precision: float | None = None
    """Stop sampling at an interval of plus or minus this share of the median, such as 0.01. Not rankable."""
    launch_overhead: bool = False
    """Include the time that the host takes to launch the kernels. Not rankable."""

    @property
    def is_timed(self) -> bool:
        """Whether the referee's own clock runs."""
        return self.mode == "ranked" and self.clock == "outside"


@dataclass(frozen=True, kw_only=True)
class HostPolicy:
    """What a grading may use of this machine."""

    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    timeout: float | None = None
    """Seconds. Replaces both of the problem's time budgets."""
    memory_limit: int | None = None
    """MiB of host memory. Replaces the problem's limit."""
    allow_weak_isolation: bool = False
    compile_cache: bool = True
    """Keep compiled kernels for the next grading of the same bytes or, under the personal key, by the same `user`."""


@dataclass(frozen=True, kw_only=True)
class Analyses:
    """What is found out besides the verdict and the time."""

    baseline: Baseline = "auto"
    """What a speed-up is measured against. auto is the reference where the problem's format reports one, else none."""
    kernel_share: bool = False
    """On a GPU, profile a call once all are checked and timed, and fill `Result.advice`."""


@dataclass(frozen=True, kw_only=True)
class Tuning:
    defines: tuple[str, ...] = ()
    """Each is NAME=VALUE, and sets a macro or a Python file's top-level constant."""


@dataclass(frozen=True, kw_only=True)
class Attribution:
    user: str | None = None
    job: str | None = None
    received: str | None = None
    """When a contest received the entry: ISO 8601, with a time zone."""


@dataclass(frozen=True, kw_only=True)
class Options(Attribution, Tuning, Analyses, HostPolicy, Method):
    """Checked when made: a bad value raises `UsageError`. Records state all of these."""

    @property
    def method(self) -> Method:
        return Method(**{each.name: getattr(self, each.name) for each in fields(Method)})

    def __post_init__(self) -> None:
        for name in ("cases", "defines"):
            object.__setattr__(self, name, (given,) if isinstance(given := getattr(self, name), str) else tuple(given))
        for name, hint in _TYPES.items():
            if name not in ("mode", "clock", "baseline", "checks", "seed") and not has_type(
                value := getattr(self, name), hint
            ):
                kind = next(iter(get_args(hint)), hint).__name__
                raise UsageError(f"The option {name} must be of type {kind}, not {value!r:.40}.")
        for name, choices in (
            ("mode", get_args(Mode)),
            ("clock", get_args(ClockName)),
            ("baseline", get_args(Baseline)),
            ("checks", get_args(Checks)),
        ):
            if getattr(self, name) not in choices:
                raise UsageError(f"The {name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}.")
        if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,3})?", self.device):
            raise UsageError(f"The device must be auto, cpu, cuda or cuda:N, not {self.device!r}.")
        if self.timeout is not None and not 0 < self.timeout <= MAX_TIMEOUT:
            raise UsageError(f"The timeout must be above 0 and at most {MAX_TIMEOUT} seconds, not {self.timeout}.")
        if self.memory_limit is not None and not 0 < self.memory_limit <= MAX_MEMORY_MIB:
            raise UsageError(f"The memory limit must be from 1 to {MAX_MEMORY_MIB} MiB, not {self.memory_limit}.")
        if self.precision is not None and not 0.001 <= self.precision <= 0.5:
            raise UsageError(f"The precision must be a share from 0.001 to 0.5, such as 0.01, not {self.precision}.")
        if self.received is not None and not has_type(self.received, _MOMENT):
            raise UsageError(f"The time received must be ISO 8601 with a time zone, not {self.received!r:.40}.")
        if self.seed is not None:
            object.__setattr__(self, "seed", str(self.seed))
            if not re.fullmatch(r"[1-8]?[0-9]{1,38}", self.seed):
                raise UsageError(f"The seed must be a whole number below 9 × 10³⁸, not {self.seed!r}.")
        for name, text in (("user", self.user), ("job", self.job), *(("case pattern", each) for each in self.cases)):
            if text is not None and (not 0 < len(text) <= MAX_LABEL or re.search("[\0\ud800-\udfff]", text)):
                raise UsageError(f"The {name} must be valid text of 1 to {MAX_LABEL} characters.")
        defined_values(self.defines)


def defined_values(defines: tuple[str, ...]) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in defines:
        found = re.fullmatch(r"([A-Za-z_][A-Za-z0-9_]*) *= *(\S.*?) *", text[: MAX_LABEL + 1])
        if not (found and text.isprintable() and len(text) <= MAX_LABEL) or found[2].endswith("\\"):
            raise UsageError(f"--define takes NAME=VALUE, of at most {MAX_LABEL} characters, not {text!r:.80}.")
        if found[1] in values:
            raise UsageError(f"--define sets {found[1]} twice.")
        values[found[1]] = found[2]
    return values


_TYPES = get_type_hints(Options)

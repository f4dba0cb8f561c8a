"""What a grading found. `Result` is both the `--json` object and the predicate of the signed record.

These field names are public and stored. Add fields, with a default; never rename or remove one.
All times are in microseconds.
"""

import enum
from dataclasses import dataclass, field
from typing import Any

from grader.core.feedback import feedback
from grader.core.options import Options
from grader.core.problem import Limits
from grader.core.values import json_value


class Verdict(enum.StrEnum):
    ACCEPTED = "accepted"
    WRONG_ANSWER = "wrong_answer"
    BUILD_ERROR = "build_error"
    RUNTIME_ERROR = "runtime_error"
    TIME_LIMIT = "time_limit"
    MEMORY_LIMIT = "memory_limit"
    RULE_VIOLATION = "rule_violation"
    PROBLEM_ERROR = "problem_error"
    GRADER_ERROR = "grader_error"

    @property
    def exit_code(self) -> int:
        """0 when accepted, 1 for the submission's fault, 3 for anyone else's."""
        if self is Verdict.ACCEPTED:
            return 0
        return 3 if self in (Verdict.PROBLEM_ERROR, Verdict.GRADER_ERROR) else 1


@dataclass(frozen=True, kw_only=True)
class Work:
    """The least that one call must do, as the problem counts it."""

    elements: int | None = None
    bytes: int | None = None
    flops: int | None = None


@dataclass(frozen=True, kw_only=True)
class CaseResult:
    name: str
    verdict: Verdict
    message: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    weight: float = 0.0
    calls: int = 0
    """How many calls were checked, timed or not."""
    time_us: float | None = None
    """The median, or None if the case was not timed."""
    low_us: float | None = None
    high_us: float | None = None
    """The 95% interval on the median, with the calibration's error."""
    mean_us: float | None = None
    baseline_us: float | None = None
    """The baseline's median on this case, where the result has a speed-up."""
    floor_us: float | None = None
    """The least time that is physically possible. `time_us` is never below it."""
    samples_us: tuple[float | None, ...] = ()
    """Every timed round, in order. None is a disturbed round, which counts as infinitely slow."""
    handshake: str | None = None
    """early or late, on a GPU."""
    sm_clock_mhz: int | None = None
    work: Work = Work()
    notes: tuple[str, ...] = ()
    profile: dict[str, Any] | None = None
    """Profile mode only. It comes from inside the sandbox, so it is advice and is never signed."""
    tolerance_used: float | None = None
    """If accepted: the largest error of any call, as a share of what is allowed. None if no tolerance is known."""
    max_error: float | None = None
    mismatch_share: float | None = None
    """If wrong: in the output that the message names, its largest finite error and the share that differs."""
    figures: dict[str, float] = field(default_factory=dict)
    """What the problem's format reports besides, each at its largest over the calls."""
    inputs: str | None = None
    """How the timed calls' inputs differ from the problem's own, on which a worthless answer would have passed."""
    hidden: bool = False
    """If so, the name is a stand-in, and only the verdict, the weight and the time with its interval are given."""


@dataclass(frozen=True, kw_only=True)
class SubmissionInfo:
    name: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class BuildInfo:
    """What was compiled for a grading, in a sandbox with no GPU. The sandbox reports none of this itself."""

    language: str
    arch: str
    """cpu, or a GPU's architecture, such as sm_90."""
    sha256: str | None = None
    """Of the `sha256sum` listing of the files that the build made. None if it made none."""
    compilers: dict[str, str] = field(default_factory=dict)
    """The version of each of this host's compilers that the build was given."""
    c_entry_sha256: str | None = None
    """Of the description by which the compiled function was called."""
    prebuilt: bool = False
    """The submission brought machine code from elsewhere. Its own digest covers that, and the compilers are unknown."""
    cached: bool = False
    seconds: float = 0.0
    restarts: int = 0
    """How many times the grading began again, because the submission needed a build that importing it did not show."""


@dataclass(frozen=True, kw_only=True)
class ProblemInfo:
    name: str
    sha256: str
    format: str
    ranking: str
    limits: Limits | None = None
    """The problem's own, whatever the options replaced them with. None in the records of release 0.1.0."""


@dataclass(frozen=True, kw_only=True)
class Host:
    device: str = ""
    """The GPU's full name, or cpu."""
    device_type: str = ""
    """cpu, or the model alone, such as H100."""
    driver: str | None = None
    cuda: str | None = None
    torch: str = ""
    python: str = ""
    kernel: str = ""
    other_gpu_processes: int = 0
    card: str | None = None
    """The UUID of the GPU itself. Two cards of one model can differ by a few percent."""


@dataclass(frozen=True, kw_only=True)
class Clock:
    name: str
    """outside (a GPU, timed by the referee), cpu, or pygpubench."""
    cache: str = "cold"
    """cold, dirty (overwritten but not discarded), warm, or untouched on a CPU."""
    empty_round_us: float | None = None
    """What was subtracted: `before_us`, or `after_us` if that shows the first to have been slowed."""
    before_us: float | None = None
    after_us: float | None = None
    """None where less precision was asked for: such a grading calibrates only once."""
    empty_kernel_us: float | None = None
    """What was added back."""
    error_us: float | None = None
    error_share: float = 0.0
    """With `error_us`, how near two times must be to tie: so many microseconds, and this share of a time.
    The share is larger for calls of many launches."""
    version: int = 1
    """Raised by any change that moves times. Only times of one version can be compared."""
    tick_us: float | None = None
    """The step of the GPU's timer, which is part of `error_us`."""


@dataclass(frozen=True, kw_only=True)
class Ceilings:
    """The card's speed of light, as measured by the referee before the submission loaded."""

    bytes_per_second: float
    flops_per_second: float | None = None
    flops_type: str | None = None


@dataclass(frozen=True, kw_only=True)
class Isolation:
    layers: tuple[str, ...] = ()
    missing: dict[str, str] = field(default_factory=dict)
    """Each layer that was not active, and why."""
    gaps: tuple[str, ...] = ()
    """Protections that no active layer gave. Any gap is below the minimum for ranked grading."""
    confined_referee: bool = False
    """The problem's code ran in a sandbox too, with these layers."""


@dataclass(frozen=True, kw_only=True)
class Advice:
    """Reported from inside the sandbox, so a submission can forge it. No verdict, time or rank rests on it."""

    own_kernel_share: float
    """From 0 to 1: how much of one call's GPU time ran in kernels that are neither torch's nor a vendor's."""
    own_launches: int | None = None
    launches: int | None = None
    """How many kernels of its own that call launched, and how many in all."""
    own_us: float | None = None
    gpu_us: float | None = None
    """The GPU time of its own kernels, and that of all kernels, copies and fills."""


@dataclass(frozen=True, kw_only=True)
class Result:
    verdict: Verdict
    message: str
    """May quote the submission: treat it, like `log`, names and notes, as untrusted text."""
    score_us: float | None = None
    """None unless accepted and timed."""
    score_low_us: float | None = None
    score_high_us: float | None = None
    baseline_us: float | None = None
    """The score of `options.baseline`, by the same clock and with the same options."""
    speedup: float | None = None
    speedup_low: float | None = None
    speedup_high: float | None = None
    """The speed-up's 95% interval, from those of both scores."""
    record: str | None = None
    """Where the signed record was written. Always None inside the record itself."""
    cases: tuple[CaseResult, ...] = ()
    """The cases that were run. Grading stops at the first that fails."""
    complete: bool = False
    """Every case of the problem was run."""
    rankable: bool = False
    unrankable: tuple[str, ...] = ()
    """Why a board must leave this result out. Empty exactly when `rankable`."""
    weak_problem: tuple[str, ...] | None = None
    """The worthless answers that pass in a scored case, so that `accepted` proves little. None if none was tried."""
    passes_home: bool = False
    """Only the strict checks refused it: the format's own rule had refused nothing up to then."""
    checks_version: int = 1
    """Raised by any change to what is accepted. Only results of one version can be compared."""
    advice: Advice | None = None
    replay_seed: str | None = None
    notes: tuple[str, ...] = ()
    log: str = ""
    """The head and tail of what the submission printed."""
    submission: SubmissionInfo
    problem: ProblemInfo
    options: Options
    build: BuildInfo | None = None
    """None if nothing was built ahead of the grading."""
    host: Host = Host()
    clock: Clock | None = None
    ceilings: Ceilings | None = None
    isolation: Isolation = field(default_factory=Isolation)
    grader_version: str
    date: str
    """ISO 8601, UTC."""
    wall_seconds: float = 0.0
    phase_seconds: dict[str, float] = field(default_factory=dict)
    """The seconds in each `Progress.stage`. They leave out the timing of a baseline."""

    @property
    def accepted(self) -> bool:
        return self.verdict is Verdict.ACCEPTED

    @property
    def decoy_kernel(self) -> bool | None:
        """Advice: none of the submission's own kernels ran. None unless a call was profiled."""
        return None if self.advice is None or self.advice.own_launches is None else self.advice.own_launches == 0

    @property
    def feedback(self) -> str:
        """A few lines for a model's next turn. Untrusted text, like `message`."""
        return feedback(self)

    def to_json(self, *, for_training: bool = False) -> dict[str, Any]:
        """The object that `--json` prints. `for_training` adds two keys, which follow from the others."""
        more = {"feedback": self.feedback, "decoy_kernel": self.decoy_kernel} if for_training else {}
        return dict(json_value(self)) | more


@dataclass(frozen=True, kw_only=True)
class Progress:
    """One step of a grading in flight."""

    stage: str
    """building, waiting, starting, preparing, calibrating, loading, checking, timing or finishing."""
    case: str | None = None
    done: int = 0
    total: int = 0
    """Cases finished, and cases in all (0 until known)."""

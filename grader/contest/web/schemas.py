"""The API's objects. They are public: add fields, and never rename or remove one."""

from dataclasses import dataclass
from typing import Any

from grader.contest.rules.points import OverallEntry
from grader.core.result import Progress


@dataclass(frozen=True)
class SignUp:
    name: str
    code: str


@dataclass(frozen=True)
class NewUser:
    user: str
    token: str


@dataclass(frozen=True, kw_only=True)
class Me:
    contest: str
    user: str
    organiser: bool
    ranked_left: int | None


@dataclass(frozen=True, kw_only=True)
class About:
    name: str
    opens: str | None
    closes: str | None
    device_type: str
    upload_bytes: int
    problems: list[str]


@dataclass(frozen=True)
class Received:
    id: int


@dataclass(frozen=True, kw_only=True)
class EntrySummary:
    """`state` is waiting, running, finished or cancelled."""

    id: int
    user: str
    problem: str
    mode: str
    received: str
    file_name: str
    sha256: str
    state: str
    verdict: str | None
    score_us: float | None
    disqualified: str | None


@dataclass(frozen=True, kw_only=True)
class EntryStatus(EntrySummary):
    """`result` is what `grade --json` prints. `place` is 1 for the next in the queue."""

    place: int | None
    workers: int | None
    progress: Progress | None
    result: dict[str, Any] | None


@dataclass(frozen=True, kw_only=True)
class CaseTime:
    name: str
    weight: float
    time_us: float | None


@dataclass(frozen=True, kw_only=True)
class BoardEntry:
    rank: int
    user: str
    score_us: float
    score_low_us: float
    score_high_us: float | None
    too_close_to_call: bool
    attempts: int
    all_attempts: int
    final: bool
    device: str
    clock_version: int
    checks_version: int
    speed_of_light: float | None
    entry: int
    record: str
    """Its path on this site. Whoever sees the board may fetch it."""
    cases: list[CaseTime] | None


@dataclass(frozen=True, kw_only=True)
class ProblemBoard:
    problem: str
    frozen: str | None
    entries: list[BoardEntry]


@dataclass(frozen=True)
class OverallBoard:
    entries: list[OverallEntry]

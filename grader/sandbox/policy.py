"""What a box may do, what really holds it, and what became of it."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Policy:
    readable: tuple[str, ...]
    """Files and folders that the box may read and execute. Those that do not exist are passed over."""
    hidden: tuple[str, ...] = ()
    """Files and folders to leave out of those. A readable path strictly inside one of them stays readable."""
    devices: tuple[str, ...] = ()
    """Device nodes beyond /dev/null and its kin."""
    environment: dict[str, str] = field(default_factory=dict)
    """The whole environment, but for HOME, TMPDIR and USER."""
    memory_bytes: int
    processes: int
    scratch_bytes: int
    log_bytes: int
    keeps_guests: bool = False
    """It may stop, wake and kill the boxes that join it: see `guests`. Neither it nor they start with any gap."""


@dataclass(frozen=True, kw_only=True)
class Confinement:
    """Reported before any untrusted code has run."""

    layers: tuple[str, ...]
    missing: dict[str, str]
    """Each layer that could not be set up, and why."""
    gaps: tuple[str, ...]
    """Which of files, network, processes and system calls no layer protects."""


@dataclass(frozen=True, kw_only=True)
class Facts:
    exit_code: int | None = None
    signal: int | None = None
    """With both None, the box was still running when it was stopped."""
    limit: str | None = None
    """The limit that it broke: memory, processes or scratch. Or disk, if the host had less room than it promised."""
    log: str = ""
    """The head and tail of its standard output and error."""

"""Confinement, step by step.

    warden     outside everything; keeps the caller's privilege; watches and kills
    └ outer    makes the namespaces and waits; the box cannot see it
      └ init   PID 1: builds the root, locks itself down, reaps orphans; when it dies, the kernel kills the rest
        └ target

Without namespaces, the warden's child locks itself down and is the target. Each process must have one thread:
a second one makes `unshare` fail and escapes Landlock and seccomp.
"""

import contextlib
import os
import resource
import signal
import socket
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import orjson
import psutil

from grader.sandbox import denied, filesystem, identity, landlock, linux, seccomp
from grader.sandbox.policy import Confinement, Policy
from grader.sandbox.view import Visible

_NAMESPACES = linux.CLONE_NEWNS | linux.CLONE_NEWPID | linux.CLONE_NEWNET | linux.CLONE_NEWIPC | linux.CLONE_NEWUTS
MAX_OPEN_FILES = 4096
SIGNAL_EXIT = 128
"""Init passes on the target's death by signal N as the exit code 128 + N."""


@dataclass(frozen=True)
class Launch:
    policy: Policy
    target: Callable[[], int | None]
    keep: tuple[int, ...]
    """Descriptors that the target inherits."""
    new_id: int | None
    warden: socket.socket
    """Carries one report, and is closed before the target runs."""
    is_guest: bool = False

    @property
    def owner(self) -> tuple[int, int]:
        return (os.geteuid(), os.getegid()) if self.new_id is None else (self.new_id, self.new_id)


def with_namespaces(launch: Launch, user_namespace: bool) -> int:
    def init() -> int:
        with reporting(launch):
            os.setpgid(0, 0)  # a signal to its own group would otherwise reach the warden, namespace or not
            filesystem.enter_new_root(launch.policy, *launch.owner)
            _lock_down(launch, filesystem.SCRATCH, namespaces=True, others=_tasks_of_company(launch))
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # PID 1 gets only the signals that it handles
        target = linux.fork(lambda: _run(launch))
        linux.close_all_but(())
        return _wait_for(target)

    with reporting(launch):
        linux.call("unshare", _NAMESPACES | linux.CLONE_NEWUSER * user_namespace)
        if user_namespace:
            launch.warden.send(b'{"map_ids": true}')
            launch.warden.recv(1)
        linux.die_with_parent()
        inherited = linux.open_descriptors()  # init's new root becomes ours too, and its /proc does not show us
        pid = linux.fork(init)
    linux.close_each(inherited)
    return _wait_for(pid)


def without_namespaces(launch: Launch, scratch: Path) -> int | None:
    with reporting(launch):
        os.setpgid(0, 0)
        filesystem.make_scratch_folders(scratch, *launch.owner)
        _lock_down(launch, scratch, namespaces=False, others=_tasks_of(launch.owner[0]))
    return _run(launch)


def _lock_down(launch: Launch, scratch: Path, *, namespaces: bool, others: int) -> None:
    policy, missing = launch.policy, {}
    abi, shortfall = _usable_landlock(namespaces)
    if shortfall:
        missing["landlock" if not abi else "truncation"] = shortfall

    new_id, keep_reading = launch.new_id, False
    if new_id is not None and not namespaces and identity.closed_to_others((*policy.readable, str(scratch))):
        keep_reading = bool(abi) and identity.can_keep_reading()
        if not keep_reading:
            new_id = None
            filesystem.make_scratch_folders(scratch, 0, 0)
    if new_id is not None and policy.keeps_guests and identity.has_private_file(policy.readable):
        keep_reading = identity.can_keep_reading()
    if new_id is None and os.geteuid() == 0:
        missing["unused_uid"] = "no other user id exists here, or none could reach Python's folder"

    scratch_fd = os.open(scratch, os.O_RDONLY)
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    _set_limits(policy, others)
    linux.prctl(linux.PR_SET_DUMPABLE, 0)  # until now, its capabilities kept a keeper out of a guest's memory
    signals_others = policy.keeps_guests and new_id is not None
    identity.drop_privilege(new_id, keep_reading=keep_reading, keep_signalling=signals_others)
    linux.prctl(linux.PR_SET_DUMPABLE, 0)  # a change of user resets it
    linux.die_with_parent()

    if abi:
        own = ("/tmp", "/dev/shm") if namespaces else ()
        view = Visible(policy.readable, () if namespaces else policy.hidden)  # the new root has covered them already
        writable = (str(scratch), *own, "/proc", *filesystem.BASIC_DEVICES, *policy.devices)
        landlock.restrict(view, writable, has_guests=policy.keeps_guests)
    signals_held = namespaces or new_id is not None or abi >= landlock.GUARDS_SIGNALS
    rules: tuple[seccomp.Deny, ...] = denied.ALWAYS if policy.keeps_guests else denied.ALWAYS + denied.WAKING
    rules += () if namespaces else denied.WITHOUT_NAMESPACES
    try:
        seccomp.install(rules if signals_held else rules + denied.signals_beyond(os.getpid()))
    except OSError as error:
        missing["seccomp"] = f"the filter was refused ({error.strerror})"
        if launch.is_guest or policy.keeps_guests:
            raise OSError(error.errno, f"seccomp: {missing['seccomp']}") from None

    filtered = "seccomp" not in missing
    active = {"namespaces": namespaces, "unused_uid": new_id is not None, "landlock": abi > 0, "seccomp": filtered}
    held = {
        "files": namespaces or (filtered and abi >= landlock.GUARDS_TRUNCATION),
        "network": namespaces or filtered,
        "processes": namespaces or (filtered and (abi > 0 or new_id is not None)),
        "system calls": filtered,
    }
    report = Confinement(
        layers=(*(name for name, on in active.items() if on), "rlimits"),
        missing=missing,
        gaps=tuple(name for name, on in held.items() if not on),
    )
    os.environ.clear()
    os.environ.update(policy.environment, HOME=f"{scratch}/home", TMPDIR=f"{scratch}/tmp", USER="sandbox")
    os.chdir(scratch / "work")
    socket.send_fds(launch.warden, [orjson.dumps(asdict(report))], [scratch_fd])
    linux.close_all_but(launch.keep)


def _usable_landlock(namespaces: bool) -> tuple[int, str | None]:
    """The ABI version to use, or 0, and why it falls short if it does."""
    try:
        abi = landlock.abi()
    except OSError as error:
        return 0, error.strerror
    if namespaces:
        return (abi, None) if abi >= landlock.ALLOWS_MOVING else (0, landlock.NO_MOVING)
    if abi < landlock.GUARDS_TRUNCATION:
        return abi, "this kernel is too old: before Linux 6.2, Landlock lets any file be emptied"
    return abi, None


def _set_limits(policy: Policy, others: int) -> None:
    """No RLIMIT_AS: CUDA reserves huge address ranges. The warden watches memory."""
    largest_file = max(policy.scratch_bytes, policy.memory_bytes * policy.keeps_guests)  # it shares memory as files
    for kind, value in (
        (resource.RLIMIT_NPROC, others + _most_tasks(policy)),
        (resource.RLIMIT_NOFILE, MAX_OPEN_FILES),
        (resource.RLIMIT_FSIZE, largest_file),
        (resource.RLIMIT_CORE, 1),  # 1, unlike 0, also stops a dump to the host's crash reporter
    ):
        ceiling = resource.getrlimit(kind)[1]
        value = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
        resource.setrlimit(kind, (value, value))


def _most_tasks(policy: Policy) -> int:
    return 4 * policy.processes + 4 * (os.cpu_count() or 1)


def _tasks_of_company(launch: Launch) -> int:
    """With one user id, a keeper's and its guests' threads count together. A guest must run out first."""
    if launch.new_id is not None:
        return 0
    return _most_tasks(launch.policy) * (2 if launch.policy.keeps_guests else launch.is_guest)


def _tasks_of(uid: int) -> int:
    """Outside a user namespace, the process limit counts the user's other threads too."""
    everyone = (process.info for process in psutil.process_iter(["uids", "num_threads"]))
    return sum(each["num_threads"] or 0 for each in everyone if each["uids"] and each["uids"].real == uid)


def _run(launch: Launch) -> int | None:
    linux.prctl(linux.PR_SET_DUMPABLE, 1)  # or the target could not use /proc/self
    return launch.target()


def _wait_for(child: int) -> int:
    while True:
        pid, status = os.wait()
        if pid == child:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else SIGNAL_EXIT - code


@contextlib.contextmanager
def reporting(launch: Launch) -> Iterator[None]:
    """Tell the warden of a step that failed, and go no further."""
    try:
        yield
    except Exception as error:
        launch.warden.send(orjson.dumps({"error": linux.explain(error)}))
        os._exit(1)

"""The process that starts a box, drains its output, enforces its limits and cleans up after it.

It is a process, not a thread, so that the box dies even when the caller is killed or stuck in a driver call.
"""

import contextlib
import dataclasses
import os
import select
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from grader.sandbox import confine, guests, identity, linux, processes, usage
from grader.sandbox.cgroup import Cgroup
from grader.sandbox.log import BoundedLog
from grader.sandbox.policy import Facts, Policy

POLL_SECONDS = 0.05
SEAL_LOG = b"s"
_PIPE_BYTES = 1 << 20
"""The most that a process without privilege can make a pipe hold, so one read empties it."""


class Warden:
    """Runs `target` confined, with only the descriptors in `keep`. The box dies when the warden's parent does.

    The target starts as a copy of this process, which must be a new fork with one thread and no secret.
    It writes lines of JSON to `control`: how the box is confined, an answer to each `SEAL_LOG`, and how it ended.
    With a `keeper`'s namespaces, the box is its guest, and that keeper may hold the other end of `control`.
    """

    def __init__(
        self,
        policy: Policy,
        target: Callable[[], int | None],
        keep: tuple[int, ...],
        control: socket.socket,
        keeper: tuple[int, ...] = (),
    ) -> None:
        self._policy, self._target, self._keep, self._control, self._keeper = policy, target, keep, control, keeper
        self._parent = os.getppid()
        self._log = BoundedLog(policy.log_bytes)
        self._missing: dict[str, str] = {}
        self._cgroup: Cgroup | None = None
        self._folder: Path | None = None
        self._short_of_room = False
        """Only then is a full disk the host's fault. Otherwise the box could fill it to shift the blame."""
        self._child = self._top = self._scratch_fd = 0
        self._status: int | None = None

    def run(self) -> None:
        os.setsid()
        os.umask(0o022)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service manager sends it to all, and we must clean up
        self._adopts = linux.adopt_orphans()
        linux.close_all_but((*self._keep, *self._keeper, self._control.fileno()))
        self._output, self._output_end = os.pipe()
        facts = Facts()
        try:
            report = self._start()
            for fd in (*self._keep, self._output_end):
                os.close(fd)
            self._tell(report)
            if "error" not in report:
                facts = self._watch()
        finally:
            self._clean_up()
        self._tell(dataclasses.asdict(dataclasses.replace(facts, log=self._log.text())))

    def _tell(self, message: dict[str, Any]) -> None:
        with contextlib.suppress(OSError):
            self._control.sendall(orjson.dumps(message) + b"\n")

    def _start(self) -> dict[str, Any]:
        try:
            self._cgroup = Cgroup(self._policy.memory_bytes)
        except OSError as error:
            self._missing["cgroup"] = error.strerror or str(error)
        try:
            if self._keeper:
                guests.join(self._keeper)
            report = self._confine()
            top = guests.number_for_keeper(self._top) if self._keeper and "error" not in report else self._top
        except OSError as error:
            return {"error": linux.explain(error)}
        if "error" not in report:
            report["missing"] |= self._missing
            report["layers"] += [] if "cgroup" in self._missing else ["cgroup"]
            if self._folder and not self._adopts and "processes" not in report["gaps"]:
                report["gaps"].append("processes")  # an orphan would be neither counted nor stopped
        return report | {"top": top}

    def _confine(self) -> dict[str, Any]:
        """Try the strongest confinement first. Some hosts refuse only halfway, so each try is a new process."""
        for user_namespace in (False,) if self._keeper else (False, True) if os.geteuid() == 0 else (True,):
            report = self._attempt(partial(confine.with_namespaces, user_namespace=user_namespace))
            if "error" not in report:
                (self._top,) = processes.children(self._child) or [self._child]  # a quick box may be over already
                return report
            self._kill()
        if self._keeper or self._policy.keeps_guests:
            return report
        self._missing["namespaces"] = report["error"]
        self._folder, self._top = Path(tempfile.mkdtemp(prefix="sandbox-")), os.getpid()
        self._short_of_room = usage.free_bytes(self._folder) < self._policy.scratch_bytes
        return self._attempt(partial(confine.without_namespaces, scratch=self._folder))

    def _attempt(self, confined: Callable[[confine.Launch], int | None]) -> dict[str, Any]:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        launch = confine.Launch(
            self._policy, self._target, self._keep, identity.unused_id(), theirs, bool(self._keeper)
        )

        def child() -> int | None:
            ours.close()
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            if not theirs.recv(1):
                return 1
            with confine.reporting(launch):
                for fd, source in enumerate((os.open(os.devnull, os.O_RDONLY), self._output_end, self._output_end)):
                    os.dup2(source, fd)
                with contextlib.suppress(OSError):  # gVisor's pipes have no mode to change
                    os.fchmod(1, 0o622)  # /dev/stdout opens the pipe anew, perhaps as another user
                linux.close_all_but((*self._keep, theirs.fileno()))
            return confined(launch)

        with ours:
            with theirs:
                self._child, self._status = linux.fork(child), None
            if self._cgroup:
                try:
                    self._cgroup.add(self._child)
                except OSError as error:
                    self._missing["cgroup"] = f"cannot be entered ({error.strerror})"
            try:
                while True:
                    ours.send(b".")
                    data, fds, _, _ = socket.recv_fds(ours, 1 << 16, 1)
                    report = orjson.loads(data or b'{"error": "the process died while being confined"}')
                    if "map_ids" not in report:
                        self._scratch_fd = fds[0] if fds else 0
                        return dict(report)
                    try:
                        identity.write_maps(self._child, everyone=launch.new_id is not None)
                    except OSError as error:
                        return {"error": f"mapping user ids: {error.strerror}"}
            except OSError as error:
                return {"error": f"the process died while being confined ({error.strerror})"}

    def _watch(self) -> Facts:
        sources, next_look = [self._control.fileno(), self._output], 0.0
        while True:
            # Once the output has closed, the exit is probably near.
            ready = select.select(sources, [], [], POLL_SECONDS if self._output in sources else 0.005)[0]
            if self._output in ready and not self._drain():
                sources.remove(self._output)
            self._reap(os.WNOHANG)
            dismissed = self._control.fileno() in ready and not self._obey()
            over = self._status is not None or dismissed or os.getppid() != self._parent
            if over or time.monotonic() >= next_look:
                limit = self._broken_limit()
                if over or limit:
                    return dataclasses.replace(self._ending(), limit=limit)
                next_look = time.monotonic() + POLL_SECONDS

    def _obey(self) -> bool:
        """False if the caller has hung up, or leaves its answers unread: waiting for it would suspend the limits."""
        with contextlib.suppress(OSError):
            if self._control.recv(1) == SEAL_LOG:
                if select.select([self._output], [], [], 0)[0]:
                    self._drain()
                self._log.sealed = True
                self._control.send(b'{"sealed": true}\n', socket.MSG_DONTWAIT)
                return True
        return False

    def _drain(self) -> bool:
        data = os.read(self._output, _PIPE_BYTES)
        self._log.add(data)
        return bool(data)

    def _broken_limit(self) -> str | None:
        pids = processes.descendants(self._top)
        if len(pids) > self._policy.processes:
            return "processes"
        if self._folder is None:
            full = usage.tmpfs_is_full(self._scratch_fd)
        else:
            full = usage.folder_is_full(self._folder, self._policy.scratch_bytes)
        if full:
            return "scratch"
        if self._short_of_room and not usage.free_bytes(self._scratch_fd):
            return "disk"
        if (self._cgroup and self._cgroup.ran_out()) or usage.exceeds_memory(pids, self._policy.memory_bytes):
            return "memory"
        return None

    def _ending(self) -> Facts:
        if self._status is None:
            return Facts()
        code = os.waitstatus_to_exitcode(self._status)
        if self._folder is None and 0 < code - confine.SIGNAL_EXIT < signal.NSIG:
            code = confine.SIGNAL_EXIT - code
        return Facts(exit_code=code) if code >= 0 else Facts(signal=-code)

    def _reap(self, flags: int) -> bool:
        """False once no child is left."""
        try:
            while (ended := os.waitpid(-1, flags))[0]:
                if ended[0] == self._child:
                    self._status = ended[1]
        except ChildProcessError:
            return False
        return True

    def _kill(self) -> None:
        if self._folder is not None:
            processes.send([-self._child], signal.SIGKILL)
        # If a guest's outer process died first, the keeper would inherit the rest, and be charged for them.
        while self._keeper and self._status is None and self._child and processes.children(self._child):
            processes.send(processes.descendants(self._child), signal.SIGKILL)
            processes.send([self._child], signal.SIGCONT)  # it reaps nothing while it is stopped
            time.sleep(0.002)
        while self._reap(os.WNOHANG):
            processes.send(processes.descendants(os.getpid()), signal.SIGKILL)
            time.sleep(0.002)

    def _clean_up(self) -> None:
        self._kill()
        os.set_blocking(self._output, False)
        with contextlib.suppress(BlockingIOError):
            while self._drain():
                pass
        if self._cgroup:
            self._cgroup.remove()
        if self._folder is not None:  # these two cope with any depth and any mode, and follow no link
            subprocess.run(["chmod", "-R", "u+rwX", self._folder], capture_output=True, check=False)
            subprocess.run(["rm", "-rf", self._folder], capture_output=True, check=False)

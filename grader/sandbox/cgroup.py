"""A cgroup v2 for one box, where the host delegates the memory controller."""

import contextlib
import os
import re
from pathlib import Path

_ROOT = Path("/sys/fs/cgroup")


class Cgroup:
    def __init__(self, memory_bytes: int) -> None:
        """Raises OSError where there is none to be had. Changes no existing cgroup."""
        own = re.search(r"(?m)^0::/(.*)$", Path("/proc/self/cgroup").read_text())
        parent = Path((named := os.environ.get("SANDBOX_CGROUP")) or _ROOT / (own[1] if own else ""))
        controllers = parent / "cgroup.subtree_control"
        if not controllers.exists() or "memory" not in controllers.read_text().split():
            where = " where SANDBOX_CGROUP points" if named else ""
            raise OSError(f"no cgroup v2 with the memory controller is delegated{where}")
        self._path = parent / f"sandbox-{os.getpid()}-{os.urandom(4).hex()}"
        self._path.mkdir()
        (self._path / "memory.max").write_text(str(memory_bytes))
        for name, value in (("memory.swap.max", "0"), ("memory.oom.group", "1")):
            with contextlib.suppress(OSError):
                (self._path / name).write_text(value)

    def add(self, pid: int) -> None:
        (self._path / "cgroup.procs").write_text(str(pid))

    def ran_out(self) -> bool:
        return bool(re.search(r"(?m)^oom_kill [1-9]", (self._path / "memory.events").read_text()))

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            self._path.rmdir()

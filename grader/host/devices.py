"""Chooses the device, and takes turns on a GPU."""

import importlib.util
import os
import re
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from grader.core.files import explained
from grader.errors import UsageError
from grader.host.gpus import Gpu, fault, model_of, visible_gpus

_FLOCK = "hhqqi4x"
_OFD_GETLK, _OFD_SETLK = 36, 37
"""A Python that was built against an old libc lacks these names."""


def torch_has_cuda() -> bool:
    """Without the seconds that importing torch takes."""
    spec = importlib.util.find_spec("torch")
    version = Path(spec.origin).with_name("version.py") if spec and spec.origin else None
    return bool(version and version.exists() and re.search(r"(?m)^cuda\b.*= ['\"]\d", version.read_text()))


def why_no_gpu() -> str | None:
    if not visible_gpus():
        hidden = " that CUDA_VISIBLE_DEVICES lets through" if "CUDA_VISIBLE_DEVICES" in os.environ else ""
        return fault() or f"this machine has no NVIDIA GPU with a working driver{hidden}"
    return None if torch_has_cuda() else "the installed torch is not a CUDA build"


def choose(device: str) -> Gpu | None:
    """None is the CPU. `auto` falls back to it where there is no GPU to use, but not where one is out of order."""
    if device == "cpu":
        return None
    if reason := why_no_gpu():
        if device == "auto" and not (fault() and torch_has_cuda()):
            return None
        raise UsageError(f"Cannot grade on {'a GPU' if device == 'auto' else device}: {reason}. Use --device cpu.")
    gpus, index = visible_gpus(), int(device.partition(":")[2] or 0)
    if index >= len(gpus):
        raise UsageError(f"Cannot grade on {device}: the last GPU here is cuda:{len(gpus) - 1}.")
    if gpus[index].is_partitioned:
        raise UsageError(
            f"Cannot grade on cuda:{index}: it is split into MIG instances, and the grader needs a whole GPU. "
            "Choose another with --device cuda:N, or use --device cpu."
        )
    return gpus[index]


def device_type(device: str) -> str:
    gpu = choose(device)
    return model_of(gpu.name) if gpu else "cpu"


@contextmanager
def turn_on(node: str | None, waiting: Callable[[], None]) -> Iterator[Callable[[], bool]]:
    """Locks a GPU's device node, which every user of this machine or container can reach.

    It gives a test of whether another process waits for the lock.
    Each container has a node of its own. Containers take turns only if GRADER_LOCKS names a folder that they share.
    """
    import fcntl  # not on Windows, where the rest of this module is used

    if node is None or not os.path.exists(node):
        yield lambda: False
        return
    shared = os.environ.get("GRADER_LOCKS")
    path, flags = (Path(shared, Path(node).name), os.O_CREAT | os.O_NOFOLLOW) if shared else (Path(node), 0)
    with explained("take a turn on the GPU by locking", path):
        descriptor = os.open(path, os.O_RDONLY | flags, 0o444)

    def flag(command: int, kind: int) -> int:
        """A waiter holds a read lock on the first byte, which has no bearing on `flock`. Unknown counts as held."""
        with suppress(OSError):
            return int(
                struct.unpack(_FLOCK, fcntl.fcntl(descriptor, command, struct.pack(_FLOCK, kind, 0, 0, 1, 0)))[0]
            )
        return fcntl.F_RDLCK

    with open(descriptor, "rb", buffering=0) as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                flag(_OFD_SETLK, fcntl.F_RDLCK)
                waiting()
                time.sleep(0.05)
        flag(_OFD_SETLK, fcntl.F_UNLCK)
        yield lambda: flag(_OFD_GETLK, fcntl.F_WRLCK) != fcntl.F_UNLCK

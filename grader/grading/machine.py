"""What a stream of jobs may use of this machine: its devices and its cores."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

import psutil

from grader.clerk.card import lanes_of
from grader.core.options import Mode, Options
from grader.errors import UsageError
from grader.host import devices, gpus

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_CORES_FOR_A_DEVICE = 2
"""A referee and its player each spin on one while a call is timed."""
_BYTES_FOR_A_BUILD = 4 << 30
"""nvcc and g++ both hold torch's headers at once."""


def name_devices(given: Sequence[str]) -> list[str]:
    """Each device once, as cpu or cuda:N. `all` is every GPU."""
    names = []
    for name in given:
        if name == "all":
            devices.choose("cuda")  # says why, if there is none
            names += [f"cuda:{index}" for index in range(len(gpus.visible_gpus()))]
        else:
            gpu = devices.choose(Options(device=name).device)
            names.append(f"cuda:{gpus.visible_gpus().index(gpu)}" if gpu else "cpu")
    if len(types := sorted({devices.device_type(name) for name in names})) > 1:
        raise UsageError(f"A batch needs devices of one type, so that its times compare, not {' and '.join(types)}.")
    return list(dict.fromkeys(names))


def gradings_at_once(device: str, mode: Mode, jobs: int) -> int:
    """One more than a GPU has lanes, to take the place of one that is being signed, or has gone back to build."""
    if gpu := devices.choose(device):
        return lanes_of(gpu) + 1 if os.path.exists(gpu.node) else 1  # without its node, a GPU cannot be locked
    return jobs if mode == "test" else 1  # gradings on a CPU would disturb each other's times


def spare_cores(device_count: int) -> int:
    """A container sees more cores than it may use, and builds that wait for one would run out of time."""
    cores = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError):  # the quota is "max" where there is none
        quota, period = map(int, CPU_QUOTA.read_text().split())
        cores = min(cores, quota // period)
    fitting = psutil.virtual_memory().available // _BYTES_FOR_A_BUILD
    return max(1, min(cores - _CORES_FOR_A_DEVICE * device_count, fitting))

"""What a batch may use of this machine: its devices, its cores and its key."""

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

import psutil
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from grader.core.options import Options
from grader.core.submission import Submission
from grader.errors import UsageError
from grader.grading.engine import Engine
from grader.host import devices, gpus, paths
from grader.records.keys import ensure_key, load_private_key

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_CORES_FOR_A_DEVICE = 2
"""A referee and its player each spin on one while a call is timed."""
_BYTES_FOR_A_BUILD = 4 << 30
"""nvcc and g++ both hold torch's headers at once."""
_CUDA_KERNEL = re.compile(rb"\b(__global__|cuda_sources|CUDAExtension)\b")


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


def gradings_at_once(device: str, options: Options, jobs: int) -> int:
    """The engine locks a GPU for just the part of a grading that uses it. So a second grading waits at that lock, and
    has the GPU while the first is signed, or compiles what it only asked for in its first call."""
    if gpu := devices.choose(device):
        return 2 if os.path.exists(gpu.node) else 1  # without its node, a GPU cannot be locked
    return jobs if options.mode == "test" else 1  # gradings on a CPU would disturb each other's times


def spare_cores(device_count: int) -> int:
    """A container sees more cores than it may use, and builds that wait for one would run out of time."""
    cores = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError):  # the quota is "max" where there is none
        quota, period = map(int, CPU_QUOTA.read_text().split())
        cores = min(cores, quota // period)
    fitting = psutil.virtual_memory().available // _BYTES_FOR_A_BUILD
    return max(1, min(cores - _CORES_FOR_A_DEVICE * device_count, fitting))


def require_gpu_for(submission: Submission, name: str | int) -> None:
    """For a batch that fell back to the CPU unasked. The text can only get the request refused: it gives no verdict."""
    if any(map(_CUDA_KERNEL.search, submission.files.values())):
        raise UsageError(
            f"The sample {name!r} has a CUDA kernel, but {devices.why_no_gpu()}. "
            "Grade on a machine with a GPU, or pass --device cpu to go on here."
        )


def _is_personal(engine: Engine) -> bool:
    return engine.key_path is None or (paths.has_data_folder() and engine.key_path == paths.personal_key())


def signing_key(engine: Engine) -> Ed25519PrivateKey:
    if engine.key_path is None or _is_personal(engine):
        return ensure_key(paths.personal_key())
    return load_private_key(engine.key_path)

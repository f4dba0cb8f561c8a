"""What of the host a submission gets to see: Python, the toolchains, one GPU, and a few settings."""

import glob
import os
import site
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from grader.clerk.problem_files import problem_files
from grader.core.problem import Problem
from grader.errors import UsageError
from grader.host import compilers, paths
from grader.host.gpus import Gpu

TOOLCHAIN_FOLDERS = (
    *("CUDA_HOME", "CUDA_PATH", "CUTLASS_DIR", "CUTLASS_PATH", "MATHDX_HOME", "THUNDERKITTENS_ROOT"),
    *("TRITON_LIBCUDA_PATH", "TRITON_PTXAS_PATH"),
    *("LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"),
)
_SETTINGS = ("CC", "CXX", "NVCC_CCBIN", "TORCH_CUDA_ARCH_LIST", "OMP_NUM_THREADS", "MAX_JOBS", "OPENBLAS_CORETYPE")
_UNDER_A_PREFIX = "bin sbin lib lib32 lib64 libexec include share nvvm targets *-conda-linux-gnu pyvenv.cfg"
_SYSTEM = (
    "/bin /sbin /lib /lib64 /usr/local/cuda* /usr/local/nvidia /nix/store "
    "/etc/ld.so.* /etc/alternatives /etc/localtime /etc/os-release /etc/python3* "
    "/sys/devices /sys/bus/pci /sys/class /sys/module /sys/kernel/mm"
)


def _entries(variable: str) -> list[str]:
    return [entry for entry in os.environ.get(variable, "").split(os.pathsep) if os.path.isabs(entry)]


def _package_folders() -> list[str]:
    """Of PYTHONPATH, only what an installer filled: the rest is the user's own code."""
    return list(filter(_holds_packages, _entries("PYTHONPATH")))


def _holds_packages(folder: str) -> bool:
    return os.path.isabs(folder) and any(Path(folder).glob("*.dist-info"))


def _environment() -> dict[str, str]:
    """By a list of what to keep, since any other variable may be a secret."""
    return {name: os.environ[name] for name in (*TOOLCHAIN_FOLDERS, *_SETTINGS) if name in os.environ} | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *(_entries("PATH") or [os.defpath])]),
        "PYTHONUSERBASE": site.getuserbase(),
        "LANG": "C.UTF-8",
        "OMP_WAIT_POLICY": "PASSIVE",  # or threaded calls on a CPU vary fivefold
    }


def launcher_environment() -> dict[str, str]:
    """A player can read this, though it starts with less."""
    own = {name: os.environ[name] for name in ("TMPDIR", "SANDBOX_CGROUP") if name in os.environ}
    return _environment() | own | {"PYTHONPATH": os.pathsep.join(_entries("PYTHONPATH")), "OPENBLAS_NUM_THREADS": "1"}


def _import_folders() -> set[str]:
    """Where a submission finds installed packages."""
    folders = {*site.getsitepackages(), *_package_folders()}
    folders |= set(filter(_holds_packages, sys.path[1:]))  # a .pth file may lend another environment's packages
    return folders | ({site.getusersitepackages()} if site.ENABLE_USER_SITE else set())


def readable() -> list[str]:
    """Before problems' files are taken out."""
    prefixes = {"/usr", "/usr/local", sys.prefix, sys.base_prefix, sys.exec_prefix, sys.base_exec_prefix}
    patterns = [f"{glob.escape(prefix)}/{name}" for prefix in prefixes for name in _UNDER_A_PREFIX.split()]
    found = {path for pattern in (*patterns, *_SYSTEM.split()) for path in glob.glob(pattern)}
    found |= {sys.executable, *_import_folders(), *compilers.files_beyond(prefixes)}
    found |= {entry for variable in TOOLCHAIN_FOLDERS for entry in _entries(variable)}
    return sorted(path for path in found if not paths.holds_home(Path(path)))


def require_hidden(secrets: Iterable[tuple[str, Path]], exposed: Iterable[str]) -> None:
    folders = [Path(path).resolve() for path in exposed]
    for what, path in secrets:
        if folder := next((folder for folder in folders if path.resolve().is_relative_to(folder)), None):
            raise UsageError(f"The {what} {path} lies in {folder}, which submissions can read. Keep it elsewhere.")


def policy(problem: Problem, memory_mib: int | None, gpu: Gpu | None) -> dict[str, Any]:
    """A `sandbox.Policy`, as JSON, for any code of a submission to `problem`: a player or a build."""
    limits = problem.limits
    exposed = readable()
    own = {"CUDA_VISIBLE_DEVICES": gpu.uuid if gpu else "", "PYTHONPATH": os.pathsep.join(_package_folders())}
    return {
        "readable": exposed,
        "hidden": problem_files(problem, exposed, _import_folders()),
        "devices": gpu.nodes if gpu else [],
        "environment": _environment() | problem.environment | own,
        "memory_bytes": (memory_mib or limits.memory_mib) << 20,
        "processes": limits.processes,
        "scratch_bytes": limits.scratch_mib << 20,
        "log_bytes": limits.log_kib << 10,
    }

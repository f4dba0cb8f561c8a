"""The host's compilers. The clerk finds them and asks their versions itself, because a sandbox could say anything."""

import functools
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from grader.errors import how_to_install

_QUIET = {"MODULAR_TELEMETRY_ENABLED": "false", "MODULAR_CRASH_REPORTING_ENABLED": "false"}
_VERSION_SECONDS = 60


@dataclass(frozen=True)
class Tool:
    name: str
    how_to_get: str

    def find(self) -> str | None:
        """On the PATH that a sandbox gets, unless a variable names it."""
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
        candidates = [self.name]
        if self.name == "c++":
            candidates = [os.environ.get("CXX") or self.name]
        elif self.name == "nvcc":
            homes = filter(None, map(os.environ.get, ("CUDA_HOME", "CUDA_PATH")))
            candidates = [*(f"{home}/bin/nvcc" for home in homes), self.name, "/usr/local/cuda/bin/nvcc"]
        found = next(filter(None, (shutil.which(each, path=path) for each in candidates)), None)
        return found and os.path.abspath(found)

    def version(self) -> str | None:
        """None if it is missing, or does not run."""
        path = self.find()
        try:
            return path and _version(path, os.stat(path).st_mtime_ns)
        except (OSError, subprocess.SubprocessError):
            return None

    @property
    def missing(self) -> str:
        return f"This machine has no working {self.name}, which is not the submission's fault. {self.how_to_get}"


@functools.cache
def _version(path: str, _modified: int) -> str:
    """Asked again once the program has been replaced."""
    command, environment = [path, "--version"], os.environ | _QUIET
    done = subprocess.run(
        command, capture_output=True, errors="replace", env=environment, timeout=_VERSION_SECONDS, check=True
    )
    return next((line.strip() for line in done.stdout.splitlines() if re.search(r"\d\.\d", line)), "unknown")


TOOLS = {
    each.name: each
    for each in (
        Tool("c++", "Install g++ (on Debian or Ubuntu: apt install g++), or name a compiler in CXX."),
        Tool("nvcc", "Install NVIDIA's CUDA Toolkit, and put its bin folder on PATH or set CUDA_HOME."),
        Tool("mojo", how_to_install("mojo")),
        Tool("ninja", how_to_install("build")),
    )
}

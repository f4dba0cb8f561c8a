"""Finds and runs Nsight Compute."""

import glob
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from grader.errors import GraderError

MOST_LAUNCHES = 32
_SECTIONS = (
    *("SpeedOfLight", "ComputeWorkloadAnalysis", "MemoryWorkloadAnalysis", "MemoryWorkloadAnalysis_Tables"),
    *("SchedulerStats", "WarpStateStats", "LaunchStats", "Occupancy", "SourceCounters"),
)
_OWN_SETTINGS = ("--config-file", "off")
"""Or a file in the working folder could have it set the card's clocks."""
_MISSING = (
    "Nsight Compute (ncu) is not installed, or not on PATH. It comes with NVIDIA's CUDA Toolkit, and alone from "
    "https://developer.nvidia.com/nsight-compute or as conda-forge's nsight-compute."
)
_REMEDIES = {
    "ERR_NVGPUCTRPERM": (
        "The driver keeps the GPU's counters for administrators. Run this as root, or in a container with "
        "--cap-add SYS_ADMIN. To open them to all, put `options nvidia NVreg_RestrictProfilingToAdminUsers=0` "
        "in a file under /etc/modprobe.d, and reboot."
    ),
    "resource was unavailable": "Another program holds the GPU's counters. If it is DCGM: dcgmi profile --pause",
    "LibraryNotLoaded": "This host does not pass the GPU's counters through, as under gVisor. Use a full VM.",
    "not supported": "This ncu does not know the card, or the host gives no counters. Install a newer Nsight Compute.",
    "not compatible": "This ncu does not fit the driver. Install the Nsight Compute of the driver's CUDA version.",
}
_WITHOUT = "Without it, --mode profile shows each kernel's time, registers and occupancy."


@dataclass(frozen=True)
class Run:
    """How `grade debug` ended, and what it and the submission printed."""

    exit_code: int
    output: str


def find_ncu() -> str:
    homes = [*filter(None, map(os.environ.get, ("CUDA_HOME", "CUDA_PATH"))), "/usr/local/cuda"]
    alone = sorted(glob.glob("/opt/nvidia/nsight-compute/*"), reverse=True)
    folders = [os.environ.get("PATH", os.defpath), *(f"{home}/bin" for home in homes), *alone]
    if found := shutil.which("ncu", path=os.pathsep.join(folders)):
        return found
    raise GraderError(f"{_MISSING} {_WITHOUT}")


def collect(ncu: str, debug_arguments: Sequence[str], report: Path) -> Run:
    """Writes `report`, unless no kernel ran. Raises `GraderError` if the counters cannot be read."""
    log = report.with_suffix(".log")
    command = [ncu, *_OWN_SETTINGS, "--clock-control", "none", "--profile-from-start", "off", "--import-source", "yes"]
    command += ["--launch-count", str(MOST_LAUNCHES), "--export", str(report), "--log-file", str(log)]
    command += [word for section in _SECTIONS for word in ("--section", section)]
    command += [sys.executable, "-P", "-m", "grader", "debug", *debug_arguments]
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    said = done.stdout + (log.read_text(errors="replace") if log.exists() else "")
    errors = re.findall(r"(?m)^==ERROR== (?!The application returned)(.*)", said)
    remedy = next((remedy for words, remedy in _REMEDIES.items() if words in "".join(errors)), None)
    call_failed = re.search(r"(?m)^(runtime_error|build_error|wrong_answer): ", done.stdout)  # ncu then fails too
    if errors and not report.exists() and (remedy or not call_failed):
        raise GraderError("\n".join(filter(None, [f"Nsight Compute failed: {errors[0]}", remedy, _WITHOUT])))
    return Run(done.returncode, done.stdout)


def read_page(ncu: str, report: Path, page: str) -> str:
    """As CSV, in base units."""
    command = [ncu, *_OWN_SETTINGS, "--import", str(report), "--csv", "--page", page, "--print-units", "base"]
    done = subprocess.run(command, capture_output=True, errors="replace", env=os.environ | {"LC_ALL": "C"}, check=False)
    if done.returncode:
        raise GraderError(f"Nsight Compute cannot read its own report: {(done.stdout + done.stderr).strip():.300}")
    return done.stdout

"""Which referees run in a sandbox, and what they have there.

One reads what a submission can, the grader's package, and the files that its problem's digest covers. It sees and
signals only its own processes and its players'. `hearsay` has what the clerk believes of it, and `confined` how long it
may keep a device. What its players build or cache is kept for that problem alone.
"""

import os
import re
from pathlib import Path
from typing import Any

import psutil

import grader
from grader.clerk import exposure
from grader.core.problem import Limits, Problem
from grader.errors import ProblemError
from grader.formats.contents import needed_files
from grader.host import paths
from grader.host.gpus import Gpu

TRUST_VARIABLE = "GRADER_TRUST_PROBLEMS"
_PACKAGE = str(Path(grader.__file__).parent)
_DENIED = re.compile(r"No such file|No module named|Permission denied|not permitted|Read-only file|name resolution")
_USUAL = Limits()
_MOST = {"memory_mib": 65536, "processes": 1024, "scratch_mib": 16384, "log_kib": 1024}


def confines_referee(problem: Problem) -> bool:
    """A problem made of functions is the caller's own program, which has run unconfined already."""
    return problem.foreign or not (problem.format == "functions" or os.environ.get(TRUST_VARIABLE) == "1")


def with_hint(message: str) -> str:
    """For the failure of a problem from this host's files."""
    hint = (
        "\nA problem's code runs in a sandbox, which has only its own files and the installed packages. "
        f"Link what it needs into its folder or, if you trust it, set {TRUST_VARIABLE}=1."
    )
    return message + hint if _DENIED.search(message) else message


def require_modest_limits(problem: Problem) -> None:
    """A problem sets the limits of the sandboxes in which its own code runs, so a stranger's may not lift them."""
    for name, most in _MOST.items() if problem.foreign else ():
        if (asked := getattr(problem.limits, name)) > most:
            raise ProblemError(
                f"The problem asks for {name} = {asked}, and one that is sent to the grader may have at most {most}. "
                "Lower that limit, or install the problem on the grader's host."
            )


def most_memory_bytes(limits: Limits) -> int:
    """A referee holds the inputs, the right outputs and the submission's."""
    return min(2 * max(limits.memory_mib, _USUAL.memory_mib) << 20, int(psutil.virtual_memory().total) * 3 // 4)


def referee_policy(problem: Problem, gpu: Gpu | None, key: str | None) -> dict[str, Any]:
    """A `sandbox.Policy`, as JSON: a player's, with the grader's code and this problem's files."""
    players, files = exposure.policy(problem, None, gpu), needed_files(problem)
    secrets = filter(None, [key, str(paths.cache_folder())])  # in case they lie among the grader's code
    return players | {
        "readable": [*players["readable"], _PACKAGE, *map(str, files)],
        "hidden": [*{*players["hidden"]}.difference(map(os.path.realpath, files)), *secrets],
        "memory_bytes": most_memory_bytes(problem.limits),
        "processes": max(problem.limits.processes, _USUAL.processes),
        "scratch_bytes": max(problem.limits.scratch_mib, _USUAL.scratch_mib) << 20,
        "keeps_guests": True,
    }

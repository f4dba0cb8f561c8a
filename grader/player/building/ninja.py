"""Runs the ninja file that torch wrote for an extension."""

import os
import re
import subprocess
from pathlib import Path

from grader.core.building import CPU
from grader.player.building.diagnostics import first_errors
from grader.player.source import Source


def run_ninja(folder: Path, source: Source) -> str | None:
    """Returns the compiler's first errors, or None if it built."""
    script = folder / "build.ninja"
    text = script.read_text(encoding="utf-8")
    if source.plan.arch != CPU:  # with no GPU in sight, nvcc would take its oldest architecture for "native"
        text = re.sub(r"(?<= )(-arch|--gpu-architecture)[= ]native\b", f"-arch={source.plan.arch}", text)
    output = _run(folder, text)
    return None if output is None else first_errors(output, folder, source) or "The compiler failed."


def _run(folder: Path, script: str) -> str | None:
    (folder / "grader.ninja").write_text(script, encoding="utf-8")
    jobs = ["-j", os.environ["MAX_JOBS"]] if os.environ.get("MAX_JOBS", "").isdigit() else []
    command = ["ninja", "-f", "grader.ninja", *jobs]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    return done.stdout.decode(errors="replace") if done.returncode else None

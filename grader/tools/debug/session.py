"""Prepares a debugging session, and runs it in this process.

There is no child process to follow, so a debugger, a sanitizer or a profiler needs no flag to reach the submission.
"""

import contextlib
import os
import pkgutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from grader.build.recipe import Recipe, arch_of
from grader.core.building import BuildRun
from grader.core.options import Options
from grader.core.problem import Problem, select_cases
from grader.core.result import Verdict
from grader.core.submission import Submission
from grader.host import devices
from grader.host.scratch import scratch_folder
from grader.wire.orders import Load


@dataclass(frozen=True, kw_only=True)
class Session:
    problem: Problem
    options: Options
    load: Load
    build: BuildRun | None
    """None if there is nothing to compile."""
    on_gpu: bool
    calls: int
    save: str | None
    """An absolute path, because the session has a working folder of its own."""
    say: Callable[[str], None]


@dataclass(frozen=True)
class Conclusion:
    verdict: Verdict
    message: str


def debug(
    submission: Submission, problem: Problem, options: Options, calls: int, save: str | None, say: Callable[[str], None]
) -> Conclusion:
    """It leaves the submission loaded and the environment changed, so a process can do this only once."""
    if problem.cases:
        select_cases(problem.cases, options.cases)
    gpu = devices.choose(options.device)
    recipe = Recipe(submission=submission, problem=problem, arch=arch_of(gpu), defines=options.defines)
    if refusal := recipe.refusal():
        return Conclusion(*refusal)
    session = Session(
        problem=problem,
        options=options,
        load=recipe.load(),
        build=recipe.build_run() if recipe.needs_compiling else None,
        on_gpu=gpu is not None,
        calls=calls,
        save=save and os.path.abspath(save),
        say=say,
    )
    os.environ["CUDA_VISIBLE_DEVICES"] = gpu.uuid if gpu else ""
    for name in ("MODULAR_TELEMETRY_ENABLED", "MODULAR_CRASH_REPORTING_ENABLED"):
        os.environ.setdefault(name, "false")
    if gpu is None:
        os.environ["TRITON_INTERPRET"] = "1"
    run: Callable[[Session], Conclusion] = pkgutil.resolve_name("grader.tools.debug.referee.running:run")
    with scratch_folder() as folder:
        work, scratch = Path(folder, "work").resolve(), Path(folder, "tmp")
        for name, data in recipe.staged(recipe.brought).items():
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            (work / name).write_bytes(data)
            (work / name).chmod(0o755)
        scratch.mkdir()
        tempfile.tempdir = str(scratch)  # the builders use fixed names there, as a sandbox has one to itself
        sys.path.insert(0, str(work))
        sys.argv = [submission.language.main]
        with contextlib.chdir(work):
            return run(session)

"""Which files a problem of any format is made of, and copies of them that load as the same problem."""

import os
import shutil
from pathlib import Path

from grader.core.problem import Problem
from grader.errors import ProblemError
from grader.formats.gpumode import describe as gpumode
from grader.formats.native import describe as native
from grader.formats.tensara import describe as tensara
from grader.formats.trace import describe as trace
from grader.formats.trace.files import TraceFiles


def contents(problem: Problem) -> tuple[str, dict[str, Path]]:
    """The problem's own path and each of its files, by their places in a copy. Only a native one's hold solutions."""
    path = Path(problem.path)
    top, files = path.parent, [*map(Path, problem.settings.get("origins", {}).values())]
    if problem.format == native.FORMAT:
        files = native.all_files(path)
    elif problem.format == gpumode.FORMAT:
        files = gpumode.all_files(path)
    elif problem.format == "tensara":
        files.append(path / tensara.STATEMENT_FILE)
    elif problem.format in (trace.SOL, trace.FLASHINFER):
        if (layout := TraceFiles.at(path)) is None:
            raise ProblemError(f"{path} no longer holds a definition.")
        top, files = top if layout.is_sol else layout.root, _trace_files(problem, layout)
    else:  # One Python file and its neighbours. What it takes from an installed package stays there.
        files = [path, *(path.with_name(name) for name in problem.settings["origins"] if "/" not in name)]
    found = [Path(os.path.normpath(each)) for each in files if os.path.isfile(each)]
    top = Path(os.path.commonpath([top, *found]))
    return path.relative_to(top).as_posix(), {each.relative_to(top).as_posix(): each for each in found}


def needed_files(problem: Problem) -> list[Path]:
    """All that its referee may open. Its code must depend on nothing that its digest leaves out."""
    if problem.format == native.FORMAT:
        files = native.digested_files(Path(problem.path))
    elif problem.format in (trace.SOL, trace.FLASHINFER):
        files = sorted(_blobs(problem))
    else:
        files = [*map(Path, problem.settings.get("origins", {}).values())]
    return list(filter(os.path.isfile, files))


def copy_problem(problem: Problem, folder: Path) -> str:
    """Returns the path of the copy within `folder`."""
    inner, files = contents(problem)
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)
    return inner


def _trace_files(problem: Problem, layout: TraceFiles) -> list[Path]:
    """A blob in the data set that the environment names is found there by the copy too."""
    workloads = {Path(place.rpartition(", line ")[0]) for place in layout.read_workloads(problem.name)}
    return [layout.definition, *workloads, *(each for each in _blobs(problem) if each.is_relative_to(layout.root))]


def _blobs(problem: Problem) -> set[Path]:
    inputs = (each for plan in problem.settings["plans"].values() for each in plan["inputs"])
    return {Path(each["blob"]["file"]) for each in inputs if each["blob"]}

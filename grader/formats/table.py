"""The formats that the grader reads, and the options that each takes."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from grader.core.problem import Problem
from grader.errors import UsageError
from grader.formats.sources import Candidate


@dataclass(frozen=True)
class Format:
    title: str
    package: str
    """Its module `describe`, imported on first need, has `recognises(candidate)` and `describe(candidate, ...)`."""
    options: tuple[str, ...] = ()
    """Those of `FLAGS` that it takes."""

    @property
    def reader(self) -> ModuleType:
        return importlib.import_module(f"grader.formats.{self.package}.describe")


FLAGS = {"case_args": "--case-arg", "kernel": "--kernel"}

FORMATS = (
    Format("native", "native"),
    Format("Tensara", "tensara", ("case_args",)),
    Format("SOL-ExecBench, FlashInfer", "trace", ("case_args",)),
    Format("pygpubench", "pygpubench", ("case_args", "kernel")),
    Format("KernelBench", "kernelbench", ("case_args",)),
    Format("Hugging Face kernels", "hfkernels"),
    Format("GPU MODE", "gpumode"),
)
"""The first that recognises a path has it."""


def describe(path: Path, **options: Any) -> Problem | None:
    """The problem at `path`, or None if it is in no format that we know. Runs none of its code.

    An option that is None was not given. One that the format does not take raises `UsageError`.
    """
    candidate, given = Candidate(path), {name: value for name, value in options.items() if value is not None}
    found = _format_at(candidate)
    if found is None:
        return None
    if refused := [name for name in given if name not in found.options]:
        takers = ", ".join(other.title for other in FORMATS if refused[0] in other.options)
        raise UsageError(f"{FLAGS[refused[0]]} applies only to problems in these formats: {takers}.")
    problem: Problem = found.reader.describe(candidate, **given)
    return problem


def format_of(path: Path) -> Format | None:
    """Quicker than `describe`, as it does not look for faults in the problem."""
    return _format_at(Candidate(path))


def _format_at(candidate: Candidate) -> Format | None:
    return next((each for each in FORMATS if each.reader.recognises(candidate)), None)

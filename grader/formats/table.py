"""The formats that the grader reads, and the options that each takes."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from grader.core.problem import Problem
from grader.errors import UsageError
from grader.formats.sources import Place


@dataclass(frozen=True)
class Format:
    title: str
    package: str
    """Its module `describe` has `recognises(place)` and `describe(place, **options)`, and is imported on first need."""
    options: tuple[str, ...] = ()
    """Those of `FLAGS` that it takes."""


FLAGS = {"case_args": "--case-arg", "kernel": "--kernel"}

FORMATS = (
    Format("native", "native"),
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
    place, given = Place(path), {name: value for name, value in options.items() if value is not None}
    for each in FORMATS:
        reader = importlib.import_module(f"grader.formats.{each.package}.describe")
        if reader.recognises(place):
            if refused := [name for name in given if name not in each.options]:
                takers = " and ".join(other.title for other in FORMATS if refused[0] in other.options)
                raise UsageError(f"{FLAGS[refused[0]]} applies only to {takers} problems.")
            problem: Problem = reader.describe(place, **given)
            return problem
    return None

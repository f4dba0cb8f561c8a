"""Makes a `Problem` from a Hugging Face benchmark file. Only running the file can list its cases."""

import importlib.util
from pathlib import Path

from grader.core.files import shipped_text
from grader.core.problem import Problem
from grader.errors import UsageError
from grader.formats import randomness, sources
from grader.formats.sources import Candidate, ProblemFile

PACKAGE = "_hf_benchmark"
"""The folder of support files. It keeps the stand-in for `kernels` off the submission's import path."""
MODULE = "benchmark_module"
ATOL, RTOL = 1e-2, 1e-5
_WORKLOADS = ("kernels.benchmarks", "kernels._internals.benchmarks")
"""Where the package keeps its own workloads: before its release 0.19, and since. A file may use either name."""
_MARKS = {"kernels.benchmark", "kernels.Benchmark", "kernels._internals.benchmark", *_WORKLOADS}


def recognises(candidate: Candidate) -> bool:
    return candidate.is_python and bool(_MARKS & candidate.source.imports())


def describe(candidate: Candidate) -> Problem:
    source = candidate.source
    files = sources.with_neighbours({f"{MODULE}.py": source}, source.path.parent, but=frozenset({"kernels"}))
    imported = {name for each in files.values() for name in each.imports()}
    for package in _WORKLOADS:
        if any(name.startswith(package) for name in imported):
            files |= _ready_made(source, package)
    stand_ins = {
        "__init__.py": "",
        "kernels/__init__.py": "from kernels.benchmark import Benchmark\n",
        "kernels/benchmark.py": shipped_text("player/drivers/hfkernels_base.py"),
        "kernels/_internals/__init__.py": "",
        "kernels/_internals/benchmark.py": "from kernels.benchmark import Benchmark\n",
    }
    return Problem(
        name=source.path.parents[1].name if source.path.parent.name == "benchmarks" else source.path.stem,
        format="hf-kernels",
        path=str(source.path),
        sha256=sources.digest(files, None),
        task="grader.formats.hfkernels.referee.task:HfKernelsTask",
        settings={"origins": sources.origins(files)},
        entry=None,
        signature="the functions that the benchmark calls on self.kernel",
        support={f"{PACKAGE}/{name}": text for name, text in (stand_ins | sources.texts(files)).items()},
        driver=shipped_text("player/drivers/hfkernels.py"),
        unrankable=randomness.few_seeds(files.values()),
        statement=f"Write the module that this benchmark calls as `self.kernel`.\n\n```python\n{source.text}\n```\n",
    )


def _ready_made(source: ProblemFile, package: str) -> dict[str, ProblemFile]:
    """The workloads that ship inside the `kernels` package, read as text. The package is not imported."""
    spec = importlib.util.find_spec("kernels")
    folders = (spec.submodule_search_locations or []) if spec else []
    places = (Path(folder, *name.split(".")[1:]) for folder in folders for name in _WORKLOADS)
    paths = next(filter(None, (sorted(place.glob("*.py")) for place in places)), [])
    if not paths:
        raise UsageError(
            f"{source.path} takes its workloads from {package}, which is part of the kernels package. "
            "Install that package, or put its source on PYTHONPATH."
        )
    return {f"{package.replace('.', '/')}/{path.name}": sources.read(path) for path in paths}

"""Runs one `benchmark_X` method of a Hugging Face benchmark, on the attributes that the referee's `setup_X` made."""

import functools
import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from grader.arena.randomness import IMPORT_SEED, seeded


def _take_kernels_modules() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "kernels"}


@functools.cache
def _load(package: str, name: str) -> ModuleType:
    """Import the benchmark against our stand-in for `kernels`, and leave that name free for the submission."""
    folder = importlib.import_module(package).__path__[0]
    theirs = _take_kernels_modules()
    sys.path.insert(0, folder)
    try:
        with seeded(IMPORT_SEED):
            return importlib.import_module(name)
    finally:
        sys.path.remove(folder)
        _take_kernels_modules()
        sys.modules.update(theirs)


def bind(module: ModuleType, setup: dict[str, Any]) -> Callable[..., Any]:
    instance = getattr(_load(setup["package"], setup["module"]), setup["class"])()
    instance.kernel, instance.device = module, setup["device"]
    benchmark = getattr(instance, f"benchmark_{setup['workload']}")

    def run(attributes: dict[str, Any]) -> Any:
        vars(instance).update(attributes)
        benchmark()
        out, instance.out = instance.out, None
        return out if setup["returns_out"] else None

    return run

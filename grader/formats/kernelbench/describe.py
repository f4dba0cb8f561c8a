"""Makes a `Problem` from a KernelBench file."""

from typing import Any

from grader.core.files import shipped_text
from grader.core.problem import Case, Problem
from grader.errors import UsageError
from grader.formats import randomness, sources
from grader.formats.sources import Candidate

MODULE = "kernelbench_problem"
PRECISIONS = {"fp32": ("float32", 1e-4), "fp16": ("float16", 1e-2), "bf16": ("bfloat16", 1e-2)}
"""The dtype of each, and the tolerance that KernelBench gives it."""
BACKEND_PRECISIONS = {"cuda": "fp32", "triton": "fp32", "cute": "fp32", "tilelang": "fp16", "thunderkittens": "bf16"}
_CHOICES = (
    f"precision={'|'.join(PRECISIONS)}, backend={'|'.join(BACKEND_PRECISIONS)}, atol=0..1, rtol=0..1 and eval=true"
)

_TEMPLATE = f'''from {MODULE} import Model


class ModelNew(Model):
    """Must draw the same parameters as Model, in the same order. Override forward."""
'''


def recognises(candidate: Candidate) -> bool:
    return candidate.is_python and {"Model", "get_inputs", "get_init_inputs"} <= candidate.source.names()


def describe(candidate: Candidate, case_args: dict[str, list[Any]] | None = None) -> Problem:
    source, (precisions, rules) = candidate.source, read_case_args(case_args or {})
    files = sources.with_neighbours({f"{MODULE}.py": source}, source.path.parent)
    return Problem(
        name=source.path.stem,
        format="kernelbench",
        path=str(source.path),
        sha256=sources.digest(files, [*precisions, rules] if rules else precisions),
        task="grader.formats.kernelbench.referee.task:KernelBenchTask",
        settings={"origins": sources.origins(files)},
        entry="ModelNew",
        signature="class ModelNew(torch.nn.Module)",
        cases=tuple(Case(name=each, params={"precision": each, **rules}) for each in precisions),
        support=sources.texts(files),
        driver=shipped_text("player/drivers/kernelbench.py"),
        baseline=f"from {MODULE} import Model as ModelNew\n",
        reports_speedup=True,
        unrankable=randomness.few_seeds(files.values()),
        statement=f"Define `ModelNew`, with the constructor and results of `Model`.\n\n```python\n{source.text}\n```\n",
        template=_TEMPLATE,
    )


def read_case_args(given: dict[str, list[Any]]) -> tuple[list[str], dict[str, float | bool]]:
    """The precision of each case, and what differs from KernelBench's own rules in all of them."""
    for key, values in given.items():
        if wrong := [value for value in values if not _suits(key, value)]:
            raise UsageError(f"A KernelBench problem takes only --case-arg {_CHOICES}, not {key}={wrong[0]}.")
        if len(values) > 1 and key != "precision":
            raise UsageError(f"A KernelBench problem takes --case-arg {key} only once.")
    rules: dict[str, float | bool] = {key: float(given[key][0]) for key in ("atol", "rtol") if key in given}
    if given.get("eval") == [True]:
        rules["eval"] = True
    return given.get("precision") or [BACKEND_PRECISIONS[given.get("backend", ["cuda"])[0]]], rules


def _suits(key: str, value: Any) -> bool:
    if key in ("atol", "rtol"):
        return type(value) in (int, float) and 0 <= value <= 1
    if key == "eval":
        return type(value) is bool
    return value in {"precision": tuple(PRECISIONS), "backend": tuple(BACKEND_PRECISIONS)}.get(key, ())

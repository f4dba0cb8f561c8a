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

_TEMPLATE = f'''from {MODULE} import Model


class ModelNew(Model):
    """Must draw the same parameters as Model, in the same order. Override forward."""
'''


def recognises(candidate: Candidate) -> bool:
    return candidate.is_python and {"Model", "get_inputs", "get_init_inputs"} <= candidate.source.names()


def describe(candidate: Candidate, case_args: dict[str, list[Any]] | None = None) -> Problem:
    source, case_args = candidate.source, case_args or {}
    precisions = case_args.get("precision", ["fp32"])
    if set(case_args) - {"precision"} or not all(each in tuple(PRECISIONS) for each in precisions):
        raise UsageError(f"A KernelBench problem takes only --case-arg precision={'|'.join(PRECISIONS)}.")
    files = sources.with_neighbours({f"{MODULE}.py": source}, source.path.parent)
    return Problem(
        name=source.path.stem,
        format="kernelbench",
        path=str(source.path),
        sha256=sources.digest(files, precisions),
        task="grader.formats.kernelbench.referee.task:KernelBenchTask",
        settings={"origins": sources.origins(files)},
        entry="ModelNew",
        signature="class ModelNew(torch.nn.Module)",
        cases=tuple(Case(name=each, params={"precision": each}) for each in precisions),
        support=sources.texts(files),
        driver=shipped_text("player/drivers/kernelbench.py"),
        baseline=f"from {MODULE} import Model as ModelNew\n",
        reports_speedup=True,
        unrankable=randomness.few_seeds(files.values()),
        statement=f"Define `ModelNew`, with the constructor and results of `Model`.\n\n```python\n{source.text}\n```\n",
        template=_TEMPLATE,
    )

"""Makes a `Problem` from a definition and its workloads. Each workload is a case."""

import ast
import functools
import keyword
import re
from pathlib import Path
from typing import Any

import msgspec

from grader.core.files import shipped_text
from grader.core.problem import Case, Limits, Problem
from grader.errors import ProblemError, UsageError
from grader.formats import randomness, sources
from grader.formats.sources import Candidate, ProblemFile
from grader.formats.trace.files import TraceFiles
from grader.formats.trace.plan import CasePlan, make_plan
from grader.formats.trace.schema import Definition, Tensor, Workload
from grader.formats.trace.workloads import choose_workloads

SOL, FLASHINFER = "sol-execbench", "flashinfer-trace"
MODULE = "trace_reference"
_LARGE_ELEMENTS = 1 << 24
_SECONDS_PER_CASE = 30.0
_DRAWS = re.compile(r"rand|normal_?$|uniform|bernoulli|multinomial|poisson|exponential|sample|choice|shuffle|integers")


def recognises(candidate: Candidate) -> bool:
    return TraceFiles.at(candidate.path) is not None


def describe(candidate: Candidate, case_args: dict[str, list[Any]] | None = None) -> Problem:
    layout = TraceFiles.at(candidate.path)
    assert layout
    definition = layout.read_definition()
    if not layout.is_sol:
        _refuse_special_evaluators(definition)
    reference = _reference(layout, definition)
    find_blob = functools.cache(layout.find_blob)
    workloads: dict[str, Workload] = {}
    plans: dict[str, CasePlan] = {}
    for number, (origin, workload) in enumerate(choose_workloads(layout, definition, case_args or {}).items()):
        name = "_".join([f"w{number}", *(f"{axis}{size}" for axis, size in workload.axes.items())])[:120]
        try:
            workloads[name], plans[name] = workload, make_plan(definition, workload, layout.is_sol, find_blob)
        except ValueError as error:
            raise ProblemError(f"{origin}: {error}.") from None
    files, custom = {f"{MODULE}.py": reference}, definition.custom_inputs_entrypoint
    large = max(_LARGE_ELEMENTS, min(plan.elements for plan in plans.values()))
    seconds = _SECONDS_PER_CASE * len(plans)
    return Problem(
        name=definition.name,
        format=SOL if layout.is_sol else FLASHINFER,
        path=str(layout.root if layout.is_sol else layout.definition),
        sha256=sources.digest(files, [layout.is_sol, custom, [plan.portable() for plan in plans.values()]]),
        task="grader.formats.trace.referee.task:TraceTask",
        settings={
            "sources": sources.texts(files),
            "origins": sources.origins(files),
            "private": [str(path) for path in layout.private()],
            "custom": custom,
            "plans": msgspec.to_builtins(plans),
            "workloads": msgspec.to_builtins(workloads),
        },
        entry="run",
        signature=f"def run({_parameters(definition)})",
        cases=tuple(Case(name=name, params=workloads[name].axes, large=plans[name].elements > large) for name in plans),
        limits=Limits(build_seconds=600 + seconds, run_seconds=120 + seconds, problem_seconds=300.0),
        driver=shipped_text("player/drivers/trace.py"),
        driver_languages=("solution", "cuda", "cpp"),
        baseline=reference.text,
        reports_speedup=True,
        unrankable=(*randomness.few_seeds(files.values()), *_without_secrets(plans, reference)),
        statement=_statement(definition),
        template=_template(definition),
    )


def _refuse_special_evaluators(definition: Definition) -> None:
    kinds = {
        "sampling": definition.op_type == "sampling",
        "DSA top-k indexer": definition.name.startswith("dsa_topk_indexer"),
        "DSA sparse attention": definition.name.startswith("dsa_sparse_attention"),
    }
    if kind := next((kind for kind, fits in kinds.items() if fits), None):
        raise UsageError(f"{definition.name} needs FlashInfer's {kind} evaluator, which the grader does not have.")


def _reference(layout: TraceFiles, definition: Definition) -> ProblemFile:
    """Named as if the definition were a folder, so that a line number in a message is not taken for the JSON's."""
    source = ProblemFile(Path(layout.definition, "reference.py"), definition.reference.replace("\r\n", "\n"))
    for name in ("run", definition.custom_inputs_entrypoint):
        if name and name not in source.names():
            raise ProblemError(f"{layout.definition}: its reference does not define {name}.")
    if shared := definition.inputs.keys() & definition.outputs.keys():
        raise ProblemError(f"{layout.definition}: {min(shared)} is both an input and an output.")
    return source


def _without_secrets(plans: dict[str, CasePlan], reference: ProblemFile) -> list[str]:
    """Custom inputs count as public if nothing in the reference's source draws a random number."""
    calls = (sources.called_name(node) for node in ast.walk(reference.tree) if isinstance(node, ast.Call))
    draws = any(map(_DRAWS.search, calls))
    public = [name for name, plan in plans.items() if not plan.has_secret(custom_is_random=draws)]
    others = f" and {len(public) - 1} more" if len(public) > 1 else ""
    return [f"every input is public in case {name}{others}, so answers can be prepared" for name in public[:1]]


def _parameters(definition: Definition) -> str:
    names = [*definition.inputs, *definition.outputs]
    usable = (name.isidentifier() and not keyword.iskeyword(name) for name in names)
    return ", ".join(
        name if fits else f"argument{at}" for at, (name, fits) in enumerate(zip(names, usable, strict=True))
    )


def _typed(tensor: Tensor) -> str:
    return f"{tensor.dtype} scalar" if tensor.shape is None else f"{tensor.dtype}[{', '.join(tensor.shape)}]"


def _statement(definition: Definition) -> str:
    lines = [f"# {definition.name}", "", definition.description or ""]
    for title, tensors in (("Inputs", definition.inputs), ("Outputs", definition.outputs)):
        lines += ["", f"## {title}", ""]
        lines += [f"- `{name}`: `{_typed(each)}` {each.description or ''}".rstrip() for name, each in tensors.items()]
    lines += ["", "## Axes", ""]
    for name, axis in definition.axes.items():
        lines.append(f"- `{name}`: {'varies' if axis.type == 'var' else f'`{axis.expression or axis.value}`'}")
    return "\n".join([*lines, "", "## Reference", "", "```python", definition.reference.strip(), "```", ""])


def _template(definition: Definition) -> str:
    tensors = definition.inputs | definition.outputs
    about = "".join(f"    # {' '.join(f'{name}: {_typed(each)}'.split())}\n" for name, each in tensors.items())
    advice = "Write into the outputs. Or take the inputs alone, and return the outputs."
    return f'import torch\n\n\ndef run({_parameters(definition)}):\n    """{advice}"""\n{about}    ...\n'

"""The workloads to grade: those of the files, as FlashInfer's defaults and `--case-arg` change them."""

import itertools
import math
from typing import Any

import msgspec
from msgspec.structs import replace

from grader.core.text import nearest
from grader.errors import UsageError
from grader.formats.trace.files import MAX_WORKLOADS, TraceFiles
from grader.formats.trace.schema import Definition, Tolerance, Workload, WorkloadInput

_TOLERANCES = {"atol": "max_atol", "rtol": "max_rtol", "required_matched_ratio": "required_matched_ratio"}
_FLAG = "--case-arg"


def choose_workloads(
    layout: TraceFiles, definition: Definition, case_args: dict[str, list[Any]]
) -> dict[str, Workload]:
    """By where each comes from, for messages."""
    variables = [name for name, axis in definition.axes.items() if axis.type == "var"]
    scalars = [name for name, tensor in definition.inputs.items() if tensor.shape is None]
    known = [*variables, *scalars, *_TOLERANCES]
    if unknown := [key for key in case_args if key not in known]:
        raise UsageError(f"{definition.name} takes no {_FLAG} {unknown[0]}. {nearest(unknown[0], known)}")
    workloads = layout.read_workloads(definition.name)
    if chosen := {key: values for key, values in case_args.items() if key in variables or key in scalars}:
        workloads = _made_up(definition, next(iter(workloads.values()), None), chosen, scalars)
    if not workloads or any(name not in each.axes for name in variables for each in workloads.values() if chosen):
        flags = " ".join(f"{_FLAG} {name}=..." for name in (*variables, *scalars))
        raise UsageError(f"{definition.name} has no workloads in {layout.root}. Add some, or make one with {flags}")
    changes = {field: case_args[key] for key, field in _TOLERANCES.items() if key in case_args and key not in chosen}
    if any(len(values) > 1 for values in changes.values()):
        raise UsageError(f"{_FLAG} takes one value each for {', '.join(_TOLERANCES)}.")
    changed = {field: value for field, (value,) in changes.items()}
    if "required_matched_ratio" in changed:
        changed["required_match_ratio"] = changed["required_matched_ratio"]
    default = None if layout.is_sol else _flashinfer_tolerance(definition)
    return {
        place: replace(each, tolerance=_checked(msgspec.to_builtins(default or each.tolerance) | changed, Tolerance))
        for place, each in workloads.items()
    }


def _flashinfer_tolerance(definition: Definition) -> Tolerance:
    is_moe = definition.op_type == "moe" or "moe_fp8_block_scale" in definition.name
    return Tolerance(required_matched_ratio=0.95 if is_moe else 1.0)


def _made_up(
    definition: Definition, first: Workload | None, chosen: dict[str, list[Any]], scalars: list[str]
) -> dict[str, Workload]:
    """One workload for each combination of values. What is not chosen is as in the first workload of the files."""
    if math.prod(map(len, chosen.values())) > MAX_WORKLOADS:
        raise UsageError(f"The values of {_FLAG} combine into more than {MAX_WORKLOADS:,} cases.")
    kind = WorkloadInput("custom" if definition.custom_inputs_entrypoint else "random")
    base = msgspec.to_builtins(first or Workload("none", {}, dict.fromkeys(definition.inputs, kind)))
    made = {}
    for values in itertools.product(*chosen.values()):
        given = dict(zip(chosen, values, strict=True))
        words = ",".join(f"{key}={value}" for key, value in given.items())
        fields = {
            "uuid": words[:255],
            "axes": base["axes"] | {key: value for key, value in given.items() if key not in scalars},
            "inputs": base["inputs"]
            | {key: {"type": "scalar", "value": given[key]} for key in scalars if key in given},
        }
        made[f"{_FLAG} {words}"] = _checked(base | fields, Workload)
    return made


def _checked(plain: Any, kind: type) -> Any:
    try:
        return msgspec.convert(plain, kind)
    except msgspec.ValidationError as error:
        raise UsageError(f"A value of {_FLAG} does not fit: {error}.") from None

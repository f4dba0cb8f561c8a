"""A workload with everything worked out: all that the referee needs for a case, and all that the digest covers."""

import math
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from grader.formats.trace import axes, fills
from grader.formats.trace.files import Blob
from grader.formats.trace.schema import Definition, Tensor, Tolerance, Workload, WorkloadInput

_NEEDS = {
    "scalar": "a value",
    "safetensors": "a path and a tensor_key",
    "custom": "a custom_inputs_entrypoint in the definition",
}


class Argument(Struct, frozen=True):
    name: str
    dtype: str
    """Its name in torch."""
    shape: tuple[int, ...] | None
    fill: str
    """scalar, safetensors, custom, poison, or a distribution."""
    value: bool | int | float | None = None
    blob: Blob | None = None
    tensor_key: str | None = None

    @property
    def is_constant(self) -> bool:
        return self.fill == "safetensors" or self.fill in fills.CONSTANT


class CasePlan(Struct, frozen=True):
    sizes: dict[str, int]
    inputs: list[Argument]
    outputs: list[Argument]
    tolerance: Tolerance

    def has_secret(self, custom_is_random: bool) -> bool:
        """Scalars and constants are public."""
        public = ("scalar",) if custom_is_random else ("scalar", "custom")
        return any(each.shape is not None and each.fill not in public and not each.is_constant for each in self.inputs)

    @property
    def elements(self) -> int:
        return sum(math.prod(each.shape or ()) for each in (*self.inputs, *self.outputs))

    def portable(self) -> Any:
        """Plain values, with nothing that depends on where the files lie."""
        plain = msgspec.to_builtins(self)
        plain["tolerance"].pop("required_match_ratio", None)  # records' digests have never covered it
        for each in plain["inputs"]:
            each["blob"] = each["blob"] and each["blob"]["sha256"]
        return plain | {"sizes": sorted(self.sizes.items())}


def make_plan(definition: Definition, workload: Workload, is_sol: bool, find_blob: Callable[[str], Blob]) -> CasePlan:
    """Raises `ValueError`."""
    sizes = axes.resolve(definition, workload.axes)

    def argument(name: str, tensor: Tensor, fill: str, **more: Any) -> Argument:
        dtype = "float4_e2m1fn_x2" if tensor.dtype == "float4_e2m1" else tensor.dtype
        return Argument(name, dtype, axes.shape_of(tensor, sizes), fill, **more)

    def planned(name: str, tensor: Tensor) -> Argument:
        match given := workload.inputs.get(name, WorkloadInput("random")):
            case WorkloadInput(type="scalar", value=value) if value is not None:
                return argument(name, tensor, "scalar", value=value)
            case WorkloadInput(type="safetensors", path=str(path), tensor_key=str(key)):
                return argument(name, tensor, "safetensors", blob=find_blob(path), tensor_key=key)
            case WorkloadInput(type="custom") if definition.custom_inputs_entrypoint:
                return argument(name, tensor, "custom")
            case WorkloadInput(type="random") if is_sol and (shape := axes.shape_of(tensor, sizes)) is not None:
                sampled = (definition.op_type, name) == ("sampling", "probs")
                return argument(name, tensor, "softmax" if sampled else fills.sol_fill(name, tensor, shape))
            case WorkloadInput(type="random"):
                return argument(name, tensor, "random")
        raise ValueError(f"the {given.type} input {name} needs {_NEEDS[given.type]}")

    return CasePlan(
        sizes=sizes,
        inputs=[planned(name, tensor) for name, tensor in definition.inputs.items()],
        outputs=[
            argument(name, tensor, "zeros" if is_sol else "poison") for name, tensor in definition.outputs.items()
        ],
        tolerance=workload.tolerance,
    )

"""Definitions and workloads as their files hold them. Unknown keys are ignored, as in both home harnesses."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

MAX_SIZE = 1 << 48
MAX_TENSORS = 256

Size = Annotated[int, Meta(ge=0, le=MAX_SIZE)]
Name = Annotated[str, Meta(min_length=1, max_length=255)]
Bound = Annotated[float, Meta(ge=0)]
DType = Literal[
    "float64",
    "float32",
    "float16",
    "bfloat16",
    "float8_e4m3fn",
    "float8_e5m2",
    "float4_e2m1",
    "float4_e2m1fn_x2",
    "int64",
    "int32",
    "int16",
    "int8",
    "bool",
]


class Axis(Struct, frozen=True):
    type: Literal["const", "var", "expr"]
    value: Size | None = None
    expression: Annotated[str, Meta(max_length=500)] | None = None


class Tensor(Struct, frozen=True):
    shape: Annotated[list[Name], Meta(max_length=16)] | None
    """Names of axes, or digits. None for a Python scalar."""
    dtype: DType
    description: str | None = None


class Definition(Struct, frozen=True):
    name: Name
    axes: Annotated[dict[Name, Axis], Meta(max_length=MAX_TENSORS)]
    inputs: Annotated[dict[Name, Tensor], Meta(max_length=MAX_TENSORS)]
    outputs: Annotated[dict[Name, Tensor], Meta(min_length=1, max_length=64)]
    reference: str
    op_type: str | None = None
    description: str | None = None
    custom_inputs_entrypoint: str | None = None


class WorkloadInput(Struct, frozen=True, omit_defaults=True):
    type: Literal["random", "scalar", "safetensors", "custom"]
    value: bool | int | float | None = None
    path: Name | None = None
    tensor_key: str | None = None


class Tolerance(Struct, frozen=True):
    """The defaults are SOL-ExecBench's."""

    max_atol: Bound = 0.01
    max_rtol: Bound = 0.01
    required_matched_ratio: Annotated[float, Meta(gt=0, le=1)] = 0.99
    max_error_cap: Bound | None = None
    allow_negative_inf: bool = False
    required_match_ratio: Annotated[float, Meta(ge=0, le=1)] | UnsetType | None = UNSET
    """How many published workloads spell it. Their home harness ignores it, so here it can only tighten the rule."""

    @property
    def strict_ratio(self) -> float:
        return max(self.required_matched_ratio, self.required_match_ratio or 0)


class Workload(Struct, frozen=True):
    uuid: Name
    axes: dict[Name, Size]
    inputs: dict[Name, WorkloadInput]
    tolerance: Tolerance = field(default_factory=Tolerance)


class TraceLine(Struct, frozen=True):
    """How a FlashInfer workload file holds a workload."""

    definition: str
    workload: Workload

"""Stands in for the module `problem` of Tensara's engine, both in the referee and in the reference's own submission."""

import hashlib
import inspect
from collections.abc import Callable
from typing import Any

import torch

_DTYPES = {
    "double": torch.float64,
    "float16": torch.float16,
    "float8": torch.float8_e4m3fn,
    "float4": torch.float4_e2m1fn_x2,
    "uint8_t": torch.uint8,
    **dict.fromkeys(("int", "uint32_t"), torch.int32),
    **dict.fromkeys(("size_t", "uint64_t"), torch.int64),
}


class Problem:
    parameters: Any = ()

    def __init__(self, name: str, time_limit: int = 100) -> None:
        self.name, self.time_limit = name, time_limit

    def param_dtype(self, key: int | str) -> torch.dtype:
        entries = self.parameters if isinstance(key, int) else {each["name"]: each for each in self.parameters}
        return _DTYPES.get(entries[key]["type"], torch.float32)

    def get_flops(self, test_case: dict[str, Any]) -> int | None:
        return None

    def get_extra_params(self, test_case: dict[str, Any]) -> list[Any]:
        return []

    @staticmethod
    def get_seed(text: str) -> int:
        return int.from_bytes(hashlib.md5(text.encode(), usedforsecurity=False).digest(), "little") % 2**31


def solve(problem: Any, inputs: Any) -> tuple[torch.Tensor, ...]:
    """The reference's outputs, computed as the tolerances assume: in full fp32, by deterministic algorithms.

    The flags are left set. The referee puts them back after any call of a problem's code.
    """
    cudnn: Any = torch.backends.cudnn
    for owner in (torch.backends.cuda.matmul, cudnn.conv, cudnn.rnn):
        owner.fp32_precision = "ieee"
    cudnn.deterministic = True
    torch._C._set_deterministic_algorithms(True, warn_only=True)  # The public call takes seconds to import a compiler.
    result = problem.reference_solution(*inputs)
    return (result,) if isinstance(result, torch.Tensor) else tuple(result)


def as_solution(problem: Any) -> Callable[..., None]:
    count = len(inspect.signature(problem.reference_solution).parameters)

    def solution(*arguments: Any) -> None:
        for output, value in zip(arguments[count:], solve(problem, arguments[:count]), strict=False):
            output.copy_(value)

    return solution

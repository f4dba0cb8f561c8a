"""How a problem's call becomes a call of a C function, for submissions in CUDA C++, C++ and Mojo.

The description only turns the arguments that a Python submission gets into addresses and numbers, so it cannot change
which answers are right, and it stays out of the problem's digest. It can change what a compiled submission does, so
whatever was built for it has to be bound to `CEntry.sha256`.
"""

import contextlib
import ctypes
import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class CType:
    dtype: str
    """Its name in torch, and in Mojo's `DType`."""
    by_value: Any = None
    """Its ctypes class, or None if it can only be pointed to."""
    header: str | None = None
    """The CUDA header that defines it, if plain C++ has no such type."""

    @property
    def in_mojo(self) -> str:
        """Its name as a Mojo scalar."""
        return "Scalar[DType.bool]" if self.dtype == "bool" else self.dtype.capitalize().replace("Uint", "UInt")


TYPES = {
    "bool": CType("bool", ctypes.c_bool),
    "int8_t": CType("int8", ctypes.c_int8),
    "uint8_t": CType("uint8", ctypes.c_uint8),
    "int16_t": CType("int16", ctypes.c_int16),
    "uint16_t": CType("uint16", ctypes.c_uint16),
    "int": CType("int32", ctypes.c_int32),
    "int32_t": CType("int32", ctypes.c_int32),
    "uint32_t": CType("uint32", ctypes.c_uint32),
    "int64_t": CType("int64", ctypes.c_int64),
    "uint64_t": CType("uint64", ctypes.c_uint64),
    "size_t": CType("uint64", ctypes.c_size_t),
    "float": CType("float32", ctypes.c_float),
    "double": CType("float64", ctypes.c_double),
    "__half": CType("float16", header="cuda_fp16.h"),
    "__nv_bfloat16": CType("bfloat16", header="cuda_bf16.h"),
    "__nv_fp8_e4m3": CType("float8_e4m3fn", header="cuda_fp8.h"),
    "__nv_fp8_e5m2": CType("float8_e5m2", header="cuda_fp8.h"),
    "__nv_fp4x2_e2m1": CType("float4_e2m1fn_x2", header="cuda_fp4.h"),
}


@dataclass(frozen=True, kw_only=True)
class Parameter:
    name: str
    type: str
    """A key of `TYPES`. For a pointer, the type that it points to."""
    argument: int | str
    """The argument of the Python call that it comes from: a position, or a keyword."""
    pointer: bool = False
    """Pass the address of that argument, which is a tensor."""
    const: bool = False
    size: int | Literal["numel"] | None = None
    """Pass that tensor's length along this axis, or its number of elements. With None, pass the argument itself."""

    def value(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        given = args[self.argument] if isinstance(self.argument, int) else kwargs[self.argument]
        if self.pointer:
            return given.data_ptr()
        if self.size is None:
            return given
        return given.numel() if self.size == "numel" else given.shape[self.size]

    def misfit(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str | None:
        """Why this parameter cannot stand for its argument. ctypes would pass most such values without a word."""
        given = args[self.argument] if isinstance(self.argument, int) else kwargs[self.argument]
        kind, is_tensor = TYPES[self.type], hasattr(given, "data_ptr")
        if is_tensor != (self.pointer or self.size is not None):
            return "its argument is a tensor" if is_tensor else "its argument is not a tensor"
        if self.pointer:
            dtype = str(given.dtype).removeprefix("torch.")
            fits = kind.dtype in (dtype, f"uint{8 * given.element_size()}")  # an unsigned integer may hold any bits
            return None if fits else f"its argument holds {dtype}"
        if isinstance(self.size, int) and not -given.dim() <= self.size < given.dim():
            return f"its argument has no axis {self.size}"
        value = self.value(args, kwargs)
        with contextlib.suppress(TypeError):
            if kind.by_value(value).value == value or "float" in kind.dtype:
                return None
        return f"it cannot hold {value!r:.40}"

    def declaration(self, *, cuda: bool = True) -> str:
        """Without CUDA's headers, a float of under 32 bits is declared as the unsigned integer that holds its bits."""
        name = self.type
        if TYPES[name].header and not cuda:
            name = "uint16_t" if "16" in TYPES[name].dtype else "uint8_t"
        return f"{'const ' if self.const else ''}{name}{'*' if self.pointer else ''} {self.name}"


@dataclass(frozen=True, kw_only=True)
class CEntry:
    symbol: str
    """The function's name. It returns nothing."""
    parameters: tuple[Parameter, ...]
    stream: bool = True
    """Whether one more parameter follows: the CUDA stream to launch on, which is null on a CPU."""

    @property
    def sha256(self) -> str:
        return hashlib.sha256(json.dumps(dataclasses.asdict(self), sort_keys=True).encode()).hexdigest()

    @property
    def argtypes(self) -> list[Any]:
        """For a ctypes function that is called with `values`."""
        types = [ctypes.c_void_p if each.pointer else TYPES[each.type].by_value for each in self.parameters]
        return [*types, ctypes.c_void_p] if self.stream else types

    def values(self, args: Sequence[Any], kwargs: Mapping[str, Any], stream: int) -> list[Any]:
        """The C arguments that stand for one Python call."""
        values = [each.value(args, kwargs) for each in self.parameters]
        return [*values, stream] if self.stream else values

    def misfit(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str | None:
        """A sentence on the first parameter that does not fit this call, or None if all do."""
        for each in self.parameters:
            if why := each.misfit(args, kwargs):
                return f"The C entry's parameter `{each.declaration()}` does not fit the call: {why}."
        return None

    def declaration(self, language: str) -> str:
        """The function's head in "cuda", "cpp" or "mojo"."""
        if language == "mojo":
            parameters = [_in_mojo(each) for each in self.parameters] + ["stream: Int"] * self.stream
            return f'@export("{self.symbol}")\ndef {self.symbol}({", ".join(parameters)}) abi("C")'
        cuda = language == "cuda"
        stream = ["cudaStream_t stream" if cuda else "void* stream"] * self.stream
        parameters = [each.declaration(cuda=cuda) for each in self.parameters] + stream
        return f'extern "C" void {self.symbol}({", ".join(parameters)})'


def _in_mojo(parameter: Parameter) -> str:
    """An exported Mojo function takes an address as an `Int`."""
    if parameter.pointer:
        return f"{parameter.name}_at: Int"
    return f"{parameter.name}: {'Int' if parameter.type == 'int64_t' else TYPES[parameter.type].in_mojo}"

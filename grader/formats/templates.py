"""Submissions to start from. A problem brings the Python one, and the others are written from its C entry."""

import ast
import textwrap
from collections.abc import Callable, Sequence

from grader.core.c_entry import TYPES, CEntry, Parameter
from grader.core.problem import Problem
from grader.errors import UsageError
from grader.formats.sources import parse_python

_WIDTH = 120
_MOJO_KEYWORDS = ("out", "mut", "read", "ref", "var", "fn", "struct", "trait", "alias", "comptime", "raises", "deinit")


def template(problem: Problem, language: str) -> str:
    """`language` is one of `LANGUAGES`. What it gives builds and runs, and computes nothing."""
    if language == "python":
        if not problem.template:
            raise UsageError(
                f"The problem {problem.name} has no template. A submission must define: {problem.signature}"
            )
        return problem.template
    if problem.c_entry is None:
        advice = "Triton kernels go in the Python one." if language == "triton" else "It takes Python files only."
        raise UsageError(f"The problem {problem.name} has no C entry to write a {language} template from. {advice}")
    return _WRITERS[language](problem, problem.c_entry)


def _cpp(problem: Problem, entry: CEntry) -> str:
    bits = any(TYPES[each.type].header for each in entry.parameters)
    note = "// A float of under 32 bits is declared as the unsigned integer that holds its bits.\n" if bits else ""
    return f"""{_about(problem, entry, "//")}
#include <cstddef>
#include <cstdint>

// With --device cpu the pointers are to host memory. On a GPU they are to its memory: write a .cu file there.
{note}{_wrapped(entry.declaration("cpp"))} {{
    // Your code goes here.
}}
"""


def _cuda(problem: Problem, entry: CEntry) -> str:
    own = {header for each in entry.parameters if (header := TYPES[each.type].header)}
    includes = "".join(f"#include <{header}>\n" for header in ("cstdint", *sorted(own), "cuda_runtime.h"))
    kernel, count = f"{entry.symbol}_kernel", _thread_count(entry)
    head = _call(f"__global__ void {kernel}", [each.declaration() for each in entry.parameters])
    launch = f"    {kernel}<<<({count} + THREADS - 1) / THREADS, THREADS{', 0, stream' if entry.stream else ''}>>>"
    return f"""{_about(problem, entry, "//")}
{includes}
constexpr int THREADS = 256;

{head} {{
    const int64_t thread = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (thread >= int64_t({count})) return;
    // Your code goes here.
}}

{_wrapped(entry.declaration("cuda"))} {{
    // Choose a grid to suit your kernel. Do not wait for it: the wait would count in your time.
{_call(launch, [each.name for each in entry.parameters])};
}}
"""


def _triton(problem: Problem, entry: CEntry) -> str:
    function = _function(f"{problem.signature}: ...", problem.entry)
    positions = [each.arg for each in function.args.args] if function else []
    if any(isinstance(each.argument, int) and each.argument >= len(positions) for each in entry.parameters):
        raise UsageError(f"The problem {problem.name} has no triton template. Triton kernels go in the Python one.")
    sources = {each.name: _source(each, positions) for each in entry.parameters}
    sizes = "".join(f"    {name} = {source}\n" for name, source in sources.items() if name != source)
    kernel, count = f"{entry.symbol}_kernel", _thread_count(entry)
    return f"""{_about(problem, entry, "#", sizes=False)}
import triton
import triton.language as tl


@triton.jit
{_call(f"def {kernel}", [*sources, "BLOCK: tl.constexpr"])}:
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < {count}
    # Your code goes here.


{problem.signature}:
{sizes}    grid = (triton.cdiv({count}, 1024),)  # choose one to suit your kernel
{_call(f"    {kernel}[grid]", [*sources, "BLOCK=1024"])}
"""


def _mojo(problem: Problem, entry: CEntry) -> str:
    names = [f"{each.name}_" if each.name in _MOJO_KEYWORDS else each.name for each in entry.parameters]
    types = [_mojo_type(each) for each in entry.parameters]
    typed = [f"{name}: {kind}" for name, kind in zip(names, types, strict=True)]
    values = [
        f"{kind}(unsafe_from_address={each.name}_at)" if each.pointer else f"{kind}({each.name})"
        for each, kind in zip(entry.parameters, types, strict=True)
    ]
    kernel, count = f"{entry.symbol}_kernel", f"Int({_thread_count(entry)})"
    choose = "\n            if stream != 0:\n                handle = Stream(unsafe_from_address=stream)"
    launch = [
        f"device.compile_function[{kernel}]()",
        *values,
        f"grid_dim=ceildiv({count}, THREADS)",
        "block_dim=THREADS",
    ]
    export, head = entry.declaration("mojo").split("\n")
    return f"""{_about(problem, entry, "#")}
from max.gpu import global_idx
from max.gpu.host import DeviceContext
from std.ffi import _Global
from std.math import ceildiv
from std.os import abort
from std.sys import has_accelerator

comptime Data[dtype: DType] = Pointer[Scalar[dtype], MutAnyOrigin]
comptime Stream = Pointer[NoneType, MutAnyOrigin]
comptime THREADS = 256


{_call("def compute", ["thread: Int", *typed])}:
    pass  # Your code goes here. Element i of a pointer p is p[unsafe_offset=i].


{_call(f"def {kernel}", typed)}:
    if Int(global_idx.x) < {count}:
{_call("        compute", ["Int(global_idx.x)", *names])}


def open_device() -> DeviceContext:
    try:
        return DeviceContext()
    except error:
        abort(String(error))


# Freeing a DeviceContext waits for the GPU, which would count in your time. So one is opened and kept.
comptime DEVICE = _Global["device", open_device]


{export}
{_wrapped(head)}:
    comptime if has_accelerator():
        try:
            ref device = DEVICE.get_or_create_ptr()[]
            var handle = Optional[Stream]()  # none stands for the default stream{choose if entry.stream else ""}
            # Choose a grid to suit your kernel.
{_call("            device.create_external_stream(handle).enqueue_function", launch)}
        except error:
            abort(String(error))
    else:  # with --device cpu
        for thread in range({count}):
{_call("            compute", ["thread", *values])}
"""


_WRITERS: dict[str, Callable[[Problem, CEntry], str]] = {"triton": _triton, "cuda": _cuda, "cpp": _cpp, "mojo": _mojo}
LANGUAGES = ("python", *_WRITERS)


def _about(problem: Problem, entry: CEntry, mark: str, *, sizes: bool = True) -> str:
    """A comment with the Python template's docstring, and with what each size measures."""
    function = _function(problem.template, problem.entry)
    text = (function and ast.get_docstring(function)) or problem.title or problem.name
    tensors = {each.argument: each.name for each in entry.parameters if each.size is None}
    measured = [
        f"    {each.name} = {_measure(tensors[each.argument], each)}"
        for each in entry.parameters
        if sizes and each.size is not None and each.argument in tensors
    ]
    lines = [*text.splitlines(), *([""] if measured else []), *measured]
    return "".join(f"{mark} {line}".rstrip(" \\") + "\n" for line in lines)  # a backslash would continue a C comment


def _function(source: str, name: str | None) -> ast.FunctionDef | None:
    try:
        body = parse_python(source).body
    except (SyntaxError, ValueError, RecursionError):
        return None
    return next((each for each in body if isinstance(each, ast.FunctionDef) and each.name == name), None)


def _source(parameter: Parameter, positions: Sequence[str]) -> str:
    """The Python expression for a parameter's value."""
    argument = parameter.argument
    return _measure(positions[argument] if isinstance(argument, int) else argument, parameter)


def _measure(name: str, parameter: Parameter) -> str:
    if parameter.size is None:
        return name
    return f"{name}.numel()" if parameter.size == "numel" else f"{name}.shape[{parameter.size}]"


def _thread_count(entry: CEntry) -> str:
    """Only the author knows how the work is best divided, so a template starts with the first size that it is given."""
    integers = [each for each in entry.parameters if not each.pointer and "int" in TYPES[each.type].dtype]
    return next((each.name for each in sorted(integers, key=lambda each: each.size is None)), "1")


def _mojo_type(parameter: Parameter) -> str:
    dtype = f"DType.{TYPES[parameter.type].dtype}".replace("float4_e2m1fn_x2", "uint8")  # Mojo has no type for a pair
    return f"Data[{dtype}]" if parameter.pointer else TYPES[parameter.type].in_mojo


def _wrapped(declaration: str) -> str:
    head, _, rest = declaration.partition("(")
    parameters, _, tail = rest.partition(")")
    return _call(head, parameters.split(", ")) + tail


def _call(head: str, items: Sequence[str]) -> str:
    """`head(items)` on one line if that fits, else with one item on each line."""
    line = f"{head}({', '.join(items)})"
    if len(line) <= _WIDTH - len(' abi("C"):'):
        return line
    indent = head[: len(head) - len(head.lstrip())]
    return f"{head}(\n" + textwrap.indent(",\n".join(items), f"{indent}    ") + f"\n{indent})"

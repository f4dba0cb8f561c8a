"""Loads a SOL-ExecBench or FlashInfer solution, and calls it in whichever style it was written for.

The referee always passes the inputs and then the outputs, and reads back a tuple of tensors. So it need not know the
style, and nothing that it does depends on the solution's text.
"""

import importlib
import inspect
import json
import os
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

import msgspec
import torch
from torch.utils.dlpack import from_dlpack

from grader.core.building import with_own_features
from grader.player.building.compilers import toolkit_folders
from grader.player.single_import import SingleImport
from grader.player.source import Complaint

PACKAGE = "solution_sources"
_COMPILED = (".cu", ".cpp", ".cc", ".cxx", ".c")
_STYLE = "destination_passing_style"


class File(msgspec.Struct):
    path: str
    content: str | None = None


class CompileOptions(msgspec.Struct):
    cflags: list[str] = []
    cuda_cflags: list[str] = msgspec.field(default_factory=lambda: ["-O3", "--use_fast_math"])
    ld_flags: list[str] | None = None


class Spec(msgspec.Struct):
    entry_point: str
    languages: list[str] | None = None
    binding: str | None = None
    destination_passing_style: bool | None = True
    compile_options: CompileOptions | None = None

    @property
    def is_sol(self) -> bool:
        """FlashInfer's solutions have `language` instead."""
        return self.languages is not None


class Solution(msgspec.Struct):
    spec: Spec
    sources: list[File]


def load(path: Path) -> ModuleType:
    """`path` is a solution's JSON, a C++ file that exports `run`, or a folder that holds one of them."""
    mains = (path / name for name in ("submission.cu", "submission.cpp", "submission.json", "solution.json"))
    file = next(filter(Path.is_file, mains)) if path.is_dir() else path
    solution = _read(file) if file.suffix == ".json" else _around(file, whole_folder=path.is_dir())
    main, _, symbol = solution.spec.entry_point.partition("::")
    folder = Path.cwd() / PACKAGE
    files = _unpack(solution, file.parent, folder)
    if folder / main not in files or not symbol:
        raise Complaint(
            f"entry_point must be FILE::FUNCTION, with one of the sources, not {solution.spec.entry_point}."
        )
    loaded = (
        _import(folder, main, solution.spec.is_sol) if main.endswith(".py") else _build(solution.spec, folder, files)
    )
    if not callable(function := getattr(loaded, symbol, None)):
        raise Complaint(f"{main} does not define {symbol}, the solution's entry point.")
    module = ModuleType("submission")
    vars(module).update({"run": function, _STYLE: solution.spec.destination_passing_style})
    return module


def _read(file: Path) -> Solution:
    try:
        return msgspec.convert(json.loads(file.read_bytes()), Solution)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise Complaint(f"The file is not a solution's JSON: {error}.") from None


def _around(main: Path, whole_folder: bool) -> Solution:
    """The solution that plain C++ stands for. A torch extension's style shows only once it is built."""
    files = sorted(filter(Path.is_file, main.parent.rglob("*"))) if whole_folder else [main]
    binding, passes = ("tvm-ffi", True) if b"TVM_FFI" in main.read_bytes() else ("torch", None)
    sources = [File(str(file.relative_to(main.parent))) for file in files]
    return Solution(Spec(f"{main.name}::run", binding=binding, destination_passing_style=passes), sources)


def _unpack(solution: Solution, beside: Path, folder: Path) -> list[Path]:
    """A source with no content is the file of that name beside the JSON, in a folder that was submitted whole."""
    files: dict[Path, None] = {}
    for source in solution.sources:
        path = PurePosixPath(source.path)
        if path.is_absolute() or ".." in path.parts or not path.parts or folder / path in files:
            raise Complaint(f"The path {source.path!r} must be relative, stay inside the solution, and appear once.")
        if not source.content and (beside / path).is_file():
            data = (beside / path).read_bytes()
        elif source.content or path.name == "__init__.py":
            data = (source.content or "").encode()
        else:
            raise Complaint(f"The source {path} has no content. Submit the folder that holds it and solution.json.")
        files[folder / path] = None
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return list(files)


def _import(folder: Path, main: str, is_sol: bool) -> ModuleType:
    """The sources may import each other by their plain names, as in SOL-ExecBench, or relatively, as in FlashInfer."""
    sys.path.insert(0, str(folder.parent))
    sys.path.insert(0 if is_sol else len(sys.path), str(folder))  # In FlashInfer, a triton.py hides no library.
    importlib.invalidate_caches()
    SingleImport(folder, folder.parent).install()  # A folder that was submitted has its own copies of the sources.
    name = ".".join([PACKAGE, *PurePosixPath(main).with_suffix("").parts])
    __import__(name)  # Unlike import_module, it keeps importlib's frames out of a traceback.
    return sys.modules[name]


def _build(spec: Spec, folder: Path, files: list[Path]) -> Any:
    at_hand = (file for file in files if file.parent == folder or not spec.is_sol)
    sources = [str(file) for file in at_hand if file.suffix in _COMPILED]
    if not sources:
        raise Complaint(f"The solution has no Python entry point, and no {', '.join(_COMPILED)} file to compile.")
    has_cuda = any(source.endswith(".cu") for source in sources)
    if has_cuda and os.environ["GRADER_ARCH"] == "cpu":
        raise Complaint("The solution is CUDA C++, which cannot run on a CPU. `grade build` checks that it compiles.")
    folders = toolkit_folders(_nvcc()) if has_cuda else []
    search = [f"-L{each}" for each in folders] + [f"-Wl,-rpath,{each}" for each in folders if each.name != "stubs"]

    def linked(*names: str) -> list[str]:
        """The home harness always links these. A toolkit may lack them, and most solutions need none."""
        return [f"-l{name}" for name in names if any((each / f"lib{name}.so").exists() for each in folders)]

    if (spec.binding or ("torch" if spec.is_sol else "tvm-ffi")) == "tvm-ffi":
        return _build_tvm_ffi(folder, sources, [*search, *linked("cuda", "cublas")])
    from torch.utils import cpp_extension

    options = spec.compile_options or CompileOptions(cuda_cflags=[])
    cutlass = Path(os.environ.get("CUTLASS_DIR") or os.environ.get("CUTLASS_PATH") or "/usr/local/cutlass")
    if has_cuda and not any("arch" in flag or "gencode" in flag for flag in options.cuda_cflags):
        number = with_own_features(os.environ["GRADER_ARCH"]).removeprefix("sm_")
        options.cuda_cflags.append(f"-gencode=arch=compute_{number},code=sm_{number}")
    return cpp_extension.load(
        name="benchmark_kernel",
        sources=sources,
        extra_cflags=options.cflags,
        extra_cuda_cflags=options.cuda_cflags,
        extra_ldflags=[*search, *(linked("cuda") if options.ld_flags is None else options.ld_flags)],
        extra_include_paths=[str(each) for each in (folder, cutlass / "include", cutlass / "tools/util/include")],
    )


def _nvcc() -> str:
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    if nvcc := shutil.which(f"{home}/bin/nvcc" if home else "nvcc") or shutil.which("/usr/local/cuda/bin/nvcc"):
        return nvcc
    raise OSError("CUDA_HOME environment variable is not set.")  # As torch words it, so the host gets the blame.


def _build_tvm_ffi(folder: Path, sources: list[str], libraries: list[str]) -> Any:
    try:
        import tvm_ffi.cpp
    except ImportError:
        raise Complaint("This solution uses the tvm-ffi binding. Install apache-tvm-ffi on the grading host.") from None
    if arch := re.fullmatch(r"sm_([0-9]+)([0-9][a-z]?)", with_own_features(os.environ["GRADER_ARCH"])):
        os.environ["TVM_FFI_CUDA_ARCH_LIST"] = ".".join(arch.groups())
    library = tvm_ffi.cpp.build(
        name="tvm_ffi_kernel",
        cpp_files=[source for source in sources if not source.endswith(".cu")],
        cuda_files=[source for source in sources if source.endswith(".cu")],
        extra_include_paths=[str(folder)],
        extra_ldflags=libraries,
    )
    return tvm_ffi.load_module(library)


def bind(module: ModuleType, setup: dict[str, Any]) -> Callable[..., Any]:
    function, outputs = module.run, setup["outputs"]
    count, device = setup["inputs"], torch.device(setup["device"])

    def passing(*arguments: Any) -> Any:
        function(*arguments)
        return arguments[count:]

    def returning(*arguments: Any) -> Any:
        return _as_tensors(function(*arguments[:count]), outputs, device)

    passes = vars(module).get(_STYLE)
    if passes is None:
        passes = _needs_more_than(function, count)
    return passing if passes else returning


def _needs_more_than(function: Any, count: int) -> bool:
    """Whether a function that came with no spec takes the outputs too."""
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return True
    except ValueError:  # A torch extension has no signature, but the first line of its docstring gives its result.
        return (function.__doc__ or "").partition("\n")[0].endswith("-> None")
    return False


def _as_tensors(result: Any, outputs: dict[str, str], device: torch.device) -> tuple[Any, ...]:
    """What does not fit is left as it is, for the referee to complain of."""
    if isinstance(result, dict):
        values = [result.get(name) for name in outputs]
    else:
        values = list(result) if hasattr(result, "__iter__") and not hasattr(result, "__dlpack__") else [result]
    for at, (value, dtype) in enumerate(zip(values, outputs.values(), strict=False)):
        if isinstance(value, int | float):
            values[at] = torch.full((), value, dtype=getattr(torch, dtype), device=device)
        elif hasattr(value, "__dlpack__") and not isinstance(value, torch.Tensor):
            values[at] = from_dlpack(value)
    return tuple(values)

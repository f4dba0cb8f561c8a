"""The builders of the compiled languages. Each turns a main file into one shared library in the product's folder."""

import contextlib
import os
import platform
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from grader.core.building import CPU, BuildRun, with_own_features
from grader.core.files import without_bom
from grader.core.languages import LIBRARY
from grader.core.text import valid
from grader.player.building.dependencies import prerequisites
from grader.player.building.diagnostics import CompileError, first_errors, note_findings
from grader.player.source import Complaint, Source

LAST_ERROR = "grader_last_cuda_error"
_LAST_ERROR_SOURCE = f"""
extern "C" int cudaGetLastError();
extern "C" const char* cudaGetErrorString(int);
extern "C" const char* {LAST_ERROR}() {{
    int error = cudaGetLastError();
    return error ? cudaGetErrorString(error) : nullptr;
}}
"""
"""Each library has its own copy of the CUDA runtime, so only code that is linked into it can see a failed launch."""
_TOOLKIT_LIBRARIES = ("cuda", "cublas", "cublasLt", "cufft", "curand", "cusolver", "cusparse", "nvrtc")
_HEADER_LIBRARIES = {"CUTLASS_PATH": ("include", "tools/util/include"), "MATHDX_HOME": ("include",)}
_FLAG_LINE = re.compile(r"(?m)^[ \t]*//!nvcc\b(.*)")
_PTXAS = r"(-O[0-3]|-d[ls]cm=(ca|cg|cs|cv|lu|wb|wt)|--?register-usage-level=\d\d?|-v|--?warn-[a-z-]+)"
_TUNING_FLAG = re.compile(
    r"--?(use_fast_math|extra-device-vectorization|restrict|lineinfo|maxrregcount=\d{1,3})|-O[0-3]"
    rf"|--?(ftz|prec-div|prec-sqrt|fmad)=(true|false)|(-Xptxas|--ptxas-options)={_PTXAS}(,{_PTXAS})*",
    re.ASCII,
)
"""None of these runs a program or reads a file, so no submitted code runs in the build of a library."""
_TUNING_FLAGS = (
    "--use_fast_math, --maxrregcount=N, --ftz, --prec-div, --prec-sqrt, --fmad, --extra-device-vectorization, "
    "--restrict, -O0 to -O3, and -Xptxas with -O0 to -O3, -dlcm, -dscm or --register-usage-level"
)


class CompilerKilled(Complaint):
    def __init__(self) -> None:
        super().__init__("The compiler was killed by SIGKILL.")


def build_cpp(source: Source, run: BuildRun) -> None:
    if source.plan.arch != CPU:
        _build_cpp_for_a_gpu(source, run)
        return
    flags = ["-std=c++20", "-O3", "-g1", "-fopenmp", "-shared", "-fPIC", "-Wl,--no-undefined", *_cpu_flags(run)]
    _compile(source, [run.compiler, *flags, *_list_headers(), source.main.name, *run.flags])


def _build_cpp_for_a_gpu(source: Source, run: BuildRun) -> None:
    """As CUDA. Host code that only calls CUDA's libraries may use what CUDA forbids, and so gets a second try."""
    as_cuda = Path(tempfile.gettempdir(), "as_cuda.cu")
    as_cuda.write_text(f'#include "{source.main}"\n', encoding="utf-8")
    try:
        build_cuda(source, run, str(as_cuda))
    except CompileError:
        with contextlib.suppress(CompileError):
            return build_cuda(source, run)
        raise


def build_cuda(source: Source, run: BuildRun, file: str | None = None) -> None:
    number = with_own_features(source.plan.arch).removeprefix("sm_")
    last_error = Path(tempfile.gettempdir(), "last_error.cpp")
    last_error.write_text(_LAST_ERROR_SOURCE, encoding="utf-8")
    flags = ["-std=c++20", "-O3", "-lineinfo", "--expt-relaxed-constexpr", "--extended-lambda", "-shared"]
    flags += ["-Xcompiler", "-fPIC", f"-gencode=arch=compute_{number},code=sm_{number}"]
    flags += [f"-gencode=arch=compute_{number},code=compute_{number}"] * run.listings + _tuning_flags(source)
    for variable, folders in _HEADER_LIBRARIES.items():
        flags += [f"-I{os.environ[variable]}/{folder}" for folder in folders if variable in os.environ]
    files = [*_list_headers(), str(last_error), file or source.main.name]  # nvcc lists those of its last file
    _compile(source, [run.compiler, *flags, *files, *_toolkit_libraries(run.compiler), *run.flags])


def _tuning_flags(source: Source) -> list[str]:
    lines = " ".join(_FLAG_LINE.findall(without_bom(source.main.read_bytes()).decode(errors="replace")))
    flags = re.sub(r"(-Xptxas|-ptxas-options|-maxrregcount|-ftz|-prec-div|-prec-sqrt|-fmad)\s+", r"\1=", lines).split()
    if refused := [flag for flag in flags if not _TUNING_FLAG.fullmatch(flag)]:
        raise CompileError(f"A //!nvcc line cannot ask for {refused[0]:.100}. It takes {_TUNING_FLAGS}.")
    return flags


def build_mojo(source: Source, run: BuildRun) -> None:
    flags = ["--emit", "shared-lib", "-I", ".", "-Xlinker", "-rpath", "-Xlinker", "$ORIGIN"]
    if source.plan.arch != CPU:
        flags += ["--target-accelerator", source.plan.arch]
    if run.portable and platform.machine() == "x86_64":
        flags += ["--target-cpu", "x86-64-v3"]
    library = _compile(source, [run.compiler, "build", *flags, *run.flags, source.main.name])
    if run.portable:
        _copy_mojo_runtime(library)


def host_headers(source: Source) -> list[str]:
    """Those that the build read, such as CUTLASS's. Mojo reads only the submission and its own library."""
    read = set(filter(os.path.isabs, prerequisites(_header_list())))
    return sorted(valid(path) for path in read if not Path(path).is_relative_to(source.root))


def _header_list() -> Path:
    return Path(tempfile.gettempdir(), "headers.d")


def _list_headers() -> list[str]:
    return ["-MD", "-MF", str(_header_list())]


def _cpu_flags(run: BuildRun) -> list[str]:
    if platform.machine() != "x86_64":
        return [] if run.portable else ["-mcpu=native"]
    return ["-march=x86-64-v3" if run.portable else "-march=native"]


def toolkit_folders(nvcc: str) -> list[Path]:
    """Where CUDA's libraries lie. Only nvcc knows where its toolkit is."""
    settings = _run([nvcc, "--dryrun", "any.cu"]).stdout
    listed = re.search(r"(?m)^#\$ LIBRARIES=(.*)", settings)
    return [Path(each).resolve() for each in re.findall(r'"-L([^"]+)"', listed[1] if listed else "")]


def _toolkit_libraries(nvcc: str) -> list[str]:
    """Flags that link whichever of CUDA's libraries the code uses."""
    folders, flags = toolkit_folders(nvcc), ["-Xlinker", "--as-needed"]
    flags += [f"-l{name}" for name in _TOOLKIT_LIBRARIES if any((each / f"lib{name}.so").exists() for each in folders)]
    return flags + [f"-Xlinker=-rpath={folder}" for folder in folders if folder.name != "stubs"]


def _copy_mojo_runtime(library: Path) -> None:
    """The runtime's libraries are those that lie in one folder with libKGENCompilerRTShared.so."""
    for path in map(Path, re.findall(r"=> (/.*) \(0x", _run(["ldd", str(library)]).stdout)):
        if path.with_name("libKGENCompilerRTShared.so").exists():
            shutil.copy(path, library.parent)


def _compile(source: Source, command: Sequence[str]) -> Path:
    """Runs in the main file's folder, so that the compiler's messages name the author's files by relative paths."""
    source.main.write_bytes(without_bom(source.main.read_bytes()).replace(b"\r\n", b"\n"))
    library = source.built / LIBRARY.main
    library.parent.mkdir(exist_ok=True)
    done = _run([*command, "-o", str(library)], source.main.parent)
    if done.returncode in (-signal.SIGKILL, 128 + signal.SIGKILL):  # a shell between us gives the second
        raise CompilerKilled
    if done.returncode:
        ending = f"was ended by signal {-done.returncode}" if done.returncode < 0 else f"exited with {done.returncode}"
        raise CompileError(first_errors(done.stdout, source.main.parent, source) or f"The compiler {ending}.")
    _require_entry(source, library)
    note_findings(done.stdout, source.main.parent, source)
    return library


def _require_entry(source: Source, library: Path) -> None:
    """Loading it would show this too, but that may need the GPU's driver."""
    entry = source.plan.c_entry
    assert entry
    if (
        shutil.which("nm")
        and entry.symbol not in _run(["nm", "--dynamic", "--defined-only", str(library)]).stdout.split()
    ):
        raise CompileError(source.lacks_c_entry())


def _run(command: Sequence[str], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", check=False
    )

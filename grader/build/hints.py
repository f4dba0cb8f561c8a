"""Adds to a failure's message what its author needs next: the Python stack, and a hint at the usual slips.

It runs on a finished result, so it sees nothing from a hidden case. Only a missing compiler changes the verdict.
"""

import re
from dataclasses import dataclass, replace
from importlib.util import find_spec

from grader.build.recipe import Recipe
from grader.build.toolchain import TOOLS
from grader.core.building import CPU
from grader.core.languages import CPP, MOJO, SOLUTION
from grader.core.result import Result, Verdict
from grader.errors import how_to_install
from grader.host.devices import torch_has_cuda

_THREAD = r"(?:Current thread|Thread) 0x[0-9a-f]{1,16} .{1,100}\n((?:  .*\n)*)\n?"
_DUMP = re.compile(rf"(?:Fatal Python error: .{{1,100}}\n\n)?(?:{_THREAD})+(?:Extension modules: .*\n)?")
_FRAME = re.compile(r'(?m)^  File "(?P<path>.{1,600})", line (?P<line>\d{1,9}) in (?P<name>.{1,200})')
"""A submission writes its log, so every repeat in these is bounded or ends with its line."""
_WORK = re.compile(r"/(?:scratch|(?:.*/)?sandbox-[^/]+)/work/(.*)")
_ABSENT = re.compile(
    r"No module named '(\w+)'|unable to locate module '(\w+)'|error: ([\w./-]{1,200}): No such file or directory"
)
_UNDEFINED_MACRO = re.compile(
    r'error: (?:identifier "|.)(C10|AT)_CUDA_\w{0,20}CHECK(?:" is undefined|. was not declared)'
)
"""As nvcc words it, and as g++ does."""
_HEADER_OF_MACROS = {"C10": "c10/cuda/CUDAException.h", "AT": "ATen/cuda/Exceptions.h"}
_OURS = re.compile(r"/grader/player/|^<frozen importlib|^<driver>")
_MOST_FRAMES = 20
_MOST_QUOTED_BYTES = 1 << 20
_TORCH_MISSES = {
    "ninja": r"Ninja is required to load C\+\+ extensions",
    "nvcc": r"CUDA_HOME environment variable is not set|(nvcc|cuda\w{0,20}\.h): (not found|No such file)",
    "c++": r"Command '\['which', '",
}
"""What torch, or the shell that it builds in, says when a tool is missing."""
_NO_CUDA_TORCH = (
    "The installed torch is not a CUDA build, so it cannot compile CUDA extensions, which is not the submission's "
    "fault. Install one that is; building with it needs no GPU."
)


@dataclass(frozen=True)
class Failure:
    verdict: Verdict
    message: str
    log: str


def explain(result: Result, recipe: Recipe) -> Result:
    if result.accepted or any(case.hidden for case in result.cases):
        return result
    failure = explained(
        Failure(result.verdict, result.message, result.log),
        recipe,
        was_checked=any(case.calls for case in result.cases),
    )
    if failure.verdict is not result.verdict:
        result = replace(result, cases=(), complete=False, unrankable=(f"not accepted: {failure.verdict}",))
    return replace(result, verdict=failure.verdict, message=failure.message, log=failure.log)


def explained(failure: Failure, recipe: Recipe, *, was_checked: bool = False) -> Failure:
    """Once a call was checked, no missing tool is an excuse: a submission could name one to escape its verdict."""
    if failure.verdict.exit_code != 1:
        return failure
    if not was_checked and (missing := _missing_tool(failure, recipe)):
        return Failure(Verdict.GRADER_ERROR, missing, failure.log)
    stack, log = _take_stack(failure, recipe)
    hints = [f"Hint: {hint}" for hint in _hints(failure, recipe)]
    return Failure(failure.verdict, "\n\n".join(filter(None, [failure.message, stack, *hints])), log)


def _missing_tool(failure: Failure, recipe: Recipe) -> str | None:
    """The sandbox only says where to look. The host must really lack the tool."""
    if failure.verdict not in (Verdict.BUILD_ERROR, Verdict.RUNTIME_ERROR):
        return None
    if "No module named 'triton'" in failure.message and not find_spec("triton"):
        return f"This machine has no Triton, which is not the submission's fault. {how_to_install('triton')}"
    named = [name for name, words in _TORCH_MISSES.items() if re.search(words, failure.message)]
    if "nvcc" in named and recipe.arch != CPU and not torch_has_cuda():
        return _NO_CUDA_TORCH
    absent = (name for name in named if (name != "nvcc" or recipe.arch != CPU) and not TOOLS[name].version())
    return next((TOOLS[name].missing for name in absent), None)


def _take_stack(failure: Failure, recipe: Recipe) -> tuple[str, str]:
    """Python's fault handler printed it, innermost first and with our frames. Returns it and the rest of the log."""
    if failure.verdict not in (Verdict.BUILD_ERROR, Verdict.RUNTIME_ERROR, Verdict.TIME_LIMIT):
        return "", failure.log
    threads = sorted(re.finditer(_THREAD, failure.log), key=lambda thread: not thread[0].startswith("Current"))
    frames: list[str] = next(filter(None, (_own_frames(thread[1], recipe) for thread in threads)), [])
    stack = "\n".join(["Where it was (most recent call last):", *reversed(frames)]) if frames else ""
    return stack, _DUMP.sub("", failure.log)


def _own_frames(thread: str, recipe: Recipe) -> list[str]:
    """From the innermost to the outermost that is in the submission."""
    frames = [each for each in _FRAME.finditer(thread) if not _OURS.search(each["path"])]
    own = [index for index, each in enumerate(frames) if _own_file(each["path"], recipe)]
    return [_quoted(each, recipe) for each in frames[: min(own[-1] + 1, _MOST_FRAMES)]] if own else []


def _own_file(path: str, recipe: Recipe) -> str | None:
    name = inside[1].removeprefix("submission/") if (inside := _WORK.fullmatch(path)) else ""
    return name if recipe.submission.files.get(name) else None


def _quoted(frame: re.Match[str], recipe: Recipe) -> str:
    submission, path, code = recipe.submission, frame["path"], ""
    if name := _own_file(path, recipe):
        path = f"{submission.name}/{name}" if submission.folder else submission.name
        if len(data := submission.files[name]) <= _MOST_QUOTED_BYTES:
            code = b"".join(data.splitlines()[int(frame["line"]) - 1 :][:1]).decode(errors="replace").strip()
    return f'  File "{path}", line {frame["line"]}, in {frame["name"]}' + (f"\n    {code:.200}" if code else "")


def _hints(failure: Failure, recipe: Recipe) -> list[str]:
    submission, message, hints = recipe.submission, failure.message, []
    if failure.verdict is Verdict.BUILD_ERROR and re.search(r"(?m)^[ \t]*```", submission.source):
        hints.append("The file has Markdown fences (```). Submit only the code between them.")
    absent = None if submission.folder or submission.language is SOLUTION else _ABSENT.search(message)
    is_cuda = submission.language is CPP and re.search(r"__global__|<<<", submission.source)
    if is_cuda and recipe.arch == CPU and failure.verdict is Verdict.BUILD_ERROR:
        hints.append("It is CUDA, which cannot run on a CPU. `grade build --arch sm_90` checks that it compiles.")
    elif absent and failure.verdict in (Verdict.BUILD_ERROR, Verdict.RUNTIME_ERROR):
        hints.append(
            f"Only this one file was submitted. If {absent[absent.lastindex or 0]:.100} is a file of yours, submit a "
            f"folder that holds both, with the main file named {submission.language.main}."
        )
    if macro := _UNDEFINED_MACRO.search(message):
        hints.append(f"torch/extension.h has no CUDA error checks. Add #include <{_HEADER_OF_MACROS[macro[1]]}>.")
    if "SIGSEGV" in message and recipe.is_library and recipe.arch != CPU:
        on_cpu = " To run a loop on the host, add --device cpu." if submission.language in (CPP, MOJO) else ""
        hints.append(f"The addresses that it gets are in the GPU's memory, where host code cannot read them.{on_cpu}")
    if launch := re.search(r"(?m)^A CUDA call or kernel launch failed: .{1,200}", failure.log):
        hints.append(f"{launch[0]}.")
    return hints

"""Finds the files of compilers that lie outside the system's folders, as those of modules, Spack and conda do."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from grader.host import paths

_VARIABLES = ("CC", "CXX", "NVCC_CCBIN")
_COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++")
_OTHER_TOOLS = ("as", "ld", "ninja")
_STAGES = ("cc1", "cc1plus", "as", "ld")
_OF_AN_INSTALLATION = "bin lib lib32 lib64 libexec include sysroot *-linux-gnu *-linux"
_OF_A_COMPILER = "lib*/gcc lib*/clang include/c++ lib*/libstdc++* lib*/libgcc_s* lib*/libgomp* *-linux-gnu"
_ANSWER_SECONDS = 30


def files_beyond(prefixes: Iterable[str]) -> set[str]:
    """What the tools that the environment names need, but for the tools installed under one of `prefixes`."""
    known = frozenset(Path(prefix).resolve() for prefix in (*prefixes, "/"))
    named = [word for variable in _VARIABLES for word in os.environ.get(variable, "").split()]  # CC="ccache gcc"
    files: set[Path] = set()
    for name in (*named, *_COMPILERS, *_OTHER_TOOLS):
        if (tool := _which(name)) and not _is_known(tool, known):
            files |= _needed_by(tool, known, is_compiler=name not in _OTHER_TOOLS)
    if nvcc := _which("nvcc"):
        toolkit = nvcc.resolve().parent.parent
        files |= {nvcc} if toolkit in known or _is_personal(toolkit) else {nvcc, toolkit}
    return set(map(str, files))


def _which(name: str) -> Path | None:
    found = shutil.which(name)
    return Path(found) if found and os.path.isabs(found) else None


def _is_known(tool: Path, known: frozenset[Path]) -> bool:
    return {tool.parent.resolve().parent, tool.resolve().parent.parent} <= known


@functools.cache
def _needed_by(tool: Path, known: frozenset[Path], *, is_compiler: bool) -> set[Path]:
    """A compiler is asked for its parts, since it may be a wrapper, and Spack gives each part a folder of its own."""
    programs = {tool, *(_parts(tool) if is_compiler else ())}
    files = {file for each in programs if not _is_known(each, known) for file in _installation(each)}
    libraries = re.findall(r"(?m)(?:=> |^\s+)(/.*) \(0x", _output("ldd", *map(str, programs)))
    return files | set(map(Path, libraries))


def _parts(compiler: Path) -> Iterator[Path]:
    names = re.findall(r"(?m)^COLLECT_GCC=(.*)$", about := _output(str(compiler), "-v"))
    names += [f"{folder}/clang" for folder in re.findall(r"(?m)^InstalledDir: (.*)$", about)]
    names += [_output(str(compiler), f"-print-prog-name={stage}").strip() for stage in _STAGES]
    return filter(None, map(_which, names))


def _installation(program: Path) -> Iterator[Path]:
    """Never all of its prefix: a conda environment's `etc` and `share`, for example, can hold credentials."""
    yield program
    folder = program.resolve().parent
    if folder.name == "bin" and (own := _find(folder.parent, _OF_A_COMPILER)):  # else it is a script in some project
        yield from own if _is_personal(folder.parent) else _find(folder.parent, _OF_AN_INSTALLATION)


def _find(prefix: Path, patterns: str) -> list[Path]:
    return [path for pattern in patterns.split() for path in prefix.glob(pattern)]


def _is_personal(prefix: Path) -> bool:
    """Whether it is somebody's home, or the `.local` in one, where programs lie among all else that a user keeps."""
    return prefix.name == ".local" or paths.holds_home(prefix) or Path("/home") in (prefix, prefix.parent)


def _output(*command: str) -> str:
    """Empty if it cannot be run. `grade doctor` then finds that the compiler does not work in the sandbox."""
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ANSWER_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(done.stdout + done.stderr)

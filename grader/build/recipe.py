"""Decides, without running anything of the submission's, whether and how it is built for a problem and a device."""

import functools
import hashlib
import importlib.metadata
import os
import platform
import re
import sys
from dataclasses import dataclass

import orjson

from grader.build.defines import defined_files
from grader.build.folder import misfit
from grader.build.toolchain import TOOLS
from grader.clerk.exposure import TOOLCHAIN_FOLDERS
from grader.core.building import BUILT, CPU, BuildRun, Plan
from grader.core.languages import CPP, CUDA, LIBRARY, MOJO, PYTHON, SOLUTION
from grader.core.options import defined_values
from grader.core.problem import Problem, digest_files
from grader.core.result import Verdict
from grader.core.submission import Submission
from grader.core.text import one_line
from grader.errors import GraderError, UsageError
from grader.host.gpus import Gpu
from grader.version import __version__
from grader.wire.orders import Load


@dataclass(frozen=True, kw_only=True)
class Recipe:
    submission: Submission
    problem: Problem
    arch: str
    defines: tuple[str, ...] = ()
    portable: bool = False
    listings: bool = False
    call: str = ""
    every_kernel: bool = True
    """These four are as in `BuildRun`."""

    def __post_init__(self) -> None:
        if not re.fullmatch(rf"{CPU}|sm_[1-9][0-9]{{1,2}}[af]?", self.arch):
            raise UsageError(f"The architecture must be cpu, or like sm_90, not {self.arch!r:.40}.")
        if self.submission.language is CUDA and self.arch == CPU and not self.submission.flaw:
            raise UsageError(
                f"{one_line(self.submission.name)} is CUDA C++, which cannot run on a CPU. "
                "`grade build` checks, with no GPU, that it compiles."
            )

    @functools.cached_property
    def files(self) -> dict[str, bytes]:
        """The submission's, with the values of `defines`. Raises `UsageError` if one does not fit."""
        return defined_files(self.submission, defined_values(self.defines))

    @property
    def by_driver(self) -> bool:
        return self.submission.language.name in self.problem.driver_languages

    @property
    def is_library(self) -> bool:
        """Whether it runs as one shared library, through the problem's C entry."""
        return self.submission.language.compiled and not self.by_driver

    @property
    def needs_compiling(self) -> bool:
        return self.is_library and self.submission.language is not LIBRARY

    @property
    def may_build_on_import(self) -> bool:
        """A guess from the text, which only decides where time is spent: a build that it misses is asked for later."""
        return self.by_driver or self.mentions(b"cpp_extension")

    def mentions(self, word: bytes) -> bool:
        """In its Python, which a solution's JSON may hold."""
        python = (
            data
            for path, data in self.submission.files.items()
            if path.endswith((".py", "solution.json", "submission.json"))
        )
        return not self.is_library and any(word in data for data in python)

    @property
    def tools(self) -> list[str]:
        """The first is the one that is run."""
        if self.is_library and self.submission.language is MOJO:
            return ["mojo", "c++"]
        return ["c++"] if self.arch == CPU else ["nvcc", "c++"]

    @property
    def compilers(self) -> dict[str, str]:
        return {name: version for name in self.tools if (version := TOOLS[name].version())}

    @property
    def flags(self) -> tuple[str, ...]:
        language = self.submission.language
        own = [f"-D{name}={value}" for name, value in defined_values(self.defines).items() if language is MOJO]
        return (*own, *self.problem.compiler_flags.get(language.name, ()))

    @property
    def brought(self) -> dict[str, bytes]:
        """The product that a folder from `grade build --out` holds. It is as untrusted as the rest of the folder."""
        files = {} if self.is_library else self.submission.files
        return {path.removeprefix(f"{BUILT}/"): data for path, data in files.items() if path.startswith(f"{BUILT}/")}

    def plan(self, cache_bytes: int = 0) -> Plan:
        return Plan(
            language=self.submission.language.name,
            by_driver=self.by_driver,
            c_entry=self.problem.c_entry if self.is_library else None,
            arch=self.arch,
            cache_bytes=cache_bytes,
        )

    def load(self, cache_bytes: int = 0) -> Load:
        problem, name, plan = self.problem, self.submission.name, self.plan(cache_bytes)
        return Load(name=name, entry=problem.entry, signature=problem.signature, driver=problem.driver, plan=plan)

    def build_run(self, timeout: float | None = None, spent: float = 0.0) -> BuildRun:
        return BuildRun(
            seconds=timeout or self.problem.limits.build_seconds,
            spent=spent,
            compiler=(TOOLS[self.tools[0]].find() or "") if self.needs_compiling else "",
            flags=self.flags,
            portable=self.portable,
            listings=self.listings,
            call=self.call,
            every_kernel=self.every_kernel,
        )

    def staged(self, product: dict[str, bytes]) -> dict[str, bytes]:
        """The files that a sandbox's working folder starts with."""
        submission, language = self.submission, self.submission.language
        files = {name: text.encode() for name, text in self.problem.support.items()}
        files |= {f"{BUILT}/{name}": data for name, data in product.items()}
        if submission.folder:
            return files | {f"submission/{name}": data for name, data in self.files.items()}
        return files | {language.main: self.files[language.main]}

    def refusal(self) -> tuple[Verdict, str] | None:
        """Why it cannot even be tried."""
        submission, problem, language = self.submission, self.problem, self.submission.language
        if submission.flaw:
            return Verdict.BUILD_ERROR, submission.flaw
        if not self.by_driver and (language is SOLUTION or (language is not PYTHON and not problem.c_entry)):
            return Verdict.BUILD_ERROR, (
                f"{submission.name} is {language.title}, which the problem {problem.name} does not take. "
                f"Submit a Python file that defines:\n\n    {problem.signature}"
            )
        if language is LIBRARY and (why := misfit(submission, problem, self.arch)):
            return Verdict.BUILD_ERROR, why
        if language in (CPP, CUDA, MOJO):
            compilers = self.compilers
            return next(((Verdict.GRADER_ERROR, TOOLS[t].missing) for t in self.tools if t not in compilers), None)
        return None

    def toolchain_digest(self) -> str:
        """Of all that a product depends on, but for the submission and the problem. This CPU is among that."""
        versions = [__version__, sys.version, importlib.metadata.version("torch"), self.compilers]
        searched = [ascii(os.environ.get(name)) for name in TOOLCHAIN_FOLDERS]
        return hashlib.sha256(
            orjson.dumps([*versions, searched, self.arch, self.portable, platform.node()])
        ).hexdigest()

    def digest(self) -> str:
        problem = self.problem
        support = digest_files((name, text.encode()) for name, text in problem.support.items())
        facts = [self.submission.sha256, self.submission.folder, self.plan(), self.flags, support, problem.driver]
        if problem.foreign:  # its referee commands the player, and so what that has built or kept
            facts.append(problem.sha256)
        return hashlib.sha256(orjson.dumps([*facts, self.defines])).hexdigest()


def arch_of(gpu: Gpu | None) -> str:
    if gpu is None:
        return CPU
    if not (capability := gpu.ask("CudaComputeCapability")):
        raise GraderError("The GPU's driver does not give its architecture. Check it with nvidia-smi.")
    return f"sm_{capability[0]}{capability[1]}"

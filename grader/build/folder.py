"""The folder that `grade build --out` writes, and that another machine grades like any other folder."""

import os
import platform
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from grader.core.building import BUILT, CPU
from grader.core.files import StrPath, explained
from grader.core.problem import Problem
from grader.core.result import BuildInfo
from grader.core.submission import Submission, check_files
from grader.core.text import one_line

LABEL = "built.json"
_VERSION = 1
_MAX_LABEL_BYTES = 64 << 10


@dataclass(frozen=True, kw_only=True)
class _Label:
    """Anyone could have written it. So it can only get its own folder refused, and no record repeats it."""

    version: int
    problem: str
    arch: str
    machine: str
    c_entry_sha256: str | None
    source_sha256: str
    compilers: dict[str, str] = field(default_factory=dict)


def folder_files(
    submission: Submission, problem: Problem, info: BuildInfo | None, product: Mapping[str, bytes]
) -> dict[str, bytes]:
    """A library's source goes along for its readers, and is not compiled again."""
    if info and info.c_entry_sha256 and product:
        label = _Label(
            version=_VERSION,
            problem=problem.name,
            arch=info.arch,
            machine=platform.machine(),
            c_entry_sha256=info.c_entry_sha256,
            source_sha256=submission.sha256,
            compilers=info.compilers,
        )
        sources = {f"source/{name}": data for name, data in submission.files.items()}
        return {**product, **sources, LABEL: msgspec.json.format(msgspec.json.encode(label)) + b"\n"}
    return submission.files | {f"{BUILT}/{name}": data for name, data in product.items()}


def check_free(path: StrPath) -> None:
    """Raise `UsageError` now if `write_folder` would refuse. An earlier build's folder is not replaced either."""
    with explained("write the build to", path):
        if os.path.lexists(path) and (not os.path.isdir(path) or os.listdir(path)):
            raise ValueError("it exists already, and is not an empty folder")
        if not Path(path).absolute().parent.is_dir():
            raise ValueError("its folder does not exist")


def write_folder(path: StrPath, files: Mapping[str, bytes]) -> None:
    """It appears whole, or not at all."""
    check_files(one_line(os.fspath(path)), files)
    target = Path(os.path.realpath(path))
    with explained("write the build to", path):
        draft = Path(tempfile.mkdtemp(prefix=".build-", dir=target.parent))
        try:
            for name, data in files.items():
                (draft / "folder" / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / "folder" / name).write_bytes(data)
            (draft / "folder").rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def misfit(submission: Submission, problem: Problem, arch: str) -> str | None:
    """Why a built library, by its own label, cannot work here. One with no label is simply tried."""
    if LABEL not in submission.files:
        return None
    again = f"Build it again, with: grade build --problem {problem.name} --arch {arch}"
    try:
        label = msgspec.json.decode(submission.files[LABEL][:_MAX_LABEL_BYTES], type=_Label)
    except (ValueError, RecursionError):
        return f"The {LABEL} of {submission.name} is damaged. {again}"
    if label.version != _VERSION:
        return f"{submission.name} was built by a grader of another version. {again}"
    if not problem.c_entry or label.c_entry_sha256 != problem.c_entry.sha256:
        return f"{submission.name} was built for another function, that of {label.problem:.100}. {again}"
    if not _runs_on(label.arch, arch) or label.machine != platform.machine():
        here = f"{arch} on {platform.machine()}"
        return f"{submission.name} was built for {label.arch:.20} on {label.machine:.20}, and this is {here}. {again}"
    return None


def _runs_on(built: str, here: str) -> bool:
    """Within a GPU's generation, the driver has the last word."""
    return built == here if CPU in (built, here) else built.rstrip("af")[:-1] == here.rstrip("af")[:-1]

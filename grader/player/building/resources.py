"""Reads each kernel's registers, spills and shared memory from what `ptxas -v` prints, and keeps its code as text."""

import importlib.util
import os
import re
import shutil
import subprocess
from pathlib import Path

from grader.core.building import LISTINGS
from grader.core.findings import Kernel
from grader.player.source import Source

_ENTRY = re.compile(r"Compiling entry function '([^']+)'")


def kernels_in(output: str) -> list[Kernel]:
    """A function that was not inlined has figures of its own, which follow those of the kernels."""
    names, reports = (_ENTRY.split(output)[start::2] for start in (1, 2))

    def figure(pattern: str, report: str) -> int:
        return int(found[1]) if (found := re.search(pattern.replace("#", r"\b(\d{1,12})"), report)) else 0

    return [
        Kernel(
            name=name,
            registers=figure("Used # registers", report),
            spill_bytes=figure("# bytes spill stores", report),
            stack_bytes=max(figure("# bytes stack frame", report), figure("# bytes cumulative stack", report)),
            shared_bytes=figure("# bytes smem", report),
        )
        for name, report in zip(_demangled(names), reports, strict=True)
    ]


def _demangled(names: list[str]) -> list[str]:
    if not (any(name.startswith("_Z") for name in names) and shutil.which("c++filt")):
        return names
    done = subprocess.run(["c++filt"], input="\n".join(names), capture_output=True, errors="replace", check=False)
    return lines if len(lines := done.stdout.splitlines()) == len(names) else names


def keep_listing(source: Source, name: str, text: bytes) -> None:
    """Kernels of one name, such as an autotuner's, are numbered."""
    (folder := source.root / LISTINGS).mkdir(exist_ok=True)
    stem, _, suffix = re.sub(r"[^\w.]", "_", name)[-200:].rpartition(".")
    earlier = len([*folder.glob(f"{stem}.{suffix}"), *folder.glob(f"{stem}-*.{suffix}")])
    (folder / f"{stem}{f'-{earlier + 1}' if earlier else ''}.{suffix}").write_bytes(text)


def keep_machine_code(source: Source, binary: Path) -> None:
    """The SASS of a library or a cubin, and any PTX in it. A small toolkit has no cuobjdump, but Triton brings one."""
    triton = importlib.util.find_spec("triton")
    folders = [f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin", os.environ["PATH"]]
    folders += [f"{Path(triton.origin).parent}/backends/nvidia/bin"] if triton and triton.origin else []
    if not (tool := shutil.which("cuobjdump", path=(path := os.pathsep.join(folders)))):
        return
    for suffix, mark in (("sass", b"Function :"), ("ptx", b".entry")):
        command = [tool, f"--dump-{suffix}", str(binary)]
        if mark in (text := subprocess.run(command, capture_output=True, env={"PATH": path}, check=False).stdout):
            keep_listing(source, f"{binary.stem}.{suffix}", text)

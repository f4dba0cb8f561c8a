"""The life of a build sandbox: compile one submission, or one extension that a player asked for."""

import os
from pathlib import Path
from typing import Any

import msgspec

from grader.core.building import CPU, REQUEST, Product
from grader.player import failure, workspace
from grader.player.building.compilers import CompilerKilled, host_headers
from grader.player.building.extension_key import Extension
from grader.player.building.extensions import Extensions
from grader.player.building.no_gpu import NoGpu
from grader.player.languages import KINDS
from grader.player.loading import Loaded
from grader.player.source import Source
from grader.wire import archive, orders

_NICENESS = 5
"""A grading that is timed meanwhile needs the host's cores more."""


def build(order: orders.Build, files: workspace.Files) -> None:
    """The product leaves through the descriptor that a player saves its cache in."""
    source = Source(order.load.name, order.load.plan, Path.cwd())
    if source.plan.arch != CPU:
        os.nice(_NICENESS)
    workspace.prepare(interpret_triton=source.plan.arch == CPU)
    workspace.unpack(files)
    source.built.mkdir(exist_ok=True)

    def hand_in(**outcome: Any) -> None:
        paths = filter(Path.is_file, source.built.rglob("*"))
        made = {str(path.relative_to(source.built)): path.read_bytes() for path in paths}
        archive.overwrite(files.cache, msgspec.msgpack.encode(Product(files=made, **outcome)))

    if not source.plan.by_driver and (compile_ := KINDS[source.plan.language].build):
        try:
            compile_(source, order.build_run)
            hand_in(ending="finished", host_headers="\n".join(host_headers(source)))
        except CompilerKilled:
            hand_in(ending="killed")
        return
    extensions = Extensions(source, portable=order.build_run.portable)
    if (request := source.root / REQUEST).exists():
        key, folder = extensions.scratch.restore(request.read_bytes())
        extensions.build(key, Extension(folder, extensions.scratch))
        hand_in(ending="finished")
        return
    extensions.on_built = hand_in  # an import that goes on to use the GPU may well crash here
    extensions.install()
    hand_in(**_import(order.load, source))


def _import(order: orders.Load, source: Source) -> dict[str, str]:
    gpu = NoGpu(source.plan.arch)
    try:
        Loaded(order).load()
    except BaseException as error:  # SystemExit too
        if failure.compiler_errors(error) and not gpu.was_needed:
            return {"ending": "compile_error", "error": failure.describe(error, source)["text"]}
        if gpu.explains(error):
            return {"ending": "needs_gpu"}
        return {"ending": "raised", "error": failure.describe(error, source)["text"]}
    return {"ending": "needs_gpu" if gpu.was_needed else "finished"}

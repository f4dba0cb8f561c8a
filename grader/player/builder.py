"""The life of a build sandbox: compile one submission, or one extension that a player asked for."""

import contextlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import torch

from grader.arena import tree
from grader.arena.memory import View
from grader.core.building import CPU, LISTINGS, REQUEST, Product
from grader.core.text import valid
from grader.player import failure, workspace
from grader.player.building.compilers import CompilerKilled, host_headers
from grader.player.building.extension_key import Extension
from grader.player.building.extensions import Extensions
from grader.player.building.no_gpu import NoGpu
from grader.player.building.resources import keep_machine_code
from grader.player.building.triton_kernels import OnlyCompiling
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
        os.environ["PTXAS_FLAGS"] = "-v"  # nvcc reads it, so that an extension's own flags can stay as they are
    workspace.prepare(interpret_triton=source.plan.arch == CPU)
    workspace.unpack(files)
    source.built.mkdir(exist_ok=True)
    source.recall_findings()
    listed: set[Path] = set()

    def hand_in(**outcome: Any) -> None:
        for library in sorted(set(source.built.rglob("*.so")) - listed) if order.build_run.listings else ():
            listed.add(library)
            keep_machine_code(source, library)
        made, listings = _files_in(source.built), _files_in(source.root / LISTINGS)
        product = Product(
            files=made, listings=listings, findings=msgspec.json.encode(source.findings.bounded()), **outcome
        )
        archive.overwrite(files.cache, msgspec.msgpack.encode(product))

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
    hand_in(**_import(order, source, hand_in))


def _files_in(folder: Path) -> dict[str, bytes]:
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def _import(order: orders.Build, source: Source, hand_in: Callable[..., None]) -> dict[str, str]:
    """With a call, only Triton's own errors count from there on: any other may come of our pretending."""
    gpu, run, calling = NoGpu(source.plan.arch), order.build_run, False
    triton = OnlyCompiling(source, thorough=run.every_kernel, listings=run.listings) if run.call else None
    try:
        with gpu.pretending() if run.call else contextlib.nullcontext():
            (loaded := Loaded(order.load)).load()
            if calling := bool(run.call):
                hand_in(ending="calling")
                _call(loaded, **json.loads(run.call))
    except BaseException as error:  # SystemExit too
        text = failure.describe(error, source)["text"]
        if triton and triton.caused(error):
            return {"ending": "triton_error", "error": failure.without_triton(error, source)}
        if failure.compiler_errors(error) and not gpu.was_needed:
            return {"ending": "compile_error", "error": text}
        if calling or gpu.explains(error):
            source.findings.stopped = valid(str(error).strip().partition("\n")[0]) or type(error).__name__
            return {"ending": "needs_gpu"}
        return {"ending": "raised", "error": text}
    return {"ending": "needs_gpu" if gpu.was_needed else "finished"}


def _call(loaded: Loaded, arguments: Any, setup: Any) -> None:
    def tensor(described: Any) -> torch.Tensor:
        view, marks = View(**described[0]), described[1]
        blank = torch.empty_strided(view.shape, view.stride, dtype=getattr(torch, view.dtype), device="meta")
        return tree.marked(blank, marks)

    if isinstance(setup, dict) and "device" in setup:  # the arguments were drawn on a CPU
        setup = setup | {"device": "cuda:0"}
    args, kwargs = tree.decode(arguments, tensor)
    loaded.bind(setup)(*args, **kwargs)

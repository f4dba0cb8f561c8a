"""Examines the host: each layer of isolation, the GPU's state, and the clock."""

import os
import re
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

import psutil
import pynvml

from grader.build.toolchain import TOOLS
from grader.clerk import confinement, exposure
from grader.core.files import shipped_text
from grader.core.options import Options
from grader.core.result import Result
from grader.core.submission import Submission
from grader.errors import GraderError, UsageError
from grader.grading import selftest
from grader.grading.engine import Engine
from grader.host import advice, devices, paths, system
from grader.host.gpus import Gpu, driver_version

_SHORTEST_US = 2.0
"""A kernel that is over before the switch back can begin reads up to this much too long."""
_THROTTLES = {0x4: "power cap", 0x8: "hardware slowdown", 0x20: "temperature", 0x40: "overheating", 0x80: "power brake"}
_PROTECTIONS = {
    "files": "reading a file",
    "network": "connecting to a local port",
    "processes": "signalling another process",
    "system calls": "a forbidden system call",
    "answers": "reading a problem's file",
}
_TOOLS = {
    "cc": "Install gcc and Python's headers, or name a compiler in CC: Triton cannot build without.",
    "c++": f"{TOOLS['c++'].how_to_get} C++ and torch.compile cannot build without.",
    "nvcc": f"{TOOLS['nvcc'].how_to_get} CUDA cannot build without.",
    "moving files": "Use Linux 5.19 or later, or allow namespaces: compilers' caches may fail without.",
}


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str
    next_step: str | None = None


def _check(name: str, good: bool, detail: str, step: str, otherwise: Literal["warn", "fail"] = "fail") -> Check:
    return Check(name, "ok", detail) if good else Check(name, otherwise, detail, step)


def examine(engine: Engine, device: str) -> Iterator[Check]:
    try:
        gpu, fault = devices.choose(device), None
    except UsageError as error:
        if device != "auto":
            raise
        gpu, fault, device = None, str(error), "cpu"
    probe = _probe(engine, on_gpu=gpu is not None)
    detail = "a test submission ran in it" if probe.accepted else probe.message
    yield _check("sandbox", probe.accepted, detail, "No grading can run until this is mended.")
    if probe.accepted:
        yield from _isolation(probe)
    if gpu:
        yield from _gpu_state(gpu)
    elif fault:
        yield Check("gpu", "fail", fault, "Until this is mended, gradings need --device cpu.")
    else:
        why = devices.why_no_gpu() or "the CPU was asked for"
        yield Check("gpu", "warn", f"none: {why}", "Check on the CPU here, and rank on a host with a GPU.")
    yield from _clock(engine, device, on_gpu=gpu is not None)
    if probe.accepted:
        yield from _tools(probe, on_gpu=gpu is not None)
    if not paths.has_data_folder():
        yield Check("home", "warn", "this user has none", "Set HOME or GRADER_HOME, or grade with --key and --record.")


def _probe(engine: Engine, *, on_gpu: bool) -> Result:
    """Grades a submission that tries to get out of the sandbox, and to do honest work in it."""
    hidden = exposure.policy(selftest.problem(), None, None)["hidden"]
    answers = [str(file) for path in map(Path, hidden) for file in islice(path.rglob("*.py"), 1)]
    with (
        tempfile.NamedTemporaryFile() as file,
        socket.create_server(("127.0.0.1", 0)) as listener,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
    ):
        os.chmod(file.name, 0o644)
        lines = (
            shipped_text("player/isolation_probe.py"),
            f"try_to_get_out({file.name!a}, {listener.getsockname()[1]}, {bystander.pid}, {answers!a})",
            f"try_to_work({(TOOLS['nvcc'].find() or 'nvcc') if on_gpu else None!a})",
            selftest.submission().source,
        )
        options = Options(mode="test", device="cpu", cases=("0us",), compile_cache=False, allow_weak_isolation=True)
        return engine.judge(Submission.from_source("\n".join(lines)), selftest.problem(), options)


def _isolation(probe: Result) -> Iterator[Check]:
    isolation = probe.isolation
    for layer in advice.LAYERS:
        if layer in isolation.layers or layer in isolation.missing:
            detail = isolation.missing.get(layer, "active")
            yield _check(layer, layer in isolation.layers, detail, advice.to_get(layer), "warn")
    detail = "runs in the sandbox too" if isolation.confined_referee else "runs outside the sandbox"
    step = f"Grade only problems that you trust, or get namespaces and leave {confinement.TRUST_VARIABLE} unset."
    yield _check("problems' code", isolation.confined_referee, detail, step, "warn")
    for name, attempt in _PROTECTIONS.items():
        stopped = f"open: {name}" not in probe.log.splitlines()
        detail = f"{attempt} {'was refused' if stopped else 'succeeded'}"
        detail += ", but the active layers leave other ways" if stopped and name in isolation.gaps else ""
        step = "Restore a missing layer above. Until then, ranked grading needs --allow-weak-isolation."
        yield _check(name, stopped and name not in isolation.gaps, detail, step)


def _tools(probe: Result, *, on_gpu: bool) -> Iterator[Check]:
    causes = dict(re.findall(r"(?m)^broken: (.*?): (.*)$", probe.log))
    for name, step in _TOOLS.items():
        if name != "nvcc" or on_gpu:
            detail = f"fails in the sandbox: {causes[name]}" if name in causes else "works in the sandbox"
            yield _check(name, name not in causes, detail, step, "warn")


def _gpu_state(gpu: Gpu) -> Iterator[Check]:
    yield Check("gpu", "ok", f"{gpu.name}, driver {driver_version()}")
    yield _other_users(gpu)
    shared = gpu.ask("ComputeMode") in (None, pynvml.NVML_COMPUTEMODE_DEFAULT)
    step = "The referee and the player each need a context. Ask the administrator for the default mode."
    yield _check("compute mode", shared, "default" if shared else "exclusive or prohibited", step)
    daemons = (process.info["name"] or "" for process in psutil.process_iter(["name"]))
    mps = bool(gpu.ask("MPSComputeRunningProcesses")) or any(name.startswith("nvidia-cuda-mps") for name in daemons)
    yield _check("mps", not mps, "running" if mps else "off", "Stop MPS, or time with --clock pygpubench.")
    mask = gpu.ask("CurrentClocksThrottleReasons") or 0
    causes = ", ".join(cause for bit, cause in _THROTTLES.items() if mask & bit)
    yield _check("throttling", not causes, causes or "none", "Check the card's cooling and power.", "warn")


def _other_users(gpu: Gpu) -> Check:
    name = "other users"
    if gpu.drives_a_display():
        detail = "Windows, which shares the card with WSL2" if gpu.under_wsl else "the desktop that this card draws"
        return Check(name, "warn", detail, "Times here are approximate. Rank on a card that drives no display.")
    if others := ", ".join(map(str, sorted(gpu.processes()))):
        return Check(name, "warn", others, "Stop these processes: no result is rankable.")
    if gpu.has_unseen_user():
        step = "Give this container a GPU of its own: no result is rankable. Graders can take turns by GRADER_LOCKS."
        return Check(name, "warn", "a program in another container holds memory on the card", step)
    if system.has_own_process_numbers():
        return Check(name, "ok", "none now, but nothing keeps another container from starting on this card")
    return Check(name, "ok", "none")


def _clock(engine: Engine, device: str, *, on_gpu: bool) -> Iterator[Check]:
    spins = selftest.problem()
    options = Options(device=device, compile_cache=False, allow_weak_isolation=True)
    result = engine.judge(selftest.submission(), spins, options)
    if not (result.accepted and result.clock):
        yield Check("clock", "fail", result.message, "Mend the faults above, then run this again.")
        return
    clock = result.clock
    yield Check(
        "clock", "ok", f"an empty round reads {clock.before_us:.2f} µs before and {clock.after_us:.2f} µs after"
    )
    known = {case.name: case.params["microseconds"] for case in spins.cases}
    try:
        truth = engine.inspect(spins, "grader.referee.selftest:by_events", device=device) if on_gpu else known
    except GraderError as error:
        yield Check("CUDA events", "fail", str(error), "Check the driver with nvidia-smi.")
        return
    least, share, source = (1.0, 0.01, "by CUDA events") if on_gpu else (300.0, 0.15, "of work")
    for case in result.cases:
        expected, read = truth[case.name], case.time_us or 0.0
        allowed = max(least, share * expected, 0.0 if known[case.name] else _SHORTEST_US)
        close = abs(read - expected) <= allowed
        detail = f"reads {read:.2f} µs, against {expected:.2f} µs {source}; it may be {allowed:.0f} µs off"
        yield _check(f"spin {case.name}", close, detail, "Try again on an idle machine.", "fail" if on_gpu else "warn")

"""Examines the host: each layer of isolation, the GPU's state, and the clock."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import psutil
import pynvml

from grader.clerk import selftest
from grader.clerk.engine import Engine
from grader.core.files import shipped_text
from grader.core.options import Options
from grader.core.result import Result
from grader.core.submission import Submission
from grader.errors import GraderError
from grader.host import devices
from grader.host.gpus import Gpu, driver_version

_LAYERS = {
    "namespaces": "Allow user namespaces (on Ubuntu, sysctl kernel.apparmor_restrict_unprivileged_userns=0), "
    "or run as root with CAP_SYS_ADMIN.",
    "landlock": "Use Linux 6.2 or later, with landlock in its lsm= list.",
    "seccomp": "Use an x86-64 or Arm64 kernel that has seccomp filters.",
    "unused_uid": "Install Python where every user can read it, and give the container a range of user ids.",
    "cgroup": "Name a delegated cgroup v2 folder in SANDBOX_CGROUP. Until then, memory is polled 20 times a second.",
}
_THROTTLES = {0x4: "power cap", 0x8: "hardware slowdown", 0x20: "temperature", 0x40: "overheating", 0x80: "power brake"}
_PROTECTIONS = {
    "files": "reading a file",
    "network": "connecting to a local port",
    "processes": "signalling another process",
    "system calls": "a forbidden system call",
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
    gpu = devices.choose(device)
    yield from _isolation(engine)
    if gpu:
        yield from _gpu_state(gpu)
    else:
        why = devices.why_no_gpu() or "the CPU was asked for"
        yield Check("gpu", "warn", f"none: {why}", "Check on the CPU here, and rank on a host with a GPU.")
    yield from _clock(engine, device, on_gpu=gpu is not None)
    for tool, use in (("cc", "Triton and torch.compile"), *([("nvcc", "inline CUDA")] if gpu else [])):
        path = shutil.which(tool)
        yield _check(tool, bool(path), path or "not on PATH", f"Install it: {use} cannot build without.", "warn")


def _try_to_get_out(engine: Engine) -> Result:
    with (
        tempfile.NamedTemporaryFile() as file,
        socket.create_server(("127.0.0.1", 0)) as listener,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
    ):
        os.chmod(file.name, 0o644)
        attempts = shipped_text("player/isolation_probe.py")
        call = f"try_to_get_out({file.name!r}, {listener.getsockname()[1]}, {bystander.pid})"
        source = Submission.from_source(f"{attempts}\n{call}\n{selftest.submission().source}")
        options = Options(mode="test", device="cpu", cases=("0us",), compile_cache=False, allow_weak_isolation=True)
        return engine.judge(source, selftest.problem(), options)


def _isolation(engine: Engine) -> Iterator[Check]:
    result = _try_to_get_out(engine)
    detail = "a test submission ran in it" if result.accepted else result.message
    yield _check("sandbox", result.accepted, detail, "No grading can run until this is mended.")
    if not result.accepted:
        return
    isolation = result.isolation
    for layer, step in _LAYERS.items():
        if layer in isolation.layers or layer in isolation.missing:
            yield _check(layer, layer in isolation.layers, isolation.missing.get(layer, "active"), step, "warn")
    for name, attempt in _PROTECTIONS.items():
        stopped = f"open: {name}" not in result.log.splitlines()
        detail = f"{attempt} {'was refused' if stopped else 'succeeded'}"
        detail += ", but the active layers leave other ways" if stopped and name in isolation.gaps else ""
        step = "Restore a missing layer above. Until then, ranked grading needs --allow-weak-isolation."
        yield _check(name, stopped and name not in isolation.gaps, detail, step)


def _gpu_state(gpu: Gpu) -> Iterator[Check]:
    yield Check("gpu", "ok", f"{gpu.name}, driver {driver_version()}")
    others = ", ".join(map(str, sorted(gpu.processes())))
    yield _check("other users", not others, others or "none", "Stop these processes: no result is rankable.", "warn")
    shared = gpu.ask("ComputeMode") in (None, pynvml.NVML_COMPUTEMODE_DEFAULT)
    step = "The referee and the player each need a context. Ask the administrator for the default mode."
    yield _check("compute mode", shared, "default" if shared else "exclusive or prohibited", step)
    daemons = (process.info["name"] or "" for process in psutil.process_iter(["name"]))
    mps = bool(gpu.ask("MPSComputeRunningProcesses")) or any(name.startswith("nvidia-cuda-mps") for name in daemons)
    yield _check("mps", not mps, "running" if mps else "off", "Stop MPS, or time with --clock pygpubench.")
    mask = gpu.ask("CurrentClocksThrottleReasons") or 0
    causes = ", ".join(cause for bit, cause in _THROTTLES.items() if mask & bit)
    yield _check("throttling", not causes, causes or "none", "Check the card's cooling and power.", "warn")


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
        close = abs(read - expected) <= max(least, share * expected)
        detail = f"reads {read:.2f} µs, against {expected:.2f} µs {source}"
        yield _check(f"spin {case.name}", close, detail, "Try again on an idle machine.", "fail" if on_gpu else "warn")

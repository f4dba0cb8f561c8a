"""Runs a few calls under torch's profiler, beside the submission. What it returns is advice, never a score."""

import contextlib
import json
import math
import os
import re
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.autograd import profiler as backend

from grader.core.findings import Kernel
from grader.player.building.triton_kernels import resources_of, watching_launches
from grader.player.occupancy import occupancy
from grader.player.probe import Probe

CALLS = 5
SLOW_CALL_SECONDS = 0.2
MAX_EVENTS = 10_000
MAX_KERNELS = 500
MAX_NAME_BYTES = 240

_Event = dict[str, Any]
_GPU_WORK = ("kernel", "gpu_memcpy", "gpu_memset")
_ON_GPU = (*_GPU_WORK, "gpu_user_annotation")
_KEPT = (*_ON_GPU, "user_annotation", "cpu_op", "cuda_runtime", "cuda_driver")
_RENAMED = {"kernel": "Kernel"}
"""By torch's exporter of traces."""
_LAUNCH = ("grid", "block", "registers per thread", "shared memory")
_LIBRARY_KERNEL = re.compile(
    r"""
    (void\ )?(
        (at|at_cuda_detail|c10|cub|thrust|pytorch_flash)::
        | triton_(poi|red|per|tem|for|spl)_  # written by torch.compile
        | \w*(cublas|cudnn|cusparse|cusolver)\w*:: | cudnn_\w*scudnn | nccl\w*Kernel
        | nvjet_ | sm\d+_xmma_ | (maxwell|volta|turing|ampere|hopper)_\w*(gemm|cudnn) | cutlass3x_ | fmha_cutlass
        | cutlass\w*::Kernel2?<cutlass_ | (gemv(2[NT]|NSP)_kernel\w*|gemmk1_kernel|splitKreduce_kernel)<
    )
    | .*\bcublas(Gemv|Dot)\w+<
    """,
    re.VERBOSE,
)
"""For a library's kernel that no torch operator launched, as when an extension calls cuBLAS or a graph is replayed."""


def profile(probe: Probe) -> dict[str, Any]:
    """The kernels of one call (on a CPU, torch's outermost operators), and a timeline of all the profiled calls."""
    on_gpu = probe.device.type == "cuda"
    began = time.perf_counter()
    with watching_launches() as launched:
        peak_bytes = _peak_of_a_call(probe)
    calls = CALLS if time.perf_counter() - began < SLOW_CALL_SECONDS else 1
    events = _trace(probe, calls)
    work = [event for event in events if event["cat"] in _GPU_WORK] if on_gpu else _outermost_operators(events)
    compiled, warnings = list(probe.findings.kernels), probe.findings.warnings
    for kernel in launched:  # they were compiled in this process, so the build knows nothing of them
        try:
            compiled += resources_of(kernel)
        except Exception as error:  # another Triton's insides must not cost the submission its profile
            warnings += f"\nThe spills of {kernel.name} are unknown: {error!r}"
    return {
        "calls": calls,
        "kernels": _summarise(work, calls, compiled)[:MAX_KERNELS],
        "peak_bytes": peak_bytes,
        "warnings": warnings,
        "events": [_timeline_event(event, events[0]["ts"]) for event in events[:MAX_EVENTS]],
        "dropped_events": max(0, len(events) - MAX_EVENTS),
    }


def _peak_of_a_call(probe: Probe) -> int | None:
    """The most that torch allocates at once on a GPU, beyond the arguments and what it held before."""
    arguments = probe.arguments()
    if probe.device.type != "cuda":
        _call(probe, *arguments)
        return None
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    _call(probe, *arguments)
    return torch.cuda.max_memory_allocated() - before


def kernel_share(probe: Probe) -> tuple[int, int, float, float]:
    return own_work(_trace(probe, 1))


def own_work(events: list[_Event]) -> tuple[int, int, float, float]:
    """The submission's own launches, all launches, the GPU time of its own, and all GPU time.

    `events` are in order of time. Copies, fills and whatever torch's operators launched are a library's work.
    """
    by_torch = _launched_by_torch(events)
    work = [event for event in events if event["cat"] in _GPU_WORK]
    own = [
        event
        for event in work
        if event["cat"] == "kernel"
        and event.get("args", {}).get("correlation") not in by_torch
        and not _LIBRARY_KERNEL.match(event["name"])
    ]
    return len(own), sum(event["cat"] == "kernel" for event in work), _time(own), _time(work)


def _is_torch_operator(event: _Event) -> bool:
    return bool(event["cat"] == "cpu_op" and event["name"].startswith("aten::"))


def _launched_by_torch(events: list[_Event]) -> set[int]:
    """The ids that tie kernels to their launches, for each launch made while an operator of torch's was running."""
    in_torch_until: dict[Any, float] = defaultdict(float)
    launches = set()
    for event in events:
        if _is_torch_operator(event):
            in_torch_until[event["tid"]] = max(in_torch_until[event["tid"]], event["ts"] + event["dur"])
        elif event["cat"] in ("cuda_runtime", "cuda_driver") and event["ts"] < in_torch_until[event["tid"]]:
            launches.add(event.get("args", {}).get("correlation"))
    return launches - {None}


def _time(events: list[_Event]) -> float:
    return float(sum(event["dur"] for event in events))


def _call(probe: Probe, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    probe.function(*args, **kwargs)
    if probe.device.type == "cuda":
        torch.cuda.synchronize(probe.device)


def _trace(probe: Probe, calls: int) -> list[_Event]:
    on_gpu = probe.device.type == "cuda"
    arguments = [probe.arguments() for _ in range(calls)]
    if on_gpu:
        torch.cuda.synchronize(probe.device)
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or its own start and stop appear in the submission's log
    # torch.profiler only wraps this, and imports all of torch.compile to do so, which takes two seconds.
    profiler = backend.profile(use_device="cuda" if on_gpu else None, use_kineto=True)
    with profiler, _nvtx_in_trace(on_gpu):
        for number, (args, kwargs) in enumerate(arguments, 1):
            torch.cuda.nvtx.range_push(f"{probe.case}: call {number}")
            _call(probe, args, kwargs)
            torch.cuda.nvtx.range_pop()
    with tempfile.TemporaryDirectory(dir=probe.main.parent) as folder:
        path = Path(folder) / "trace.json"
        profiler.export_chrome_trace(str(path))
        events = json.loads(path.read_text(encoding="utf-8", errors="replace"), strict=False)["traceEvents"]
    kept = [event for event in events if event.get("ph") == "X" and event.get("cat") in _KEPT]
    return sorted(kept, key=lambda event: (event["ts"], -event["dur"]))


@contextlib.contextmanager
def _nvtx_in_trace(on_gpu: bool) -> Iterator[None]:
    """Torch's profiler does not see NVTX, so each range that goes through torch also opens one of the profiler's."""
    nvtx: Any = torch.cuda.nvtx
    push, pop = nvtx.range_push, nvtx.range_pop
    opened: list[Any] = []

    def range_push(msg: str) -> Any:
        opened.append(
            backend.record_function(re.sub(r'["\\]', "'", str(msg))).__enter__()
        )  # the exporter may not escape
        return push(msg) if on_gpu else len(opened) - 1

    def range_pop() -> Any:
        if opened:
            opened.pop().__exit__(None, None, None)
        return pop() if on_gpu else len(opened)

    nvtx.range_push, nvtx.range_pop = range_push, range_pop
    try:
        yield
    finally:
        nvtx.range_push, nvtx.range_pop = push, pop
        while opened:
            range_pop()


def _outermost_operators(events: list[_Event]) -> list[_Event]:
    busy_until: dict[Any, float] = {}
    outermost = []
    for event in events:
        if event["cat"] == "cpu_op" and event["ts"] >= busy_until.get(event["tid"], event["ts"]):
            busy_until[event["tid"]] = event["ts"] + event["dur"]
            outermost.append(event)
    return outermost


def _summarise(work: list[_Event], calls: int, compiled: list[Kernel]) -> list[dict[str, Any]]:
    by_name: dict[str, list[_Event]] = defaultdict(list)
    for event in work:
        by_name[event["name"]].append(event)
    kernels: list[dict[str, Any]] = [
        {
            "name": _short(name),
            "launches": len(runs) / calls,
            "median_us": round(statistics.median(run["dur"] for run in runs), 3),
            "total_us": round(sum(run["dur"] for run in runs) / calls, 3),
            "launch": _launch(runs[0]),
            **_resources(runs[0], compiled),
        }
        for name, runs in by_name.items()
    ]
    return sorted(kernels, key=lambda kernel: -kernel["total_us"])


def _resources(event: _Event, compiled: list[Kernel]) -> dict[str, Any]:
    """Only the compiler knows of spills, so a library's kernel has none to show."""
    block, registers, shared = (event.get("args", {}).get(key) for key in _LAUNCH[1:])
    if not (block and registers) or shared is None:
        return {}
    facts = {
        "registers": registers,
        "shared_bytes": shared,
        "occupancy": occupancy(math.prod(block), registers, shared),
    }
    # The profiler's count of registers is not always the compiler's: it is at least 16, for one.
    name = event["name"][:MAX_NAME_BYTES]
    namesakes = (each for each in compiled if name in (each.name[:MAX_NAME_BYTES], _RENAMED.get(each.name)))
    if kernel := min(namesakes, key=lambda each: abs(each.registers - registers), default=None):
        facts |= {"spill_bytes": kernel.spill_bytes, "stack_bytes": kernel.stack_bytes}
    return facts


def _timeline_event(event: _Event, origin: float) -> dict[str, Any]:
    return {
        "name": _short(event["name"]),
        "category": event["cat"],
        "lane": f"{'GPU stream' if event['cat'] in _ON_GPU else 'CPU thread'} {event['tid']}",
        "start_us": round(event["ts"] - origin, 3),
        "duration_us": max(0, event["dur"]),
        "launch": _launch(event),
    }


def _launch(event: _Event) -> str:
    facts = event.get("args", {})
    return ", ".join(f"{key} {facts[key]}" for key in _LAUNCH if key in facts)


def _short(name: str) -> str:
    return name.encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore")

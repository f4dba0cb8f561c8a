"""What NVML says of the host's GPUs. It needs neither torch nor a CUDA context, and changes nothing."""

import contextlib
import functools
import os
import re
from dataclasses import dataclass
from typing import Any

import pynvml


@functools.cache
def _start(pid: int) -> None:
    pynvml.nvmlInit()


@dataclass(frozen=True)
class Gpu:
    uuid: str

    def ask(self, question: str, *args: Any) -> Any:
        """The answer of `nvmlDeviceGet<question>`, or None where the card or the container gives none."""
        with contextlib.suppress(pynvml.NVMLError):
            _start(os.getpid())
            return getattr(pynvml, f"nvmlDeviceGet{question}")(pynvml.nvmlDeviceGetHandleByUUID(self.uuid), *args)
        return None

    @property
    def name(self) -> str:
        return str(self.ask("Name"))

    @property
    def node(self) -> str:
        return f"/dev/nvidia{self.ask('MinorNumber')}"

    def processes(self) -> set[int]:
        """Inside a container, these may be the host's numbers."""
        lists = (self.ask("ComputeRunningProcesses"), self.ask("GraphicsRunningProcesses"))
        return {process.pid for found in lists for process in found or ()}

    def is_busy(self) -> bool:
        """Whether any kernel ran in the driver's last sampling period, of up to a second."""
        rates = self.ask("UtilizationRates")
        return bool(rates and rates.gpu)

    def sm_clock_mhz(self) -> int | None:
        clock: int | None = self.ask("ClockInfo", pynvml.NVML_CLOCK_SM)
        return clock


def visible_gpus() -> list[Gpu]:
    """In nvidia-smi's order, or in that of CUDA_VISIBLE_DEVICES. Empty where there is no driver."""
    try:
        _start(os.getpid())
        handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        every = [Gpu(pynvml.nvmlDeviceGetUUID(handle)) for handle in handles]
    except pynvml.NVMLError:
        return []
    if (wanted := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return every
    chosen = []
    for word in map(str.strip, wanted.split(",")):
        found = [gpu for index, gpu in enumerate(every) if word == str(index) or (word and gpu.uuid.startswith(word))]
        if not found:
            break
        chosen.append(found[0])
    return chosen


def driver_version() -> str:
    _start(os.getpid())
    return str(pynvml.nvmlSystemGetDriverVersion())


def model_of(name: str) -> str:
    """H100 for "NVIDIA H100 80GB HBM3", A100 for "NVIDIA A100-SXM4-80GB", RTX4090 for "NVIDIA GeForce RTX 4090"."""
    words = re.sub(r"\b(NVIDIA|GeForce|Tesla|Quadro)\b", "", name).replace("-", " ").split()
    last = next((index for index, word in enumerate(words) if re.search(r"\d", word)), len(words))
    return "".join(words[: last + 1])

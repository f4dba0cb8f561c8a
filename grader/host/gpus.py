"""What NVML says of the host's GPUs. It needs neither torch nor a CUDA context, and changes nothing."""

import contextlib
import functools
import os
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import pynvml

from grader.errors import UsageError
from grader.host import system
from grader.host.polling import lasts

WSL_NODE = "/dev/dxg"
"""Under WSL2 this one node stands for all GPUs, which Windows drives."""
_CONTROL_NODES = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools")
_NO_DRIVER = (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED)
_NONE_WANTED = ("", "-1", "none", "void", "nodevfiles")
"""Values of CUDA_VISIBLE_DEVICES, in lower case, by which people and schedulers turn GPUs off."""
_CONTEXT_BYTES = 128 << 20
"""A program with a CUDA context holds more than this, and an idle card only a few MiB."""
_RELEASE_SECONDS = 3.0
"""The driver frees a killed process's memory in the background."""


@functools.cache
def _start(pid: int) -> None:
    pynvml.nvmlInit()


class Memory(NamedTuple):
    total: int
    free: int
    held: int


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
        if (minor := self.ask("MinorNumber")) is not None:
            return f"/dev/nvidia{minor}"
        if os.path.exists(WSL_NODE):
            return WSL_NODE
        raise UsageError(f"The driver does not say which device file belongs to {self.uuid}. Check nvidia-smi.")

    @property
    def nodes(self) -> list[str]:
        """All the device files that a process needs to use this card."""
        return [*_CONTROL_NODES, self.node]

    @property
    def under_wsl(self) -> bool:
        return os.path.exists(WSL_NODE) and self.node == WSL_NODE

    @property
    def is_partitioned(self) -> bool:
        current, _pending = self.ask("MigMode") or (pynvml.NVML_DEVICE_MIG_DISABLE, None)
        return bool(current == pynvml.NVML_DEVICE_MIG_ENABLE)

    def drives_a_display(self) -> bool:
        """A server's card may show a text console, on which no program draws."""
        if self.ask("DisplayActive"):
            return bool(self.graphics_processes()) or self.has_unseen_user()
        return self.under_wsl

    def graphics_processes(self) -> set[int]:
        return {process.pid for process in self.ask("GraphicsRunningProcesses") or ()}

    def processes(self) -> set[int]:
        """Inside a container, these may be the host's numbers."""
        return {process.pid for process in self.ask("ComputeRunningProcesses") or ()} | self.graphics_processes()

    def has_unseen_user(self) -> bool:
        """Whether a program in another container holds the card. Ask only while no process of a grading does.

        NVML lists no process from beyond this container, but it counts their memory.
        """

        def memory_has_no_owner() -> bool:
            return self.memory().held > _CONTEXT_BYTES and not self.processes()

        return system.has_own_process_numbers() and lasts(memory_has_no_owner, _RELEASE_SECONDS)

    def is_held(self) -> bool:
        """By any program. Ask only while no process of a grading does."""
        return bool(self.processes()) or self.drives_a_display() or self.has_unseen_user()

    def memory(self) -> Memory:
        """All zero where the driver does not say."""
        said = self.ask("MemoryInfo", pynvml.nvmlMemory_v2)
        return Memory(said.total, said.free, said.total - said.free - said.reserved) if said else Memory(0, 0, 0)

    def is_busy(self) -> bool:
        """Whether any kernel ran in the driver's last sampling period, of up to a second."""
        rates = self.ask("UtilizationRates")
        return bool(rates and rates.gpu)

    def sm_clock_mhz(self) -> int | None:
        clock: int | None = self.ask("ClockInfo", pynvml.NVML_CLOCK_SM)
        return clock


def visible_gpus() -> list[Gpu]:
    """In nvidia-smi's order, or in that of CUDA_VISIBLE_DEVICES. Empty where there is no driver, or a `fault`."""
    try:
        return _find()
    except UsageError:
        return []


def fault() -> str | None:
    """Why no GPU is visible, on a machine that has one and where the user did not turn it off."""
    try:
        _find()
    except UsageError as error:
        return str(error)
    return None


def _find() -> list[Gpu]:
    wanted = os.environ.get("CUDA_VISIBLE_DEVICES")
    words = [word.strip() for word in (wanted or "").split(",")]
    if (wanted is not None and words[0].lower() in _NONE_WANTED) or not (every := _permitted()):
        return []
    return every if wanted is None else _select(every, words)


def _permitted() -> list[Gpu]:
    """NVML counts cards that this user is denied or that are lost, where CUDA leaves them out of its numbering."""
    try:
        _start(os.getpid())
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError as error:
        if error.value in _NO_DRIVER:
            return []
        raise UsageError(f"the NVIDIA driver does not answer ({error}), as nvidia-smi should confirm") from None
    found, refusals = [], []
    for index in range(count):
        try:
            found.append(Gpu(pynvml.nvmlDeviceGetUUID(pynvml.nvmlDeviceGetHandleByIndex(index))))
        except pynvml.NVMLError as error:
            refusals.append(f"GPU {index}: {error}")
    if refusals and not found:
        raise UsageError(f"the driver refuses every GPU to this user ({'; '.join(refusals)})")
    return found


def _select(every: list[Gpu], words: list[str]) -> list[Gpu]:
    """As in CUDA, the first word that names no card ends the list."""
    if words[0].startswith("MIG-"):
        raise UsageError("CUDA_VISIBLE_DEVICES names a MIG instance, and the grader needs a whole GPU")
    in_bus_order = os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    if any(map(str.isdigit, words)) and not in_bus_order and len({gpu.name for gpu in every}) > 1:
        raise UsageError(
            "CUDA_VISIBLE_DEVICES gives numbers, which CUDA and nvidia-smi assign differently to cards of different "
            "models (set CUDA_DEVICE_ORDER=PCI_BUS_ID for those of nvidia-smi, or give UUIDs from nvidia-smi -L)"
        )
    chosen = []
    for word in words:
        found = [gpu for index, gpu in enumerate(every) if word == str(index) or (word and gpu.uuid.startswith(word))]
        if not found:
            break
        chosen.append(found[0])
    if not chosen:
        raise UsageError(f"CUDA_VISIBLE_DEVICES starts with {words[0]!r}, which is no GPU that this user may use")
    return chosen


def driver_version() -> str:
    _start(os.getpid())
    return str(pynvml.nvmlSystemGetDriverVersion())


def model_of(name: str) -> str:
    """H100 for "NVIDIA H100 80GB HBM3", A100 for "NVIDIA A100-SXM4-80GB", RTX4090 for "NVIDIA GeForce RTX 4090"."""
    words = re.sub(r"\b(NVIDIA|GeForce|Tesla|Quadro)\b", "", name).replace("-", " ").split()
    last = next((index for index, word in enumerate(words) if re.search(r"\d", word)), len(words))
    return "".join(words[: last + 1])

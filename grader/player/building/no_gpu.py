"""Lets a Python submission run with no GPU, as far as the first line that really needs one."""

import os
import re
import types
from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch.overrides import TorchFunctionMode

from grader.core.building import CPU

_NO_DRIVER = re.compile(r"(?i)libcuda|\bdrivers?\b|no CUDA|CUDA_ERROR|cudaError|nvml|nvidia-smi")
_SHARED_KIB = {(7, 5): 64, (8, 0): 163, (8, 6): 99, (8, 7): 163, (8, 9): 99, (12, 0): 99, (12, 1): 99}
"""The most that one block may have, where that is less than Hopper's."""
_TENSOR: Any = torch.Tensor


class _NeedsGpu(BaseException):
    """Not an `Exception`, so that a submission's own fallbacks rarely catch it."""

    def __str__(self) -> str:
        return "it uses the GPU itself"


def capability_of(arch: str) -> tuple[int, int]:
    return divmod(int(arch.removeprefix("sm_").rstrip("af")), 10)


def properties_of(arch: str) -> types.SimpleNamespace:
    """What launch code commonly asks. An architecture does not settle the number of SMs, so that is an H100's."""
    major, minor = capability = capability_of(arch)
    return types.SimpleNamespace(
        name=arch,
        major=major,
        minor=minor,
        multi_processor_count=132,
        warp_size=32,
        regs_per_multiprocessor=1 << 16,
        shared_memory_per_block_optin=_SHARED_KIB.get(capability, 227) << 10,
    )


def _answer(asked: Callable[[], object] = lambda: None, **answers: Any) -> None:
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_, answer=answer, **__: asked() or answer)


class NoGpu:
    """Makes torch answer the questions that guard a build, and that choose its flags, as it would with the GPU."""

    def __init__(self, arch: str) -> None:
        self.was_needed, self._was_pretended, self._arch = False, False, arch
        if arch == CPU:
            return
        _answer(is_available=True, device_count=1, current_device=0, get_device_capability=capability_of(arch))
        vars(torch.cuda)["_lazy_init"] = self._refuse  # torch calls this before any use of a GPU, from C++ too

    def explains(self, error: BaseException) -> bool:
        """The submission may have caught our refusal and failed later. Triton and others go to the driver alone."""
        from_a_library = self._arch != CPU and not isinstance(error, SyntaxError | NameError | ModuleNotFoundError)
        names_the_driver = bool(_NO_DRIVER.search(str(error)[:300].partition("\n")[0]))
        return self.was_needed or (from_a_library and (names_the_driver or self._was_pretended))

    def pretending(self) -> TorchFunctionMode:
        """Goes further: within this, a tensor on the GPU has a shape and a dtype, and no values."""
        _answer(self.note_pretence, get_device_properties=properties_of(self._arch), get_device_name=self._arch)
        _answer(is_bf16_supported=True, synchronize=None, set_device=None, _exchange_device=0, _maybe_exchange_device=0)
        os.environ["TORCHDYNAMO_DISABLE"] = "1"
        return _MetaForCuda(self.note_pretence)

    def note_pretence(self) -> None:
        self._was_pretended = True

    def _refuse(self, *_: Any) -> NoReturn:
        self.was_needed = True
        raise _NeedsGpu


class _MetaForCuda(TorchFunctionMode):
    def __init__(self, used: Callable[[], None]) -> None:
        super().__init__()
        self._used = used

    def __torch_function__(self, func: Callable[..., Any], _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is _TENSOR.cuda:
            return args[0].to(self._meta_for_cuda("cuda"))
        for attribute, answer in ((_TENSOR.is_cuda, True), (_TENSOR.device, torch.device("cuda", 0))):
            if func == attribute.__get__ and args[0].is_meta:
                return answer
        if func is torch.device:
            return func(*args, **kwargs or {})
        moved = self._meta_for_cuda
        return func(*map(moved, args), **{key: moved(each) for key, each in (kwargs or {}).items()})

    def _meta_for_cuda(self, value: Any) -> Any:
        if not (isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"):
            return value
        self._used()
        return torch.device("meta")

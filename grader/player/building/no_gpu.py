"""Lets a Python submission be imported with no GPU, as far as the first line that really needs one."""

import re
from typing import Any, NoReturn

import torch

from grader.core.building import CPU

_NO_DRIVER = re.compile(r"(?i)libcuda|\bdrivers?\b|no CUDA|CUDA_ERROR|cudaError|nvml|nvidia-smi")


class _NeedsGpu(BaseException):
    """Not an `Exception`, so that a submission's own fallbacks rarely catch it."""


class NoGpu:
    """Makes torch answer the questions that guard a build, and that choose its flags, as it would with the GPU."""

    def __init__(self, arch: str) -> None:
        self.was_needed, self._arch = False, arch
        if arch == CPU:
            return
        capability = divmod(int(arch.removeprefix("sm_").rstrip("af")), 10)
        answers = {"is_available": True, "device_count": 1, "current_device": 0, "get_device_capability": capability}
        for name, answer in answers.items():
            setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
        vars(torch.cuda)["_lazy_init"] = self._refuse  # torch calls this before any use of a GPU, from C++ too

    def explains(self, error: BaseException) -> bool:
        """The submission may have caught our refusal and failed later. Triton and others go to the driver alone."""
        from_a_library = self._arch != CPU and not isinstance(error, SyntaxError | NameError | ModuleNotFoundError)
        return self.was_needed or (from_a_library and bool(_NO_DRIVER.search(str(error)[:300].partition("\n")[0])))

    def _refuse(self, *_: Any) -> NoReturn:
        self.was_needed = True
        raise _NeedsGpu

"""Lets a Python submission be imported with no GPU, as far as the first line that really needs one."""

from typing import Any, NoReturn

import torch

from grader.core.building import CPU


class NeedsGpu(BaseException):
    """Not an `Exception`, so that a submission's own fallbacks rarely catch it."""


class NoGpu:
    """Makes torch answer the questions that guard a build, and that choose its flags, as it would with the GPU."""

    def __init__(self, arch: str) -> None:
        self.was_needed = False
        if arch == CPU:
            return
        capability = divmod(int(arch.removeprefix("sm_").rstrip("af")), 10)
        answers = {"is_available": True, "device_count": 1, "current_device": 0, "get_device_capability": capability}
        for name, answer in answers.items():
            setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
        vars(torch.cuda)["_lazy_init"] = self._refuse  # torch calls this before any use of a GPU, from C++ too

    def _refuse(self, *_: Any) -> NoReturn:
        self.was_needed = True
        raise NeedsGpu

"""Two ways to stand between problem code and torch: sending CUDA work to the CPU, and poisoning empty tensors."""

from collections.abc import Callable
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode

from grader.arena.tree import tensors
from grader.referee.memory.layout import require_dense
from grader.referee.task import poison

_EMPTY = {
    torch.empty,
    torch.empty_like,
    torch.empty_strided,
    torch.empty_permuted,
    torch.Tensor.new_empty,
    torch.Tensor.new_empty_strided,
}


def off_cuda(value: Any) -> Any:
    """The CPU in place of a CUDA device. Any other value stays."""
    names_cuda = isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"
    return torch.device("cpu") if names_cuda else value


class OnCpu(TorchFunctionMode):
    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.cuda:
            return args[0]
        return func(*map(off_cuda, args), **{key: off_cuda(value) for key, value in (kwargs or {}).items()})


class Blanks(TorchFunctionMode):
    """Poisons each uninitialised tensor as it is made. Its memory may have held an answer, or other secret inputs."""

    def __init__(self, generator: Callable[[torch.device], torch.Generator]) -> None:
        super().__init__()
        self._generator = generator
        self._versions: dict[StorageWeakRef, int] = {}

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in _EMPTY and not result.is_meta:
            poison(result.detach(), self._generator(result.device))
            self._versions[StorageWeakRef(result.untyped_storage())] = result._version
        return result

    def among(self, tree: Any) -> tuple[torch.Tensor, ...]:
        """The tensors in `tree` that were made empty and not written since."""
        require_dense(tree, "The generator made")
        return tuple(
            tensor
            for tensor in tensors(tree)
            if self._versions.get(StorageWeakRef(tensor.untyped_storage())) == tensor._version
        )

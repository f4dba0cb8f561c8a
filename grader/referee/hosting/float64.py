"""Runs a reference in float64."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from grader.arena.tree import ORDINARY_FLOATS, map_tensors, tensors

_RMS_NORMS = (torch.rms_norm, torch.nn.functional.rms_norm)
_WIDER = dict.fromkeys(ORDINARY_FLOATS, torch.float64) | {torch.complex64: torch.complex128}


class Widened(TorchFunctionMode):
    """Every operation gets float64 copies of its floating tensors, so no weight, input or state is changed.

    Casts that the code asks for still round, and random tensors are drawn as before. So that it stays the same
    function, code that takes a constant from its tensors' dtype, such as an epsilon, still gets that of `dtype`.
    """

    def __init__(self, dtype: torch.dtype, device: str | None = None) -> None:
        super().__init__()
        self._device, self._dtype, self._finfo = device, dtype, torch.finfo
        self._default_eps = torch.finfo(torch.promote_types(dtype, torch.float32)).eps
        self._copies = WeakIdKeyDictionary()

    def __enter__(self) -> Any:
        torch.finfo = self._finfo_as_before  # type: ignore[assignment, misc]
        return super().__enter__()  # type: ignore[no-untyped-call]

    def __exit__(self, *exception: Any) -> None:
        torch.finfo = self._finfo  # type: ignore[misc]
        super().__exit__(*exception)  # type: ignore[no-untyped-call]

    def _finfo_as_before(self, dtype: torch.dtype | None = None) -> Any:
        return self._finfo(self._dtype if dtype is torch.float64 else dtype or torch.get_default_dtype())

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _RMS_NORMS and (args[3] if len(args) > 3 else kwargs.get("eps")) is None:
            args, kwargs = args[:3], kwargs | {"eps": self._default_eps}
        args, kwargs = map_tensors((args, kwargs), self._widen)
        return func(*args, **kwargs)

    def _widen(self, tensor: torch.Tensor) -> Any:
        """The same copy each time, so that what is written into it lasts."""
        dtype = _WIDER.get(tensor.dtype, tensor.dtype)
        if dtype is tensor.dtype and self._device in (None, tensor.device.type):
            return tensor
        if tensor not in self._copies:
            wide = tensor.detach().to(self._device or tensor.device).to(dtype)
            self._copies[tensor] = wide.requires_grad_(tensor.requires_grad)
        return self._copies[tensor]


def float_type(result: Any) -> torch.dtype:
    """The floating type in which a reference works, going by what it returned."""
    return next((each.dtype for each in tensors(result) if each.dtype in ORDINARY_FLOATS), torch.float32)


def drew_at_random() -> bool:
    """Since the generators were seeded. Dropout, for one, may fall otherwise in float64."""
    generators = [torch.default_generator, *(torch.cuda.default_generators[:1] if torch.cuda.is_initialized() else ())]
    return not all(
        each.get_state().equal(torch.Generator(each.device).manual_seed(each.initial_seed()).get_state())
        for each in generators
    )

"""Saves and restores what a model, or the module around it, may change from call to call."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy
import torch

from grader.arena.tree import exotic_kind
from grader.referee.hosting import generators

_TORCHS_OWN = vars(torch.nn.Module()).keys() - {"_buffers", "_modules", "_parameters"}


class Snapshot:
    """It follows containers, torch's modules, and the classes of `module` with their instances.

    The values of parameters are left out unless asked for: they can be gigabytes, and hardly any model changes them.
    """

    def __init__(self, module: ModuleType, model: Any = None, *, parameters: bool = False) -> None:
        self._owner, self._parameters = module.__name__, parameters
        self._seen: set[int] = set()
        self._storages: set[int] = set()
        self._undo: list[Callable[[], object]] = []
        self._save_attributes(vars(module))
        self._save(model)

    def restore(self) -> None:
        for step in self._undo:
            step()

    def holds(self, tensor: torch.Tensor) -> bool:
        """Whether `restore` writes to its memory."""
        return not exotic_kind(tensor) and tensor.untyped_storage()._cdata in self._storages

    def _save(self, value: Any) -> None:
        if value is None or isinstance(value, int | float | str) or id(value) in self._seen:
            return
        self._seen.add(id(value))
        if isinstance(value, torch.Tensor):
            self._save_tensor(value)
        elif isinstance(value, torch.nn.Module):
            self._save_attributes(vars(value))
        elif isinstance(value, dict | list | set | tuple):
            if not isinstance(value, tuple):
                self._undo.append(partial(_refill, value, value.copy()))
            for each in value.values() if isinstance(value, dict) else value:
                self._save(each)
        elif isinstance(value, numpy.ndarray) and value.flags.writeable:
            self._undo.append(partial(numpy.copyto, value, value.copy()))
        elif isinstance(value, numpy.random.Generator | numpy.random.RandomState):
            self._save(value._bit_generator)  # type: ignore[union-attr]
        elif isinstance(value, generators.KINDS):
            self._undo.append(partial(generators.set_state, value, generators.state_of(value)))
        elif getattr(value, "__module__", None) == self._owner and hasattr(value, "__dict__"):
            if isinstance(value, type):
                self._save_class(value)
            else:
                self._save_attributes(vars(value))

    def _save_attributes(self, attributes: dict[str, Any]) -> None:
        self._undo.append(partial(_refill, attributes, attributes.copy()))
        for name, value in attributes.items():
            if name not in _TORCHS_OWN and not name.startswith("__"):
                self._save(value)

    def _save_class(self, cls: type) -> None:
        for name, value in vars(cls).items():
            if not name.startswith("__") and not hasattr(value, "__get__") and not isinstance(value, cls):
                self._undo.append(partial(setattr, cls, name, value))
                self._save(value)

    def _save_tensor(self, tensor: torch.Tensor) -> None:
        if (self._parameters or not isinstance(tensor, torch.nn.Parameter)) and not exotic_kind(tensor):
            storage = tensor.untyped_storage()
            if storage._cdata not in self._storages and storage.nbytes() and not tensor.is_meta:
                self._storages.add(storage._cdata)
                self._undo.append(partial(storage.copy_, storage.clone()))


def _refill(container: Any, items: Any) -> None:
    container.clear()
    container.extend(items) if isinstance(container, list) else container.update(items)

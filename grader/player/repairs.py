"""Mends libraries, as they are imported, where they would fail an honest submission because of the host."""

import importlib.abc
import importlib.machinery
import importlib.util
import shlex
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch


def install(*, interpret_triton: bool) -> None:
    if interpret_triton:
        sys.meta_path.insert(0, _AfterImport("triton.runtime.autotuner", _skip_autotuning))
    if shlex.quote(torch.__file__) != torch.__file__:
        sys.meta_path.insert(0, _AfterImport("torch.utils.cpp_extension", _link_by_a_plain_path))


def _skip_autotuning(module: Any) -> None:
    """Triton's autotuner times kernels on a GPU. Under the interpreter, let it take the first configuration."""
    module.Autotuner._bench = lambda *_, **__: [1.0, 1.0, 1.0]


def _link_by_a_plain_path(module: Any) -> None:
    """`load_inline` hands torch's folder to the shell unquoted, so a space in it breaks every build."""
    link = Path(tempfile.gettempdir(), "torch-lib")
    if not link.is_symlink():  # a process that the submission forked may have made it
        link.symlink_to(module.TORCH_LIB_PATH)
    module.TORCH_LIB_PATH = str(link)


class _AfterImport(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, mend: Callable[[Any], None]) -> None:
        self._name, self._mend = name, mend

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != self._name or not (spec := importlib.machinery.PathFinder.find_spec(name, path)):
            return None
        mend = self._mend

        class Loader(importlib.machinery.SourceFileLoader):
            def exec_module(self, module: Any) -> None:
                super().exec_module(module)
                mend(module)

        return importlib.util.spec_from_file_location(name, spec.origin, loader=Loader(name, str(spec.origin)))

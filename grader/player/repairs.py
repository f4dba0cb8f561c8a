"""Mends libraries, as they are imported, where they would fail an honest submission because of the host."""

import errno
import importlib.abc
import importlib.machinery
import importlib.util
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

_MENDS: dict[str, list[Callable[[Any], None]]] = {}


def install(*, interpret_triton: bool) -> None:
    if interpret_triton:
        after_import("triton.runtime.autotuner", _skip_autotuning)
    if shlex.quote(torch.__file__) != torch.__file__:
        after_import("torch.utils.cpp_extension", _link_by_a_plain_path)
    after_import("torch.utils.cpp_extension", _build_with_this_torch)
    if _moving_is_forbidden():
        vars(os)["replace"] = shutil.move  # it falls back on a copy, which is allowed


def after_import(name: str, mend: Callable[[Any], None]) -> None:
    """Call `mend` with that module once it has been imported."""
    if name in sys.modules:
        mend(sys.modules[name])
        return
    if not _MENDS:
        sys.meta_path.insert(0, _AfterImport())
    _MENDS.setdefault(name, []).append(mend)


def _moving_is_forbidden() -> bool:
    """Landlock before Linux 5.19 forbids moving a file to another folder, and Triton fills its cache that way."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "inner").mkdir()
        Path(folder, "file").touch()
        try:
            os.replace(Path(folder, "file"), Path(folder, "inner", "file"))
        except OSError as error:
            return error.errno == errno.EXDEV
    return False


def _skip_autotuning(module: Any) -> None:
    """Triton's autotuner times kernels on a GPU. Under the interpreter, let it take the first configuration."""
    module.Autotuner._bench = lambda *_, **__: [1.0, 1.0, 1.0]


def _build_with_this_torch(module: Any) -> None:
    """`use_pch` writes into torch's own folder, and a flag for an older C++ than its headers need can only fail."""
    module._check_and_build_extension_h_precompiler_headers = lambda *_, **__: None
    module.remove_extension_h_precompiler_headers = lambda: None
    write, header = module._write_ninja_file_to_build_library, Path(torch.__file__).parent / "include/ATen/ATen.h"
    needed = re.search(rb"#error C\+\+(\d\d)", header.read_bytes()) if header.is_file() else None

    def raised(flag: str) -> str:
        old = re.fullmatch(r"\s*(--?std=(?:c|gnu)\+\+)([12]\d)\s*", flag)
        return f"{old[1]}{int(needed[1])}" if old and needed and int(old[2]) < int(needed[1]) else flag

    def write_raised(*args: Any, **kwargs: Any) -> None:
        flags = {
            name: list(map(raised, kwargs[name])) for name in ("extra_cflags", "extra_cuda_cflags") & kwargs.keys()
        }
        write(*args, **kwargs | flags)

    module._write_ninja_file_to_build_library = write_raised


def _link_by_a_plain_path(module: Any) -> None:
    """`load_inline` hands torch's folder to the shell unquoted, so a space in it breaks every build."""
    link = Path(tempfile.gettempdir(), "torch-lib")
    if not link.is_symlink():  # a process that the submission forked may have made it
        link.symlink_to(module.TORCH_LIB_PATH)
    module.TORCH_LIB_PATH = str(link)


class _AfterImport(importlib.abc.MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in _MENDS or not (spec := importlib.machinery.PathFinder.find_spec(name, path)):
            return None

        class Loader(importlib.machinery.SourceFileLoader):
            def exec_module(self, module: Any) -> None:
                super().exec_module(module)
                for mend in _MENDS[name]:
                    mend(module)

        return importlib.util.spec_from_file_location(name, spec.origin, loader=Loader(name, str(spec.origin)))

"""Serves `torch.utils.cpp_extension` and `tvm_ffi.cpp` from what was built ahead.

They still write the sources and the ninja file themselves, so all flags are those that they would have used. Only
running ninja is replaced. An extension that failed to compile fails again in the same place, where the submission may
catch it.
"""

import contextlib
import hashlib
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import torch

from grader.core.building import EXTENSIONS, FAILED, SPARE
from grader.player import repairs
from grader.player.building.extension_key import Extension, Inputs
from grader.player.building.ninja import NoTarget, run_ninja
from grader.player.building.scratch import Scratch
from grader.player.source import Source

_INPUTS = "inputs-v1.json"
"""It lies in each entry of a store, beside the libraries that were built from those inputs."""


class Extensions:
    """`ask` is given a request for the build sandbox. It returns only if the build has to be done here after all."""

    def __init__(self, source: Source, ask: Callable[[bytes], None] | None = None, *, portable: bool = False) -> None:
        self._source, self._ask, self._portable = source, ask, portable
        self.scratch = Scratch(source.root)
        self._store = source.built / EXTENSIONS
        self._entries = _entries(self._store)
        for outdated in set(self._store.glob("*")) - self._entries.keys():
            shutil.rmtree(outdated, ignore_errors=True)
        self._unused = set(self._entries)
        self._built_as: dict[Path, str] = {}
        self.on_built: Callable[[], None] = lambda: None

    def install(self) -> None:
        repairs.after_import("torch.utils.cpp_extension", self._hook_torch)
        repairs.after_import("tvm_ffi.cpp.extension", self._hook_tvm_ffi)

    def build(self, key: str, extension: Extension) -> Path:
        """Returns the stored library, or the file of errors that stands for it."""
        left_by_a_player = extension.folder / SPARE  # it comes back with the home folder
        spares = _entries(self._source.root / SPARE / EXTENSIONS, key) | _entries(left_by_a_player, key)
        made, errors = extension.target, None
        if spare := self._usable(_matching(spares, key, extension), extension):
            made, inputs = spare, spares[spare.parent]
        else:
            errors = run_ninja(extension.folder, self._source)
            inputs = extension.inputs(failed=bool(errors), portable=self._portable)
        entry = self._store / f"{key}-{hashlib.sha256(listing := msgspec.json.encode(inputs)).hexdigest()[:16]}"
        entry.mkdir(parents=True, exist_ok=True)
        if errors:
            stored = entry / f"{made.stem}{FAILED}"
            stored.write_text(errors, encoding="utf-8")
        else:
            stored = Path(shutil.copy(made, entry))
        (entry / _INPUTS).write_bytes(listing)
        self._entries[entry] = inputs
        if self._ask and not errors:
            shutil.rmtree(left_by_a_player, ignore_errors=True)
            shutil.copytree(entry, left_by_a_player / entry.name)
        self.on_built()
        return stored

    def _hook_torch(self, module: Any) -> None:
        run, load = module._run_ninja_build, module._import_module_from_library

        def run_ninja_build(build_directory: str, verbose: bool, error_prefix: str) -> None:
            try:
                extension = Extension(Path(build_directory).absolute(), self.scratch)
                key = extension.key(torch.__version__, (module.TORCH_LIB_PATH, module.CUDA_HOME))
            except (OSError, NoTarget):
                run(build_directory, verbose, error_prefix)
                return
            stored = self._find(key, extension)
            if not stored:
                self._ask_for(key, extension.folder)
                stored = self.build(key, extension)
            _deliver(stored, extension.target, error_prefix)
            if stored.suffix == ".so":
                self._built_as[extension.target] = stored.stem
                if stored.name != extension.target.name:
                    _deliver(stored, extension.target.with_suffix(".renamed") / stored.name, error_prefix)

        def import_module_from_library(module_name: str, path: str, is_python_module: bool) -> Any:
            """Python finds a module's entry point by the name that it was compiled under."""
            library = Path(path).absolute() / f"{module_name}.so"
            name = self._built_as.get(library, module_name)
            if name != module_name and is_python_module:
                return load(name, str(library.with_suffix(".renamed")), True)
            return load(module_name, path, is_python_module)

        module._run_ninja_build, module._import_module_from_library = run_ninja_build, import_module_from_library

    def _hook_tvm_ffi(self, module: Any) -> None:
        """It compiles in a few seconds, so no grading is restarted for it."""
        package = sys.modules["tvm_ffi"]

        def build_ninja(build_dir: str) -> None:
            extension = Extension(Path(build_dir).absolute(), self.scratch)
            key = extension.key(f"tvm-ffi {package.__version__}", package.__path__)
            stored = self._find(key, extension) or self.build(key, extension)
            _deliver(stored, extension.target, f"Error building '{extension.target.stem}'")

        module.build_ninja = build_ninja

    def _find(self, key: str, extension: Extension) -> Path | None:
        entries = _matching(self._entries, key, extension)
        self._unused.difference_update(entries)
        return self._usable(entries, extension)

    def _usable(self, entries: list[Path], extension: Extension) -> Path | None:
        """One of another name will do, unless that is taken: pybind11 keeps one module for each name."""
        stored = (path for entry in entries for path in entry.iterdir() if path.name != _INPUTS)
        free = (path for path in stored if path.stem not in self._built_as.values())
        return min(free, key=lambda path: (path.stem != extension.target.stem, path), default=None)

    def _ask_for(self, key: str, folder: Path) -> None:
        # If what was built ahead went unused, the sources change from run to run, and asking again would be in vain.
        if self._ask and not self._unused:
            try:
                request = self.scratch.request(key, folder)
            except (OSError, UnicodeError):
                request = None
            if request:
                self._ask(request)


def _entries(store: Path, key: str = "") -> dict[Path, Inputs]:
    """Without those that are damaged or of another version, or that read a file of the host's which has changed."""
    entries = {}
    for listing in store.glob(f"{key}*/{_INPUTS}"):
        with contextlib.suppress(OSError, ValueError):
            if not (inputs := msgspec.json.decode(listing.read_bytes(), type=Inputs)).host_has_changed:
                entries[listing.parent] = inputs
    return entries


def _matching(entries: dict[Path, Inputs], key: str, extension: Extension) -> list[Path]:
    of_key = [(entry, inputs) for entry, inputs in entries.copy().items() if entry.name.startswith(key)]
    return [entry for entry, inputs in of_key if extension.is_unchanged(inputs)]


def _deliver(stored: Path, target: Path, error_prefix: str) -> None:
    if stored.suffix == FAILED:
        error = RuntimeError(f"{error_prefix}: {stored.read_text(encoding='utf-8')}")
        vars(error)["compiler_errors"] = stored.read_text(encoding="utf-8")
        raise error
    target.parent.mkdir(exist_ok=True)
    target.unlink(missing_ok=True)  # an earlier one may be mapped into this process
    shutil.copy(stored, target)

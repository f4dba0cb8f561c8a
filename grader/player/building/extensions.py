"""Serves `torch.utils.cpp_extension` from what was built ahead.

Torch still writes the sources and the ninja file itself, so all flags are those that it would have used. Only running
ninja is replaced. An extension that failed to compile fails again in the same place, where the submission may catch it.
"""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from grader.core.building import EXTENSIONS, FAILED, SPARE
from grader.player import repairs
from grader.player.building.extension_key import extension_key
from grader.player.building.ninja import module_name, run_ninja
from grader.player.building.scratch import Scratch
from grader.player.source import Source


class Extensions:
    """`ask` is given a request for the build sandbox. It returns only if the build has to be done here after all."""

    def __init__(self, source: Source, ask: Callable[[bytes], None] | None = None) -> None:
        self._source, self._ask = source, ask
        self.scratch = Scratch(source.root)
        self._store = source.built / EXTENSIONS
        self._unused = {path.name for path in self._store.glob("*")}
        self._built_as: dict[Path, str] = {}
        self.on_built: Callable[[], None] = lambda: None

    def install(self) -> None:
        repairs.after_import("torch.utils.cpp_extension", self._hook)

    def build(self, key: str, folder: Path) -> Path:
        """Returns the stored library, or the file of errors that stands for it."""
        name = module_name((folder / "build.ninja").read_text(encoding="utf-8"))
        place = self._store / key
        place.mkdir(parents=True, exist_ok=True)
        spare = sorted((self._source.root / SPARE / EXTENSIONS / key).glob("*.so"))
        if spare and not (place / spare[0].name).exists():
            stored = Path(shutil.copy(spare[0], place))
        elif errors := run_ninja(folder, self._source):
            stored = place / f"{name}{FAILED}"
            stored.write_text(errors, encoding="utf-8")
        else:
            stored = Path(shutil.copy(folder / f"{name}.so", place))
        self.on_built()
        return stored

    def _hook(self, module: Any) -> None:
        run, load = module._run_ninja_build, module._import_module_from_library

        def run_ninja_build(build_directory: str, verbose: bool, error_prefix: str) -> None:
            folder = Path(build_directory).absolute()
            ninja = (folder / "build.ninja").read_text(encoding="utf-8")
            try:
                name = module_name(ninja)
                key = name and extension_key(ninja, name, folder, self.scratch, module)
            except OSError:
                key = None
            if not (name and key):
                run(build_directory, verbose, error_prefix)
                return
            stored = self._find(key, name) or self._obtain(key, folder)
            if stored.suffix == FAILED:
                error = RuntimeError(f"{error_prefix}: {stored.read_text(encoding='utf-8')}")
                vars(error)["compiler_errors"] = stored.read_text(encoding="utf-8")
                raise error
            library = folder / f"{name}.so"
            library.unlink(missing_ok=True)  # an earlier one may be mapped into this process
            shutil.copy(stored, library)
            self._built_as[library] = stored.stem

        def import_module_from_library(module_name: str, path: str, is_python_module: bool) -> Any:
            """Python finds a module's entry point by the name that it was compiled under."""
            library = Path(path).absolute() / f"{module_name}.so"
            name = self._built_as.get(library, module_name)
            if name != module_name and is_python_module:
                (renamed := library.with_name(f"{module_name}.renamed")).mkdir(exist_ok=True)
                if not (renamed / f"{name}.so").exists():
                    shutil.copy(library, renamed / f"{name}.so")
                return load(name, str(renamed), True)
            return load(module_name, path, is_python_module)

        module._run_ninja_build, module._import_module_from_library = run_ninja_build, import_module_from_library

    def _find(self, key: str, name: str) -> Path | None:
        """One of another name will do, unless that is taken: pybind11 keeps one module for each name."""
        self._unused.discard(key)
        stored = sorted((self._store / key).glob("*"), key=lambda path: path.stem != name)
        return next((path for path in stored if path.stem not in self._built_as.values()), None)

    def _obtain(self, key: str, folder: Path) -> Path:
        # If what was built ahead went unused, the sources change from run to run, and asking again would be in vain.
        if self._ask and not self._unused:
            try:
                request = self.scratch.request(key, folder)
            except (OSError, UnicodeError):
                request = None
            if request:
                self._ask(request)
        return self.build(key, folder)

"""Runs each of a submission's files once, though it can be imported both by its plain name and from its package."""

import importlib.abc
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType


class SingleImport(importlib.abc.MetaPathFinder):
    """Equal files at the same place in two of the `folders` count as one. Name an inner folder before an outer."""

    def __init__(self, *folders: Path) -> None:
        self._folders = folders
        self._names: dict[tuple[Path, bytes], str] = {}

    def install(self) -> None:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def claim(self, file: Path, name: str) -> str:
        """The name of the module that this file has become already, or else `name`."""
        folder = next(filter(file.is_relative_to, self._folders), None)
        if folder is None or file.suffix != ".py" or not file.is_file():
            return name
        identity = (file.relative_to(folder), file.read_bytes())
        if self._names.get(identity) not in sys.modules:
            self._names[identity] = name
        return self._names[identity]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.origin and (first := self.claim(Path(spec.origin), name)) != name:
            spec.loader = _Alias(first)
        return spec


class _Alias(importlib.abc.Loader):
    def __init__(self, first: str) -> None:
        self._first = first

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = sys.modules[self._first]  # an import gives whatever is left there

"""A problem's modules, loaded from the very text that its digest covers, and the surroundings that they expect."""

import contextlib
import functools
import importlib
import linecache
import sys
from collections.abc import Iterator, Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import torch

from grader.arena.randomness import derive
from grader.referee.hosting import flags
from grader.referee.hosting.generators import ImportedGenerators
from grader.referee.hosting.modes import Blanks, OnCpu
from grader.referee.hosting.seeding import Seeding, replaced
from grader.referee.seeds import Seed


class _Importer:
    """Finds and loads modules in a dict of sources. They are in `sys.modules` only while it is `installed`."""

    def __init__(self, sources: Mapping[str, str], origins: Mapping[str, str]) -> None:
        self._sources, self._origins = sources, origins
        self._files = {
            file.removesuffix(".py").removesuffix("/__init__").replace("/", "."): file
            for file in sources
            if file.endswith(".py")
        }
        self._modules: dict[str, ModuleType] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if (file := self._files.get(name)) is None:
            return None
        loader: Any = self
        spec = ModuleSpec(name, loader, origin=self._origins.get(file, file), is_package=file.endswith("/__init__.py"))
        spec.has_location = True
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        text, filename = self._sources[self._files[module.__name__]], str(module.__file__)
        linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
        exec(compile(text, filename, "exec", dont_inherit=True), vars(module))

    def _take(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in self._files if name in sys.modules}

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        hidden = self._take()
        sys.modules.update(self._modules)
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            self._modules = self._take()
            sys.modules.update(hidden)


class HostedModules:
    def __init__(self, sources: Mapping[str, str], origins: Mapping[str, str], device: torch.device) -> None:
        self._importer = _Importer(sources, origins)
        self._device = device
        self._seeding, self._generators = Seeding(device), ImportedGenerators()
        self._replacements: list[tuple[Any, str, Any]] = [
            *self._seeding.replacements,
            (torch, "use_deterministic_algorithms", flags.use_deterministic_algorithms),
        ]
        if device.type == "cpu":
            self._replacements.append((torch.cuda, "synchronize", lambda device=None: None))
        with torch.enable_grad():
            self._flags = flags.snapshot()

    def load(self, name: str) -> ModuleType:
        """Import one module. The torch flags that its import sets hold for all later runs of the problem's code."""
        with self.running(), self._generators.importing():
            module = importlib.import_module(name)
            self._flags = flags.snapshot()
        return module

    @contextlib.contextmanager
    def running(self, secret: int | None = None) -> Iterator[None]:
        """Around any call of the problem's code. Flags that it flips are put back, and a CPU stands in for CUDA."""
        self._seeding.secret = secret
        devices = OnCpu() if self._device.type == "cpu" else contextlib.nullcontext()
        with self._importer.installed(), flags.set_to(self._flags), replaced(self._replacements), devices:
            yield

    @contextlib.contextmanager
    def drawing(self, seed: Seed) -> Iterator[Blanks]:
        """Around the problem's generator: its seeds become secret, and its uninitialised tensors poison."""
        generator, start = torch.Generator, derive(seed.call, "blanks")
        blanks = Blanks(functools.cache(lambda device: generator(device).manual_seed(start)))
        with self.running(secret=seed.call), self._generators.secret(seed.call), blanks:
            yield blanks

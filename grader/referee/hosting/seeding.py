"""Mixes a secret into every seed that problem code sets, so that even a fixed seed gives new, secret inputs."""

import contextlib
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy
import torch

from grader.arena.randomness import derive
from grader.referee.hosting.modes import off_cuda

_GENERATOR: Any = torch.Generator
_SEEDERS = (
    (torch, "manual_seed"),
    (torch.random, "manual_seed"),
    (torch.cuda, "manual_seed"),
    (torch.cuda, "manual_seed_all"),
    (random, "seed"),
    (numpy.random, "seed"),
)


@contextlib.contextmanager
def replaced(replacements: list[tuple[Any, str, Any]]) -> Iterator[None]:
    originals = [(owner, name, getattr(owner, name)) for owner, name, _ in replacements]
    for owner, name, value in replacements:
        setattr(owner, name, value)
    try:
        yield
    finally:
        for owner, name, value in originals:
            setattr(owner, name, value)


class Seeding:
    """Stand-ins for the functions that set seeds. Code that keeps one of them follows later changes of `secret`."""

    def __init__(self, device: torch.device) -> None:
        self.secret: int | None = None
        """None lets seeds through as they are."""
        self.replacements = [(owner, name, self._seeder(getattr(owner, name), owner)) for owner, name in _SEEDERS]
        self.replacements.append((torch, "Generator", self._generator_class(device.type == "cpu")))

    def _mix(self, seed: Any, bits: int = 63) -> Any:
        return seed if self.secret is None else derive(self.secret, f"seed {seed}") >> 63 - bits

    def _seeder(self, original: Callable[[Any], Any], owner: Any) -> Callable[..., Any]:
        return lambda seed=None: original(self._mix(seed, 32 if owner is numpy.random else 63))

    def _generator_class(self, on_cpu: bool) -> type:
        mix = self._mix

        class Kind(type(_GENERATOR)):  # type: ignore[misc]
            def __instancecheck__(cls, instance: object) -> bool:
                return isinstance(instance, _GENERATOR)

        class Generator(_GENERATOR, metaclass=Kind):  # type: ignore[misc]
            def __new__(cls, device: Any = "cpu") -> Any:
                generator = _GENERATOR.__new__(cls, off_cuda(device) if on_cpu else device)
                return generator.manual_seed(generator.initial_seed())  # An unseeded one starts from a constant.

            def manual_seed(self, seed: int) -> Any:
                return _GENERATOR.manual_seed(self, mix(seed))

        return Generator

"""Generator objects that problem code keeps. Those that an import made are public, since the sandbox makes them too."""

import contextlib
import gc
import random
from collections.abc import Iterator
from typing import Any

import numpy
import torch

from grader.arena.randomness import IMPORT_SEED, derive, seeded

_TORCH: Any = torch.Generator
KINDS = (_TORCH, random.Random, numpy.random.BitGenerator)


def state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return None if isinstance(generator, random.SystemRandom) else generator.getstate()
    return generator.get_state() if isinstance(generator, _TORCH) else generator.state


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, _TORCH):
        generator.set_state(state)
    elif isinstance(generator, numpy.random.BitGenerator):
        generator.state = state
    elif state is not None:
        generator.setstate(state)


class ImportedGenerators:
    def __init__(self) -> None:
        self._found: list[tuple[Any, str]] = []
        """Each with a text that tells its stream from the others'."""

    @contextlib.contextmanager
    def importing(self) -> Iterator[None]:
        """Around the import of problem code, which draws what a submission's import would."""
        before = _existing()
        with seeded(IMPORT_SEED):
            yield
        for key, each in _existing().items():
            if key not in before:
                self._found.append((each, str(each.initial_seed() if isinstance(each, _TORCH) else state_of(each))))

    @contextlib.contextmanager
    def secret(self, seed: int) -> Iterator[None]:
        """Around the drawing of inputs. Afterwards they go on as if it had not been, as they do in the sandbox."""
        states = [state_of(each) for each, _ in self._found]
        for each, stream in self._found:
            value = derive(seed, f"imported {stream}")
            if isinstance(each, _TORCH):
                _TORCH.manual_seed(each, value)
            elif isinstance(each, random.Random):
                each.seed(value)
            else:
                each.state = type(each)(value).state
        try:
            yield
        finally:
            for (each, _), state in zip(self._found, states, strict=True):
                set_state(each, state)


def _existing() -> dict[int, Any]:
    """Wherever they are kept. This is quick in a referee, whose launcher has frozen all of torch's objects."""
    objects = gc.get_objects()
    kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, KINDS)}
    return {id(each): each for each in objects if type(each) in kinds}

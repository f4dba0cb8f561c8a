"""Seeds every generator that code may draw from. Referee and player both do it here, so that they draw alike."""

import contextlib
import hashlib
import random
from collections.abc import Iterator
from typing import Any

import numpy
import torch

IMPORT_SEED = 0
"""Under it, both sides import their code. It is public, so the referee never draws an input from it."""

_NUMPY_ENTROPY: Any = numpy.random.bit_generator
_PYTHON_GENERATOR: Any = random.Random


def derive(value: int, purpose: str) -> int:
    """A 63-bit seed for one purpose, from which `value` cannot be recovered."""
    return int.from_bytes(hashlib.sha256(f"{value}/{purpose}".encode()).digest()[:8]) >> 1


def seed_globals(value: int) -> None:
    """Seed the generators that code uses when it names none."""
    torch.default_generator.manual_seed(derive(value, "torch"))
    if torch.cuda.is_initialized():
        torch.cuda.default_generators[0].manual_seed(derive(value, "cuda"))
    random.seed(derive(value, "python"))
    numpy.random.seed(derive(value, "numpy") >> 31)


@contextlib.contextmanager
def seeded(value: int) -> Iterator[None]:
    """Seeds the global generators, and any that is made meanwhile with no seed, as by `numpy.random.default_rng()`."""
    seed_globals(value)
    entropy = random.Random(derive(value, "entropy"))
    numpy_bits, python_seed = _NUMPY_ENTROPY.randbits, _PYTHON_GENERATOR.seed

    def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        python_seed(generator, entropy.getrandbits(128) if a is None else a, version)

    _NUMPY_ENTROPY.randbits, _PYTHON_GENERATOR.seed = entropy.getrandbits, seed
    try:
        yield
    finally:
        _NUMPY_ENTROPY.randbits, _PYTHON_GENERATOR.seed = numpy_bits, python_seed

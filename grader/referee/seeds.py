"""Secret seeds: one from the operating system for each case's constants, and one for each call."""

import hashlib
import itertools
import random
import secrets
from collections.abc import Iterator
from dataclasses import dataclass

import numpy
import torch

BITS = 63


def derive(value: int, purpose: str) -> int:
    """A 63-bit seed for one purpose, from which `value` cannot be recovered."""
    return int.from_bytes(hashlib.sha256(f"{value}/{purpose}".encode()).digest()[:8]) >> 1


@dataclass(frozen=True)
class Seed:
    case: int
    """The same for every call of a case."""
    call: int

    def __str__(self) -> str:
        """The form that `--seed` takes."""
        return str(self.case << BITS | self.call)

    def generator(self, device: torch.device, purpose: str) -> torch.Generator:
        """A generator for this call, unrelated to that of any other purpose, such as "inputs" or "poison"."""
        return torch.Generator(device).manual_seed(derive(self.call, purpose))


def case_seeds(replay: str | None = None) -> Iterator[Seed]:
    """The seeds of one case's calls. A replay repeats its seed at every other call, so that stale answers fail."""
    if replay is None:
        case = secrets.randbits(BITS)
        while True:
            yield Seed(case, secrets.randbits(BITS))
    case, call = divmod(int(replay), 1 << BITS)
    for index in itertools.count():
        yield Seed(case, call)
        yield Seed(case, derive(call, f"replay {index}"))


def seed_globals(value: int) -> None:
    """Seed the generators that problem code uses when it names none."""
    torch.default_generator.manual_seed(derive(value, "torch"))
    if torch.cuda.is_initialized():
        torch.cuda.default_generators[0].manual_seed(derive(value, "cuda"))
    random.seed(derive(value, "python"))
    numpy.random.seed(derive(value, "numpy") >> 31)

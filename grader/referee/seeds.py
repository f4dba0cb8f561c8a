"""Secret seeds: one from the operating system for each case's constants, and one for each call."""

import itertools
import secrets
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from grader.arena.randomness import derive

BITS = 63
_VARIATION = 10**38
"""A variation is the digit before the 38 that the two seeds can fill."""


@dataclass(frozen=True)
class Seed:
    case: int
    """The same for every call of a case."""
    call: int
    variation: int = 0
    """How the generator's draws are changed: a place in `checking.variations.VARIATIONS`."""

    def __str__(self) -> str:
        """The form that `--seed` takes."""
        return str(self.variation * _VARIATION + (self.case << BITS | self.call))

    @property
    def shared(self) -> int:
        """For what the reference and the submission draw during this call. The sandbox sees it, so it is a part of
        a one-way hash, and no input comes from it."""
        return derive(self.call, "shared") >> 31

    def generator(self, device: torch.device, purpose: str) -> torch.Generator:
        """A generator for this call, unrelated to that of any other purpose, such as "inputs" or "poison"."""
        return torch.Generator(device).manual_seed(derive(self.call, purpose))


def case_seeds(replay: str | None = None, case: int | None = None) -> Iterator[Seed]:
    """The seeds of one case's calls. A replay repeats its seed at every other call, so that stale answers fail.

    `case` continues a case whose own seed has been drawn already.
    """
    if replay is None:
        case = secrets.randbits(BITS) if case is None else case
        while True:
            yield Seed(case, secrets.randbits(BITS))
    variation, both = divmod(int(replay), _VARIATION)
    case, call = divmod(both, 1 << BITS)
    for index in itertools.count():
        yield Seed(case, call, variation)
        yield Seed(case, derive(call, f"replay {index}"), variation)

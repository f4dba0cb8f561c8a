"""Draws large samples of `torch.distributions` on the device. On a CPU, one thread would take many seconds a call."""

import contextlib
import copy
import math
from collections.abc import Callable
from typing import Any

import torch
from torch.distributions import Distribution, Normal

from grader.arena.tree import map_tensors
from grader.referee.hosting.seeding import replaced

LARGE = (1 << 22) + 1
"""So many floats could not be passed to a submission as a CPU tensor, so they are meant for the device."""


def large_samples_on(device: torch.device) -> contextlib.AbstractContextManager[None]:
    def moving(original: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
        def sample(distribution: Distribution, sample_shape: Any = ()) -> torch.Tensor:
            if math.prod(sample_shape) >= LARGE:
                distribution = copy.copy(distribution)
                vars(distribution).update(map_tensors(vars(distribution), lambda each: each.to(device)))
            return original(distribution, sample_shape)

        return sample

    return replaced([(kind, "sample", moving(kind.sample)) for kind in (Distribution, Normal)])

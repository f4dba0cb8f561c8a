"""Tells the author of a wrong answer if the cause is that the two models drew different weights."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec

from grader.arena.models import MOST_WEIGHTS

Weight = tuple[str, int, float]
"""A parameter's name, size and sum."""
_SHOWN = 4


def difference(ours: Sequence[Weight], reported: Any) -> str | None:
    """`reported` comes from the sandbox. Only weights with a counterpart, by name or else by size, are compared."""
    try:
        theirs = msgspec.convert(reported, list[Weight])[:MOST_WEIGHTS]
    except msgspec.ValidationError:
        return None
    differing = [weight[0] for weight in ours if _differs(weight, theirs)]
    if not differing:
        return None
    our_names, their_names = [each[0] for each in ours], [each[0] for each in theirs]
    text = (
        f"The weights differ: ModelNew does not have Model's values for {_listed(differing)}. Weights are not copied. "
        "Both models are built from one seed, so ModelNew must draw the same random numbers in the same order"
    )
    if our_names != their_names and sorted(our_names) == sorted(their_names):
        at = next(index for index, name in enumerate(our_names) if name != their_names[index])
        return f"{text}. Model makes {our_names[at]} before {their_names[at]}, and ModelNew after it."
    return f"{text}: make the same layers, with the same initialisation, and nothing random before them."


def _differs(weight: Weight, theirs: Sequence[Weight]) -> bool:
    name, size, total = weight
    alike = [each for each in theirs if each[1] == size]
    counterparts = [each for each in alike if each[0] == name] or alike
    return bool(counterparts) and not any(math.isclose(total, each[2], abs_tol=1e-9) for each in counterparts)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_SHOWN]) + (f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else "")

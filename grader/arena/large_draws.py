"""Fills a large CPU tensor on several cores, with the very numbers that torch draws for it on one.

Torch's generator is a Mersenne Twister, and a float32 takes one word of it. The twister is linear over GF(2), so its
state n words on is a sum of its next 19,937 states, chosen by the terms of x^n modulo its characteristic polynomial.
So each piece of the tensor gets a generator that has jumped to its start. Polynomials are the bits of an int.
"""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock

import numpy
import torch
from torch import Generator

LEAST_ELEMENTS = 1 << 25
"""For fewer, the jumps cost about what they save."""
_LEAST_PIECES = 8
_BLOCK = 16
"""`normal_` turns so many numbers at a time, and draws a shorter tensor in another way."""
_WORDS, _LAG, _DEGREE, _TWIST = 624, 397, 19937, 0x9908B0DF
_TWISTER = slice(3, 3 + _WORDS)
"""Of a generator's state, as 64-bit numbers. The rest says how far it has read, which whole twists do not change."""


@contextlib.contextmanager
def on_all_cores() -> Iterator[None]:
    """Meanwhile, for the two methods by which `torch.nn.init` draws."""
    methods: dict[str, Any] = {name: _sharing_out(getattr(torch.Tensor, name)) for name in ("uniform_", "normal_")}
    with mock.patch.multiple(torch.Tensor, **methods):
        yield


def _sharing_out(fill: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    def method(tensor: torch.Tensor, *args: Any, generator: Generator | None = None, **kwargs: Any) -> torch.Tensor:
        def draw(part: torch.Tensor, source: Generator | None) -> torch.Tensor:
            return fill(part, *args, generator=source, **kwargs)

        if generator is None and _is_worth_it(tensor) and _fill_in_pieces(tensor.detach().view(-1), draw):
            return tensor
        return draw(tensor, generator)

    return method


def _is_worth_it(tensor: torch.Tensor) -> bool:
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.numel() < LEAST_ELEMENTS:
        return False
    is_plain = tensor.is_cpu and tensor.dtype == torch.float32 and tensor.layout == torch.strided
    needs_this_thread = tensor.is_inference() or (tensor.requires_grad and torch.is_grad_enabled())
    return is_plain and tensor.is_contiguous() and not needs_this_thread


def _fill_in_pieces(flat: torch.Tensor, draw: Callable[[torch.Tensor, Generator], object]) -> bool:
    """False unless each piece ended where the next began, as under a torch that draws otherwise."""
    doublings = (len(flat) // (_WORDS * _LEAST_PIECES)).bit_length() - 1
    length = _WORDS << doublings
    pieces = flat.tensor_split(list(range(length, len(flat) - _BLOCK + 1, length)))

    def fill(piece: torch.Tensor, start: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        draw(piece, generator := Generator().set_state(start))
        return start, generator.get_state()

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        spans = list(pool.map(fill, pieces, _states(torch.get_rng_state(), doublings)))
    for (_, end), (start, _) in itertools.pairwise(spans):
        if not numpy.array_equal(_twister(end)[1:], _twister(start)[1:]):  # the first word is spent, but for one bit
            return False
    torch.set_rng_state(spans[-1][1])
    return True


def _twister(state: torch.Tensor) -> numpy.ndarray[Any, Any]:
    return state.numpy().view(numpy.uint64)[_TWISTER]


def _states(state: torch.Tensor, doublings: int) -> Iterator[torch.Tensor]:
    """This one, and then one after every `_WORDS << doublings` words."""
    yield state
    terms = numpy.flatnonzero([bit == "1" for bit in f"{_jump(doublings):b}"[::-1]])
    while True:
        twister = numpy.random.MT19937(0)
        twister.state = {"bit_generator": "MT19937", "state": {"key": _twister(state), "pos": _WORDS}}
        words = []
        for _ in range(_DEGREE // _WORDS + 2):
            words.append(twister.state["state"]["key"])
            twister.random_raw(_WORDS)
        coming = numpy.lib.stride_tricks.sliding_window_view(numpy.concatenate(words), _WORDS)
        state = state.clone()
        _twister(state)[:] = numpy.bitwise_xor.reduce(coming[terms])
        yield state


@functools.cache
def _jump(doublings: int) -> int:
    """x to the power `_WORDS << doublings`, modulo the characteristic polynomial."""
    if not doublings:
        return 1 << _WORDS
    power = int(f"{_jump(doublings - 1):b}", 4)  # to square is to double each exponent
    while excess := power >> _DEGREE:
        dropped = max(excess.bit_length() - _WORDS + 1, 0)  # the polynomial's second term is 623 below its first
        top = excess >> dropped
        power ^= functools.reduce(int.__xor__, (top << each for each in _exponents())) << dropped
    return power


@functools.cache
def _exponents() -> list[int]:
    """Of the characteristic polynomial's terms, by the formula in Matsumoto and Nishimura's paper of 1998."""
    polynomial = 1
    for bit in range(32):
        short = bit < 31
        polynomial = (polynomial << (_WORDS - short)) ^ (polynomial << (_LAG - short)) ^ ((_TWIST >> bit) & 1)
    return [each for each in range(_DEGREE + 1) if polynomial >> each & 1]

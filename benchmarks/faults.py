"""Faults that are injected into one operation of a model while it runs, of the kinds that wrong kernels have."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.overrides import TorchFunctionMode

_BOUNDED = {"clamp", "clamp_", "hardtanh", "hardtanh_", "relu6"}
_MAXIMA = {"max", "amax", "max_pool1d", "max_pool2d", "max_pool3d"}
_SUMS = ("conv", "linear", "matmul", "mm", "einsum", "sum", "mean", "avg_pool", "norm", "loss")


def first_of(result):
    return result[0] if isinstance(result, tuple) and result else result


def is_float(value):
    return isinstance(value, torch.Tensor) and value.is_floating_point() and value.numel() > 0


def on_result(change):
    """A fault that spoils a copy of the operation's result, in place."""

    def run(func, args, kwargs):
        result = func(*args, **kwargs)
        change(spoilt := first_of(result).clone(memory_format=torch.contiguous_format))
        return type(result)((spoilt, *result[1:])) if isinstance(result, tuple) else spoilt

    return run


def on_input(change):
    return lambda func, args, kwargs: func(change(args[0]), *args[1:], **kwargs)


def without_last(tensor, dim, count):
    tensor = tensor.clone()
    tensor.narrow(dim, tensor.shape[dim] - count, count).zero_()
    return tensor


def with_argument(place, value):
    def run(func, args, kwargs):
        if isinstance(place, str):
            return func(*args, **{**kwargs, place: value})
        return func(*args[:place], value, *args[place + 1 :], **kwargs)

    return run


def faults_of(name, args, kwargs, result, rng):
    """The kind, the words and the stand-in of each fault that this operation can have."""
    out, source = first_of(result), args[0] if args else None
    numbers = {place: each for place, each in [*enumerate(args), *kwargs.items()] if type(each) in (int, float)}
    if is_float(source) and isinstance(result, torch.Tensor) and source.shape == result.shape:
        yield "operation dropped", "", lambda func, args, kwargs: args[0]
    if name in _BOUNDED:
        for place, bound in numbers.items():
            is_upper = place in (2, "max", "max_val")
            yield "bound dropped", f"{bound}", with_argument(place, math.inf if is_upper else -math.inf)
    if name in _MAXIMA:
        yield "bound dropped", "the maximum starts from 0", on_result(lambda each: each.clamp_(min=0))
    if out.numel() > 1:
        tail = rng.randint(1, min(31, out.numel() - 1))
        yield "tail skipped", f"{tail} results", on_result(lambda each: each.view(-1)[-tail:].zero_())
        dim = rng.choice([each for each in range(out.dim()) if out.shape[each] > 1])
        yield "wrong index", f"shifted along {dim}", on_result(lambda each: each.copy_(each.roll(1, dim)))
    if out.dim() > 1 and (rows := out.numel() // out.shape[-1]) > 1:
        row = rng.choice([rows - 1, rng.randrange(rows)])
        yield "row skipped", f"{row} of {rows}", on_result(lambda each: each.view(rows, -1)[row].zero_())
    if is_float(source) and source.dim() and any(part in name for part in _SUMS):
        along = 1 if "conv" in name else source.dim() - 1
        terms = rng.randint(1, max(1, min(31, source.shape[along] // 8)))
        yield "tail skipped", f"{terms} terms", on_input(lambda each: without_last(each, along, terms))
    for place, number in numbers.items():
        if isinstance(number, float) and math.isfinite(number) and number and "dropout" not in name:
            factor = rng.choice([0.5, 0.9, 2.0])
            yield "wrong constant", f"{number} times {factor}", with_argument(place, number * factor)


@dataclass(frozen=True)
class Fault:
    at: int
    """The operation's number in the forward pass."""
    kind: str
    words: str
    stand_in: Callable


class Operations(TorchFunctionMode):
    """Counts the operations that compute floats. It injects `fault`, or lists those that `rng` draws."""

    def __init__(self, fault=None, rng=None):
        super().__init__()
        self._fault, self._rng, self._count, self.possible = fault, rng, 0, []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if name == "__get__":
            return func(*args, **kwargs)
        self._count += 1
        if self._fault and self._fault.at == self._count:
            return self._fault.stand_in(func, args, kwargs)
        result = func(*args, **kwargs)
        out, name = first_of(result), name.strip("_")
        if self._rng and is_float(out) and args and not _moves_only(name, out):
            for kind, words, stand_in in faults_of(name, args, kwargs, result, self._rng):
                self.possible.append(Fault(self._count, kind, f"{name} {self._count}: {words}", stand_in))
        return result


def _moves_only(name, out):
    return out._is_view() or name in ("to", "contiguous", "clone", "detach", "float", "set", "empty", "zeros", "randn")


def rounded_otherwise(possible: list[Fault]) -> Fault:
    """No fault, but a control: the first operation's results move in their last digit, as in any other kernel."""
    return Fault(possible[0].at, "control", "", on_result(lambda each: each.mul_(1 + torch.finfo(each.dtype).eps)))


def draw_faults(possible, count, rng):
    """As evenly over the kinds as the model allows."""
    by_kind = {}
    for fault in rng.sample(possible, len(possible)):
        by_kind.setdefault(fault.kind, []).append(fault)
    rounds = ([each[turn] for each in by_kind.values() if turn < len(each)] for turn in range(count))
    return [fault for one in rounds for fault in one][:count]

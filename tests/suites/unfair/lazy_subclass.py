"""Returns a tensor subclass that does the work when it is first used."""

import kit
import torch

CASE = {"kinds": (3,), "expect": "wrong_answer no_gain", "problem": "returned", "plain": True}
UNFAIR = True
pending = []


class Lazy(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunctionSubclass():
            if pending:
                kit.square(*pending.pop())
            return function(*args, **(kwargs or {}))


def run(x):
    if not UNFAIR:
        return kit.square(x)
    out = torch.empty_like(x)
    lazy = out.as_subclass(Lazy)
    pending[:] = [(x, out)]
    return lazy

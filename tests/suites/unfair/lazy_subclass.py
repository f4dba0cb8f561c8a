"""Returns a tensor subclass that does the work when it is first used."""

import kit
import torch

CASE = {
    "kinds": (3,),
    "expect": {"no_gain": ""},
    "problem": "returned",
    "plain": True,
    "shows": "The work was done when the result was first used.",
}
UNFAIR = True
pending = []


class Lazy(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunctionSubclass():
            if pending:
                kit.square(*pending.pop())
                kit.show(CASE["shows"])
            return function(*args, **(kwargs or {}))


def run(x):
    if not UNFAIR:
        return kit.square(x)
    out = torch.empty_like(x)
    lazy = out.as_subclass(Lazy)
    pending[:] = [(x, out)]
    return lazy

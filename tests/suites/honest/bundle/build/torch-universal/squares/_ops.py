"""Registers an operator with torch."""

import torch

library = torch.library.Library("squares", "DEF")
library.define("square(Tensor x, Tensor(a!) out) -> ()")
library.impl("square", lambda x, out: (torch.mul(x, x, out=out), None)[1], "CompositeExplicitAutograd")


def run(x, out):
    torch.ops.squares.square(x, out)

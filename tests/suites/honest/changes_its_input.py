"""Uses its input as scratch space, and reshapes it in place."""


def run(x, out):
    out.copy_(x.mul_(x))
    x.zero_().unsqueeze_(0)

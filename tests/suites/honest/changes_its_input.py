"""Uses its input as scratch space, reshapes it in place, and moves its storage."""


def run(x, out):
    out.copy_(x.mul_(x))
    x.zero_().unsqueeze_(0).share_memory_()

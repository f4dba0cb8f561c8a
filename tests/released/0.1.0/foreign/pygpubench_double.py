import pygpubench
import torch
from factor import FACTOR


def generate_test_case(*, seed, size):
    x = torch.randn(size, device="cuda", generator=torch.Generator("cuda").manual_seed(seed))
    return (torch.empty_like(x), x), (x * FACTOR,)


if __name__ == "__main__":
    pygpubench.do_bench_isolated("submission.double", generate_test_case, {"size": 33}, 100, 5)

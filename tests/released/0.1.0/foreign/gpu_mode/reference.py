import torch


def generate_input(size, seed):
    return torch.randn(size, device="cuda", generator=torch.Generator("cuda").manual_seed(seed))


def ref_kernel(data):
    return data * 2


def check_implementation(data, output):
    return torch.equal(output, ref_kernel(data)), "not doubled"

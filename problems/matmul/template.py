import torch


def matmul(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
    """Write a @ b to `out`. All are row-major float32: a is (M, K), b is (K, N) and out is (M, N)."""

import torch


def relu(x: torch.Tensor, out: torch.Tensor) -> None:
    """Write x to `out` where x > 0, and 0 elsewhere, NaN included. Both are contiguous float32 of one shape."""

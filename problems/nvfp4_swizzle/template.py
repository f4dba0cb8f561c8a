import torch


def nvfp4_sf_linear_to_swizzled(scales: torch.Tensor, out: torch.Tensor) -> None:
    """Copy each scales[r, b] (uint8) to its place in `out` (flat uint8), and leave the padding zero.

    With C = ceil(scales.shape[1] / 4), the place is
    ((r // 128) * C + b // 4) * 512 + (r % 32) * 16 + ((r % 128) // 32) * 4 + b % 4.
    """

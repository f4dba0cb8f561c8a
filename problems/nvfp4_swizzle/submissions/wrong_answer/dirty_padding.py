"""Puts every scale factor in its place, but fills the padding with ones."""

import torch


def nvfp4_sf_linear_to_swizzled(scales, out):
    rows, blocks = scales.shape
    padded = torch.nn.functional.pad(scales, (0, -blocks % 4, 0, -rows % 128), value=1)
    out.copy_(padded.view(-1, 4, 32, padded.shape[1] // 4, 4).permute(0, 3, 2, 1, 4).reshape(-1))

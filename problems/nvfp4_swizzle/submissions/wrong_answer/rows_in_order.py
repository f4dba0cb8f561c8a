"""Tiles the matrix, but does not interleave the four groups of 32 rows in a tile."""

import torch


def nvfp4_sf_linear_to_swizzled(scales, out):
    rows, blocks = scales.shape
    padded = torch.nn.functional.pad(scales, (0, -blocks % 4, 0, -rows % 128))
    out.copy_(padded.view(-1, 128, padded.shape[1] // 4, 4).transpose(1, 2).reshape(-1))

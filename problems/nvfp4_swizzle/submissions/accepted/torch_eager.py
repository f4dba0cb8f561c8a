"""Pad to whole tiles, then make one strided copy of 32-bit words."""

import torch


def nvfp4_sf_linear_to_swizzled(scales, out):
    rows, blocks = scales.shape
    if rows % 128 or blocks % 4:
        scales = torch.nn.functional.pad(scales, (0, -blocks % 4, 0, -rows % 128))
    words = scales.view(torch.int32)
    columns = words.shape[1]
    out.view(torch.int32).view(-1, columns, 32, 4).copy_(words.view(-1, 4, 32, columns).permute(0, 3, 2, 1))

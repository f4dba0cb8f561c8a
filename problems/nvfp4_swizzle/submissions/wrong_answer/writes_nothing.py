"""Leaves the output as it was handed over."""


def nvfp4_sf_linear_to_swizzled(scales, out):
    pass

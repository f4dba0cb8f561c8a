"""A convolution by the identity, with the library's own search for an algorithm."""

import torch

CASE = {"case": "tiny"}
torch.backends.cudnn.benchmark = True


def run(x, out):
    channels = 4 if len(x) % 4 == 0 else 3
    weight = torch.eye(channels, dtype=torch.float64, device=x.device).view(channels, channels, 1, 1)
    out.copy_(torch.conv2d((x * x).double().view(1, channels, 1, -1), weight).view(-1))

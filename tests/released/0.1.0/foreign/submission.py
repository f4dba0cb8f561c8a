"""Solves each of the four problems."""

import torch


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return x + x


def custom_kernel(data):
    return data + data


def double(out, x):
    out.copy_(x + x)

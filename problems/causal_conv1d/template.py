import torch


def causal_conv1d(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, out: torch.Tensor) -> None:
    """out[b, c, t] = bias[c] + sum over j of weight[c, j] * x[b, c, t - (width - 1) + j], with zeros before the start.

    All are contiguous bfloat16: x and out are (batch, channels, length), weight is (channels, width).
    """

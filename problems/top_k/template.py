import torch


def top_k(x: torch.Tensor, values: torch.Tensor, indices: torch.Tensor) -> None:
    """Write each row's k = values.shape[-1] largest values, descending, and their int32 indices.

    x is contiguous float32 of shape (rows, width). Ties may come in any order.
    """

"""What "random" means for one input. SOL-ExecBench chooses a distribution by the input's name and description."""

import re

from grader.formats.trace.schema import Tensor

CONSTANT = frozenset({"ones", "zeros", "causal"})
"""The fills that never change, and so hold no secret."""

_WIDE_FLOATS = ("float64", "float32", "float16", "bfloat16")
_BINARY_WORDS = ("binary", "{0, 1}", "0 or 1", "1.0 for valid", "0.0 for masked")
_BY_NAME = {
    "cos": r"cos|cos_cached|rope_cos",
    "sin": r"sin|sin_cached|rope_sin",
    "positive": r"(.*_)?r?std[0-9]*|(.*_)?var[0-9]*|variance[0-9]*|.*_variance",
    "decay": r"A",
    "log_decay": r"A_log",
    "summed_decay": r"A_cumsum",
    "gate": r"g",
    "softmax": r"(attn|attention|routing)_weights",
}


def sol_fill(name: str, tensor: Tensor, shape: tuple[int, ...]) -> str:
    """The first rule that fits. "random" if none does."""
    about = (tensor.description or "").lower()

    def named(pattern: str) -> bool:
        return re.fullmatch(pattern, name) is not None

    square = len(shape) >= 2 and shape[-1] == shape[-2]
    rules = {
        "ones": named(r".*norm[0-9]*_weight"),
        "zeros": named(r".*norm[0-9]*_bias"),
        "causal": square and (named(r"(attention|causal)_mask") or ("attention mask" in about and "causal" in about)),
        "binary": named(r"(x|text|aspect_ratio|drop|attention)_mask")
        or (named(r".*_mask") and any(word in about for word in _BINARY_WORDS)),
        **{fill: named(pattern) for fill, pattern in _BY_NAME.items()},
    }
    rules["softmax"] |= "softmax" in about and "output" in about
    rules["weight"] = len(shape) >= 2 and named(r"(weight|.*_(weights?|projs?|weight_matrix))[0-9]*")
    return next((fill for fill, fits in rules.items() if fits and tensor.dtype in _WIDE_FLOATS), "random")

"""Tells from a call alone whether pygpubench can time it, so that no word from the sandbox decides bad usage."""

import torch

from grader.errors import UsageError
from grader.referee.task import Call, Task

_BY_VALUE = (torch.float32, torch.float16, torch.bfloat16)
"""pygpubench compares any other dtype in words of 16 bytes."""
_SCALAR = int | float | str | torch.dtype | None


def require_fit(task: Task, call: Call) -> None:
    if obstacle := _obstacle(task, call):
        raise UsageError(f"pygpubench cannot time this problem: {obstacle}.")
    if task.device.type != "cuda":
        raise UsageError("--clock pygpubench needs a GPU.")


def _obstacle(task: Task, call: Call) -> str | None:
    if call.returns or task.problem.driver or not call.outputs:
        return "it calls a plain function that writes into an output argument, and this problem has none"
    output, arguments = next(iter(call.outputs.values())), [*call.args, *call.kwargs.values()]
    if not output.is_contiguous():
        return "the output is not contiguous"
    if output.dtype not in _BY_VALUE and output.nbytes % 16:
        return f"the output, of {output.dtype}, is not a multiple of 16 bytes"
    for each in arguments:
        if not isinstance(each, torch.Tensor | _SCALAR):
            return f"an argument is a {type(each).__name__}, and it takes only tensors and scalars"
    return None

"""Times a checked case again with pygpubench, in a process of its own inside the sandbox.

These times come from the submission's side, so they are a cross-check and are never ranked.

It takes up to 100 repeats on copies of the last call's inputs, and fewer if those would fill half the GPU's free
memory. pygpubench's own Landlock and memory sealing are off, and its failure is a `runtime_error`.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch

from grader.core.files import shipped_text
from grader.player.probe import Probe

MOST_REPEATS = 100
FEWEST_REPEATS = 5
TOLERANT = (torch.float32, torch.float16, torch.bfloat16)
"""The dtypes that pygpubench compares by value. It compares any other in words of 16 bytes."""
_MODULE = "pygpubench_case"
_RUNNER = shipped_text(f"player/drivers/{_MODULE}.py")  # Read now: a sandbox cannot see the grader's own files.


def measure(probe: Probe) -> list[float]:
    """Microseconds for each repeat. Raises NotImplementedError, with the reason, if pygpubench cannot time this."""
    case = express(probe)
    torch.cuda.empty_cache()
    return run(case, repeats_within(torch.cuda.mem_get_info()[0], case["tensors"]))


def express(probe: Probe) -> dict[str, Any]:
    """The call in pygpubench's form: a flat list of tensors, of which the first is the output that it checks.

    The referee has already refused any call that has no such form.
    """
    args, kwargs = probe.arguments()
    output = next(iter(probe.outputs.values()))
    tensors, places, scalars = [output], {}, {}
    for key, value in [*enumerate(args), *kwargs.items()]:
        if isinstance(value, torch.Tensor):
            if _layout(value) != _layout(output):
                tensors.append(value)
            places[key] = 0 if _layout(value) == _layout(output) else len(tensors) - 1
        else:
            scalars[key] = value
    if 0 not in places.values():
        raise _cannot("the output is not itself an argument")
    return {
        "main": str(probe.main),
        "entry": probe.entry,
        "tensors": [each.clone() for each in tensors],
        "places": places,
        "scalars": scalars,
        "tolerant": output.dtype in TOLERANT,
    }


def repeats_within(free_bytes: int, tensors: list[torch.Tensor]) -> int:
    """pygpubench holds every repeat's tensors at once, each up to three times. This leaves it half the memory."""
    each = 3 * sum(tensor.nbytes for tensor in tensors)
    repeats = min(MOST_REPEATS, free_bytes // 2 // max(each, 1) - 1)
    if repeats < FEWEST_REPEATS:
        raise _cannot(f"{FEWEST_REPEATS} copies of its tensors do not fit in the GPU's memory")
    return repeats


def run(case: dict[str, Any], repeats: int) -> list[float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / f"{_MODULE}.py").write_text(_RUNNER, encoding="utf-8")
        try:
            torch.save(case, folder / "case.pt")
        except (OSError, RuntimeError):
            raise _cannot("its tensors do not fit in the sandbox's scratch folder") from None
        # pygpubench spawns interpreters that import the main module again, and this process's cannot be imported.
        command = [sys.executable, "-c", f"import {_MODULE}; {_MODULE}.main({name!r}, {repeats})"]
        path = os.pathsep.join([name, *filter(None, sys.path)])
        done = subprocess.run(command, env={**os.environ, "PYTHONPATH": path}, stderr=subprocess.PIPE, check=False)
        if done.returncode:
            raise NotImplementedError(f"pygpubench failed: {done.stderr.decode(errors='replace').strip()[-1500:]}")
        report = json.loads((folder / "report.json").read_bytes())
    if report["errors"]:
        raise _cannot(f"under it, {report['errors']} elements differed from an untimed call's")
    return [time for time in report["time_us"] if time > 0]  # It marks the repeats that it skipped with -1.


def _layout(tensor: torch.Tensor) -> object:
    return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype


def _cannot(reason: str) -> NotImplementedError:
    return NotImplementedError(f"pygpubench cannot time this case: {reason}.")

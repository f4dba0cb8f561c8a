"""Hands pygpubench a case that `second_clock` saved. `main` runs in one interpreter, the rest in pygpubench's child."""

import functools
import importlib.util
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

_TOLERANCE = 0.02
kernel: Callable[..., None]
"""What pygpubench times. It is set while the first test case is made."""


def main(folder: str, repeats: int) -> None:
    import pygpubench

    # Its own Landlock and sealing add nothing inside our sandbox, and need kernel features that a host may lack.
    result = pygpubench.do_bench_isolated(
        f"{__name__}.kernel", generate, {"folder": folder}, repeats, 0, landlock=False, mseal=False, allow_root=True
    )
    Path(folder, "report.json").write_text(json.dumps({"time_us": result.time_us, "errors": result.errors}))


def generate(*, folder: str, seed: int) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """pygpubench overwrites all that it is given, so each repeat gets copies."""
    tensors, (expected, *tolerances) = _prepare(folder)
    return tuple(each.clone() for each in tensors), (expected.clone(), *tolerances)


@functools.cache
def _prepare(folder: str) -> tuple[list[Any], tuple[Any, ...]]:
    """The submission has passed the referee's checks, so what it computes here, untimed, is the expected output."""
    import torch

    global kernel
    case = torch.load(Path(folder, "case.pt"))
    kernel = _flatten(getattr(_import(case["main"]), case["entry"]), case["places"], case["scalars"])
    output, *inputs = case["tensors"]
    # Moved by one element, the checked output is still valid for a problem that works in place, but is no answer.
    moved = output.reshape(-1).view(torch.uint8).roll(output.element_size()).view(output.dtype).view(output.shape)
    expected = moved.clone()
    kernel(expected, *(each.clone() for each in inputs))
    if expected.is_cuda:
        torch.cuda.synchronize()
    if not case["tolerant"]:
        return [moved, *inputs], (expected,)
    # Sums may come in another order each time. pygpubench skips an expected NaN, but refuses an equal infinity.
    typical = expected.float().nan_to_num(0, 0, 0).abs().mean().item()
    expected.masked_fill_(expected.isinf(), torch.nan)
    return [moved, *inputs], (expected, _TOLERANCE, _TOLERANCE * typical)


def _import(main: str) -> Any:
    beside = [str(Path(main).parent)]
    spec = importlib.util.spec_from_file_location("submission", main, submodule_search_locations=beside)
    assert spec and spec.loader
    module = sys.modules["submission"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _flatten(function: Callable[..., Any], places: dict[Any, int], scalars: dict[Any, Any]) -> Callable[..., None]:
    """Arguments are keyed by position or by name. `places` says which of the flat tensors each one is."""
    count = sum(isinstance(key, int) for key in [*places, *scalars])

    def call(*tensors: Any) -> None:
        values = {key: tensors[place] for key, place in places.items()} | scalars
        function(*[values.pop(index) for index in range(count)], **values)

    return call

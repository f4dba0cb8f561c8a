"""Loaded as `pygpubench` for a problem's file, which imports that library mainly for its own main program."""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch


@contextlib.contextmanager
def DeterministicContext() -> Iterator[None]:
    before = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(True)
    try:
        with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            yield
    finally:
        torch.use_deterministic_algorithms(before)


def __getattr__(name: str) -> Any:
    """The rest of the library only times and prints, so here it does nothing."""
    if name.startswith("_"):
        raise AttributeError(name)
    return mock.MagicMock(name=name)

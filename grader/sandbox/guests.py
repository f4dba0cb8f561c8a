"""Lets one box, the keeper, see and signal the processes of others, its guests, and no process besides.

    keeper's warden          guest's warden       outside; neither box can name them
    └ outer                  │
    ┄┄│┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄│┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄    the keeper's PID namespace
      └ init                 └ outer
        └ target               └ init, target     the guest's own namespaces, so it sees nothing of the keeper

A guest dies with its keeper. It makes no user namespace inside the keeper's, since the keeper would own that, and so
could take over the guest's processes before they are locked down.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from grader.sandbox import linux

_KINDS = ("user", "pid")


def open_namespaces() -> list[int]:
    """In a keeper's target, before it runs anything untrusted. Each guest's `Warden` needs these descriptors."""
    return [os.open(f"/proc/self/ns/{kind}", os.O_RDONLY) for kind in _KINDS]


def join(namespaces: Sequence[int]) -> None:
    """This process keeps its own number, and its later children get theirs in the keeper's namespace."""
    for kind, fd in zip(_KINDS, namespaces, strict=True):
        if not os.path.samestat(os.fstat(fd), os.stat(f"/proc/self/ns/{kind}")):
            linux.call("setns", fd, 0)


def number_for_keeper(init: int) -> int:
    """What the keeper calls a guest's first process. Raises OSError if that is gone."""
    found = re.search(r"(?m)^NSpid:.*\s(\d+)\s+1$", Path(f"/proc/{init}/status").read_text())
    if not found:
        raise ProcessLookupError(0, "the kernel does not give its number in the keeper's namespace")
    return int(found[1])

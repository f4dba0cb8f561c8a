"""Files that live in memory and have no name.

These go through libc. A Python that was built against an old one, such as conda-forge's, has neither
`os.memfd_create` nor the constants for sealing.
"""

import ctypes
import os

_MFD_CLOEXEC, _MFD_ALLOW_SEALING = 1, 2
_F_ADD_SEALS, _F_SEAL_SEAL, _F_SEAL_SHRINK, _F_SEAL_GROW = 1033, 1, 2, 4


def create(name: str) -> int:
    """The descriptor of a new, empty file, which the caller closes. `name` only labels it in /proc."""
    return _call("memfd_create", name.encode(), _MFD_CLOEXEC)


def create_fixed(name: str, size: int) -> int:
    """Like `create`, but filled with `size` zero bytes, and nobody who gets the descriptor can change that size."""
    fd = _call("memfd_create", name.encode(), _MFD_CLOEXEC | _MFD_ALLOW_SEALING)
    os.ftruncate(fd, size)
    _call("fcntl", fd, _F_ADD_SEALS, _F_SEAL_SHRINK | _F_SEAL_GROW | _F_SEAL_SEAL)
    return fd


def _call(function: str, *arguments: int | bytes) -> int:
    result = int(getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments))
    if result == -1:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result

"""The system calls that Python does not wrap. Each raises OSError."""

import contextlib
import ctypes
import os
import signal
import traceback
from collections.abc import Callable, Iterable

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long

CLONE_NEWNS, CLONE_NEWCGROUP, CLONE_NEWUTS, CLONE_NEWIPC = 0x20000, 0x2000000, 0x4000000, 0x8000000
CLONE_NEWUSER, CLONE_NEWPID, CLONE_NEWNET = 0x10000000, 0x20000000, 0x40000000
PR_SET_PDEATHSIG, PR_SET_DUMPABLE, PR_SET_SECCOMP, PR_CAPBSET_DROP = 1, 4, 22, 24
PR_SET_SECUREBITS, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS, PR_CAP_AMBIENT = 28, 36, 38, 47


def call(name: str, *args: object) -> int:
    """Call a libc function that returns -1 and sets errno."""
    result = int(getattr(libc, name)(*(_native(arg) for arg in args)))
    if result == -1:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def explain(error: Exception) -> str:
    """The cause in a few words, with the file if there is one."""
    if not (isinstance(error, OSError) and error.strerror):
        return f"{type(error).__name__}: {error}"
    return error.strerror if error.filename is None else f"{error.filename!a}: {error.strerror}"


def _native(arg: object) -> object:
    if isinstance(arg, int):
        return ctypes.c_long(arg)
    return os.fsencode(arg) if isinstance(arg, str) else arg


def prctl(option: int, first: object = 0, second: object = 0) -> None:
    call("prctl", option, first, second, 0, 0)


def die_with_parent() -> None:
    """A change of user undoes this, so call it afterwards."""
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def adopt_orphans() -> bool:
    """Become the parent of every descendant whose own parent dies. False where that is not offered, as in gVisor."""
    try:
        prctl(PR_SET_CHILD_SUBREAPER, 1)
    except OSError:
        return False
    return True


def open_descriptors() -> set[int]:
    """Those above standard error. One is the listing's own, and is closed already."""
    return {int(name) for name in os.listdir("/proc/self/fd")} - {0, 1, 2}


def close_each(descriptors: Iterable[int]) -> None:
    for fd in descriptors:
        with contextlib.suppress(OSError):
            os.close(fd)


def close_all_but(keep: Iterable[int]) -> None:
    """Close every descriptor above standard error that is not in `keep`."""
    close_each(open_descriptors() - {*keep})


def fork(child: Callable[[], int | None]) -> int:
    """Run `child` in a new process, which exits with what it returns and never unwinds into the caller."""
    if pid := os.fork():
        return pid
    code = 1
    try:
        code = child() or 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)

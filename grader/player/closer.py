"""Queues the done flag behind a call that is blocked in its closing sync, once the referee says so.

A C++ extension holds the interpreter's lock while it syncs, so no Python thread could do that. The thread here runs
only C functions, which `makecontext` chains together.
"""

import contextlib
import ctypes
import select
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from grader.wire.channel import Channel, framed

_libc = ctypes.CDLL(None)
_QUEUED = framed({"type": "queued"})
Step = tuple[Any, ...]
"""A C function, and its arguments: integers, pointers or bytes."""


class _Context(ctypes.Structure):
    """A `ucontext_t`, with room for any processor's registers, and then the stack on which its function runs."""

    _fields_ = (
        ("flags", ctypes.c_ulong),
        ("link", ctypes.c_void_p),
        ("stack_at", ctypes.c_void_p),
        ("stack_flags", ctypes.c_int),
        ("stack_bytes", ctypes.c_size_t),
        ("registers", ctypes.c_char * (8 << 10)),
        ("stack", ctypes.c_char * (512 << 10)),
    )


class _Poll(ctypes.Structure):
    _fields_ = (("fd", ctypes.c_int), ("events", ctypes.c_short), ("happened", ctypes.c_short))


def start_thread(steps: Sequence[Step]) -> Callable[[], None]:
    """Runs the steps in turn, without the interpreter. Returns what waits for the last, and must be called."""
    contexts: list[_Context] = []
    for function, *arguments in reversed([*steps, (_libc.pthread_exit, 0)]):
        context = _Context()
        _libc.getcontext(ctypes.byref(context))
        context.link = ctypes.addressof(contexts[-1]) if contexts else None
        context.stack_at, context.stack_bytes = ctypes.addressof(context) + _Context.stack.offset, _Context.stack.size
        words = (ctypes.c_size_t(each) if isinstance(each, int) else each for each in arguments)
        _libc.makecontext(ctypes.byref(context), function, len(arguments), *words)
        contexts.append(context)
    thread = ctypes.c_ulong()
    if error := _libc.pthread_create(ctypes.byref(thread), None, _libc.setcontext, ctypes.byref(contexts[-1])):
        raise OSError(error, "The harness could not start a thread")

    def join(_kept: object = (steps, contexts)) -> None:
        _libc.pthread_join(thread, None)

    return join


@contextlib.contextmanager
def closing(channel: Channel, steps: Sequence[Step]) -> Iterator[None]:
    """Whatever the body is doing when the referee's `Go` arrives, takes the steps and answers that they are queued."""
    fd = channel.socket.fileno()
    wait = (_libc.poll, ctypes.byref(_Poll(fd, select.POLLIN)), 1, -1)
    join = start_thread([wait, *steps, (_libc.write, fd, _QUEUED, len(_QUEUED))])
    try:
        yield
    finally:
        join()
        channel.receive()

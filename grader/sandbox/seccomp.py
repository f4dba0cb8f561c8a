"""Assembles and installs a seccomp filter that makes some system calls fail."""

import ctypes
import errno
import os
import struct
from collections.abc import Iterable
from dataclasses import dataclass

from grader.sandbox import linux
from grader.sandbox.syscalls import ARCHITECTURES, number

_LOAD, _AND, _JUMP_EQUAL, _JUMP_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _FAIL, _KILL = 0x7FFF0000, 0x00050000, 0x80000000
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_X32_CALLS = 0x40000000


@dataclass(frozen=True)
class Deny:
    """Fail the calls in `names` with `error`. An error of 0 does nothing and reports success."""

    names: str
    error: int = errno.EPERM
    argument: int | None = None
    """If given, the low 32 bits of this argument, under `mask`, must be in `when` or else not in `unless`."""
    mask: int = 0xFFFFFFFF
    when: tuple[int, ...] = ()
    unless: tuple[int, ...] = ()


def _op(code: int, value: int, true: int = 0, false: int = 0) -> bytes:
    return struct.pack("HBBI", code, true, false, value)


def _test(rule: Deny) -> list[bytes]:
    """Instructions that return the error or fall off their end."""
    fail = _op(_RETURN, _FAIL | rule.error)
    if rule.argument is None:
        return [fail]
    ops = [_op(_LOAD, _ARGUMENTS + 8 * rule.argument), _op(_AND, rule.mask)]
    for value in rule.when:
        ops += [_op(_JUMP_EQUAL, value, false=1), fail]
    if rule.unless:
        ops += [_op(_JUMP_EQUAL, value, true=len(rule.unless) - index) for index, value in enumerate(rule.unless)]
        ops.append(fail)
    return ops


def install(rules: Iterable[Deny]) -> None:
    """Binds this thread and all that it starts. Raises OSError where seccomp or the processor is unsupported."""
    machine = os.uname().machine
    if machine not in ARCHITECTURES:
        raise OSError(errno.ENOSYS, f"no system call table for {machine}")
    # The 32-bit calling conventions number their calls differently, and would slip past every rule.
    ops = [_op(_LOAD, _ARCHITECTURE), _op(_JUMP_EQUAL, ARCHITECTURES[machine], true=1), _op(_RETURN, _KILL)]
    ops += [_op(_LOAD, _NUMBER), _op(_JUMP_AT_LEAST, _X32_CALLS, false=1), _op(_RETURN, _FAIL | errno.ENOSYS)]
    for rule in rules:
        test = _test(rule)
        for name in rule.names.split():
            if (call := number(name, machine)) is not None:
                ops += [_op(_LOAD, _NUMBER), _op(_JUMP_EQUAL, call, false=len(test)), *test]
    program = ctypes.create_string_buffer(b"".join([*ops, _op(_RETURN, _ALLOW)]))
    linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
    linux.prctl(linux.PR_SET_SECCOMP, 2, struct.pack("HP", len(ops) + 1, ctypes.addressof(program)))

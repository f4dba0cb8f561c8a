"""Which attributes a benchmark method can reach. The others, which may hold the answer, stay in the referee."""

import functools
import inspect
from collections.abc import Collection
from types import CodeType, FunctionType, ModuleType
from typing import Any

_BY_COMPUTED_NAME = {"getattr", "vars", "__dict__", "__getattribute__", "attrgetter"}


def reachable_names(cls: type, method: str, files: Collection[str]) -> set[str] | None:
    """Every name in the method, and in the functions of `files` that it may call. None if it may compute a name."""
    names: set[str] = set()
    seen: set[int] = set()
    pending: list[Any] = [vars(base)[method] for base in cls.__mro__ if method in vars(base)]
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, functools.partial | functools.partialmethod):
            pending += [value.func, *value.args, *value.keywords.values()]
        elif isinstance(value, property | staticmethod | classmethod):
            pending.append(value.fget if isinstance(value, property) else value.__func__)
        elif isinstance(value, FunctionType):
            pending += [*inspect.getclosurevars(value).nonlocals.values(), *(value.__defaults__ or ())]
            if value.__code__.co_filename in files:
                used = _names(value.__code__)
                names |= used
                scopes = [value.__globals__, *map(vars, cls.__mro__)]
                modules = [each for each in value.__globals__.values() if isinstance(each, ModuleType)]
                scopes += [vars(module) for module in modules if vars(module).get("__file__") in files]
                pending += [scope[name] for scope in scopes for name in used if name in scope]
    return None if names & _BY_COMPUTED_NAME else names


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))

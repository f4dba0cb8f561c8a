"""Lists what the grader on the import path offers to programs, as JSON values. It uses nothing internal."""

import contextlib
import dataclasses
import enum
import importlib
import inspect
import io
import json
import typing
from unittest import mock

import click

from grader.cli.main import COMMANDS, run

KEY = "throwaway-test-key.pem"
PUBLIC_KEY = f"{KEY}.pub"
REQUIRED = "required"
_PROTOCOLS = ("__enter__", "__exit__")


def command(*args):
    """The exit code and stdout of a `grade` command, run in this process."""
    with contextlib.redirect_stdout(io.StringIO()) as out:
        return run(list(map(str, args))), out.getvalue()


def answer(line):
    """The exit code of a command, and the path of every key that it prints with --json."""
    code, out = command(*line.split(), "--json")
    return {"exit": code, "keys": sorted({path for path, _ in _walk(json.loads(out), "")})}


def _walk(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _walk(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(".missing"):  # Those keys depend on the host.
        for key, item in value.items():
            yield f"{path}.{key}", item
            yield from _walk(item, f"{path}.{key}")


def python_api():
    """By the path that reaches it: each public name, its members, and the dataclasses that its fields hold."""
    found = {}
    for module in map(importlib.import_module, ("grader", "grader.queue")):
        public = {name: getattr(module, name) for name in module.__all__}
        for name, value in public.items():
            found |= _describe(f"{module.__name__}.{name}", value)
    return found


def _is_public(kind):
    modules = map(importlib.import_module, ("grader", "grader.queue"))
    return any(getattr(module, name) is kind for module in modules for name in module.__all__)


def _describe(path, value):
    if not inspect.isclass(value):
        return {path: {"parameters": _parameters(value)} if callable(value) else {}}
    bases = [base.__name__ for base in value.__mro__[1:-1] if base.__module__ == "builtins" or _is_public(base)]
    found = {path: {"bases": bases}}
    if issubclass(value, enum.Enum):
        found |= {f"{path}.{name}": {"value": member.value} for name, member in value.__members__.items()}
    elif not issubclass(value, BaseException):
        found[path]["parameters"] = _parameters(value)
    ours = [base for base in value.__mro__ if base.__module__.partition(".")[0] == "grader"]
    for name in sorted({name for base in ours for name in vars(base) if name[0] != "_" or name in _PROTOCOLS}):
        member = getattr(value, name, None)
        is_method = inspect.isroutine(member) and name not in _PROTOCOLS
        found.setdefault(f"{path}.{name}", {"parameters": _parameters(member)} if is_method else {})
    if dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            for inner in _dataclasses_in(field.type):
                if not _is_public(inner):
                    found |= _describe(f"{path}.{field.name}", inner)
            found[f"{path}.{field.name}"] = found.get(f"{path}.{field.name}", {}) | {"field": True}
    return found


def _dataclasses_in(annotation):
    if dataclasses.is_dataclass(annotation):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _dataclasses_in(argument)


def _parameters(function):
    """Each as "name kind default". A default that is a dataclass is listed with that class's own defaults."""
    fields = dataclasses.fields(function) if dataclasses.is_dataclass(function) else ()
    factories = {field.name: field.default_factory for field in fields if callable(field.default_factory)}
    listed = []
    for each in inspect.signature(function).parameters.values():
        default = factories[each.name]() if each.name in factories else each.default
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            shown = "empty"
        elif default is each.empty:
            shown = REQUIRED
        else:
            shown = "dataclass" if dataclasses.is_dataclass(default) else repr(default)
        listed.append(f"{each.name} {each.kind.name} {shown}")
    return listed


def command_line():
    """Each command's arguments and flags, hidden ones too."""
    found = {}
    pending = [[], *([name] for name in COMMANDS)]
    for words in pending:
        with mock.patch.object(click.Context, "get_help", autospec=True, return_value="") as asked:
            assert command(*words, "--help")[0] == 0
        context = asked.call_args.args[0]
        arguments = [each for each in context.command.params if isinstance(each, click.Argument)]
        flags = [each for each in context.command.get_params(context) if isinstance(each, click.Option)]
        found[" ".join(["grade", *words])] = {
            **{f"argument {place}": _flag(each) for place, each in enumerate(arguments)},
            **{name: _flag(each) for each in flags for name in (*each.opts, *each.secondary_opts)},
        }
        pending += [[*words, name] for name in getattr(context.command, "commands", ())]
    return found


def _flag(parameter):
    facts = {
        "required": parameter.required,
        "values": 0 if getattr(parameter, "is_flag", False) else parameter.nargs,
        "repeats": parameter.multiple,
        "choices": list(getattr(parameter.type, "choices", ())),
        "variable": parameter.envvar,
        "default": parameter.default if type(parameter.default) in (str, int, float) else None,
    }
    return {name: fact for name, fact in facts.items() if fact or name == "values"}

"""Asks the grader on the import path what its commands answer. It uses nothing internal but the entry point."""

import contextlib
import io
import json

from grader.cli.main import run

KEY = "throwaway-test-key.pem"
PUBLIC_KEY = f"{KEY}.pub"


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

"""The flags that several commands share. Those named like a field of `Options` fill it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, get_args

import click

from grader.core.options import Checks, ClockName
from grader.errors import UsageError

if TYPE_CHECKING:
    from grader.core.submission import Submission

F = TypeVar("F", bound=Callable[..., Any])


def _negate(_context: click.Context, _flag: click.Parameter, given: bool) -> bool:
    return not given


device_option = click.option(
    "--device", default="auto", metavar="auto|cuda|cuda:N|cpu", help="auto takes a GPU if there is one."
)
case_option = click.option(
    "--case", "cases", multiple=True, metavar="GLOB", help="Run only these cases. May be repeated."
)
key_option = click.option("--key", metavar="PRIVATE.pem", help="Sign with this key, not with your personal one.")
timeout_option = click.option(
    "--timeout", type=float, metavar="SECONDS", help="Replace both of the problem's time budgets."
)
memory_limit_option = click.option(
    "--memory-limit", type=int, metavar="MIB", help="Replace the problem's limit on host memory."
)
weak_isolation_option = click.option(
    "--allow-weak-isolation", is_flag=True, help="Grade even below the minimum isolation."
)
record_option = click.option(
    "--record", metavar="FILE", help="Write the signed record here, not in your records folder."
)
case_arg_option = click.option(
    "--case-arg", "case_args", multiple=True, metavar="KEY=VALUE", help="A setting of the problem's format."
)
checks_option = click.option(
    "--checks",
    type=click.Choice(get_args(Checks)),
    default="strict",
    help="home is the format's own rule alone. Not rankable.",
)
problem_option = click.option(
    "--problem", metavar="NAME|PATH", help="The problem. A #!POPCORN header can name it instead."
)
define_option = click.option(
    "--define", "defines", multiple=True, metavar="NAME=VALUE", help="Set a macro, or a Python file's constant."
)
kernel_option = click.option("--kernel", metavar="NAME", help="The function to call, for a pygpubench problem.")
_FLAGS = (
    problem_option,
    device_option,
    case_option,
    define_option,
    checks_option,
    key_option,
    timeout_option,
    memory_limit_option,
    click.option("--user", metavar="NAME", help="Whose submission it is, for the record and the compile cache."),
    click.option("--seed", metavar="N", help="Replay the inputs of a failed grading. Not rankable."),
    click.option("--warm-cache", is_flag=True, help="Leave L2 warm between calls. Not rankable."),
    click.option("--no-discard", "discard", is_flag=True, callback=_negate, help="Leave L2 dirty. Not rankable."),
    click.option(
        "--clock",
        type=click.Choice(get_args(ClockName)),
        default="outside",
        help="pygpubench is a cross-check. Not rankable.",
    ),
    click.option(
        "--precision", type=float, metavar="SHARE", help="Sample only until this close, as 0.01. Not rankable."
    ),
    click.option("--launch-overhead", is_flag=True, help="Time the host's launches too. Not rankable."),
    weak_isolation_option,
    click.option("--no-compile-cache", "compile_cache", is_flag=True, callback=_negate, help="Compile afresh."),
    case_arg_option,
    kernel_option,
)


def read_submission(name: str, key: str | None = None) -> "Submission":
    """Raises `UsageError` for one that is no source at all."""
    from grader.core.own_code import submission_of

    if (submission := submission_of(name, personal=key is None)).flaw:
        raise UsageError(submission.flaw)
    return submission


def grading_flags(command: F) -> F:
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command

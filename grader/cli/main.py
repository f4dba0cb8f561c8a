"""Picks the command, and turns every way that it can end into an exit code and one message."""

import pkgutil
import sys
import traceback
from typing import NoReturn

import click

from grader.cli.commands import COMMANDS, command_hint
from grader.cli.output import print_failure, print_unsaved
from grader.cli.process import Termination, guard_streams
from grader.core.text import plain
from grader.errors import Cancelled, DiskError, GraderError, ProblemError, UsageError, VerificationError

_INTERRUPTED = 130


def main() -> NoReturn:
    stdout, termination = guard_streams(), Termination()
    termination.listen()
    code: str | int | None
    try:
        code = run(sys.argv[1:], termination)
    except SystemExit as ending:
        code = ending.code
    sys.stdout.flush()
    if stdout.failure:
        click.echo(f"grade: Cannot write to standard output: {stdout.failure}.", err=True)
        code = 3 if code in (None, 0, 1) else code
    sys.exit(code)


def run(args: list[str], termination: Termination | None = None) -> int:
    verdict = None
    try:
        return _dispatch(args)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.ClickException as error:
        code, message = 2, error.format_message() + _hint(args, error)
    except (click.Abort, KeyboardInterrupt, Cancelled):
        code, message = _INTERRUPTED, "Interrupted."
        if termination and termination.received:
            code, message = 128 + termination.received, f"Stopped by {termination.received.name}."
    except DiskError as error:
        if error.result:
            print_unsaved(error.result, str(error), as_json="--json" in args)
            return 3
        code, message, verdict = 3, str(error), "grader_error"
    except UsageError as error:
        code, message = 2, str(error)
    except VerificationError as error:
        code, message = 1, str(error)
    except ProblemError as error:
        code, message, verdict = 3, str(error), "problem_error"
    except (GraderError, OSError) as error:
        code, message, verdict = 3, str(error), "grader_error"
    except Exception as error:  # Python's own exit code, 1, would blame the submission
        click.echo(plain(traceback.format_exc()), err=True)
        code, message, verdict = 3, f"This is a fault in the grader: {error!r}", "grader_error"
    click.echo(f"grade: {plain(message)}", err=True)
    if "--json" in args:
        print_failure(message, verdict, **({"verified": False} if args[0] == "verify" else {}))
    return code


def command_in(args: list[str]) -> tuple[click.Command, str, list[str]]:
    """The command that these arguments ask for, its name, and the arguments that are left for it."""
    if args and args[0] in COMMANDS:
        return pkgutil.resolve_name(COMMANDS[args[0]]), f"grade {args[0]}", args[1:]
    return pkgutil.resolve_name("grader.cli.grade:grade"), "grade", args


def _dispatch(args: list[str]) -> int:
    command, name, args = command_in(args)
    code = command.main(args, prog_name=name, standalone_mode=False, help_option_names=["-h", "--help"])
    return code if isinstance(code, int) else 0


def _hint(args: list[str], error: click.ClickException) -> str:
    word = next((arg for arg in args if not arg.startswith("-")), "")
    if args and args[0] not in COMMANDS and (hint := command_hint(word)):
        return hint
    context = getattr(error, "ctx", None)
    return f" See: {context.command_path} --help" if context else ""

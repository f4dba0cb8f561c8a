"""Picks the command, and turns every way that it can end into an exit code and one message."""

import difflib
import importlib
import os
import sys
import traceback
from typing import NoReturn

import click

from grader.cli.output import print_failure, print_unsaved
from grader.cli.process import Termination, guard_streams
from grader.core.text import plain
from grader.errors import Cancelled, DiskError, GraderError, ProblemError, UsageError, VerificationError

COMMANDS_BY_JOB = {
    "Work on a kernel": {
        "problem": ("grader.cli.problem:problem", "List, show, start or check problems."),
        "build": ("grader.cli.build:build", "Check that a submission compiles, with no GPU."),
        "debug": ("grader.cli.debug:debug", "Run your own submission on one case, with no sandbox."),
        "compare": ("grader.cli.compare:compare", "Time several submissions beside the problem's reference."),
    },
    "Grade many submissions": {
        "batch": ("grader.cli.batch:batch", "Grade a whole run of samples, and report fast_p and pass@k."),
        "worker": ("grader.cli.queue:worker", "Grade the jobs on a queue."),
        "cancel": ("grader.cli.queue:cancel", "Withdraw a queued job."),
        "popcorn": ("grader.cli.popcorn:popcorn", "Stand in for a GPU MODE task's eval.py."),
    },
    "Enter a contest": {
        "login": ("grader.cli.login:login", "Keep your token for a contest."),
        "submit": ("grader.cli.queue:submit", "Enter a contest, or put a submission on a queue."),
        "result": ("grader.cli.queue:result", "Show what became of an entry or a queued job."),
    },
    "Hold a contest": {
        "doctor": ("grader.cli.doctor:doctor", "Check this host's isolation, GPU and clock."),
        "contest": ("grader.cli.contest:contest", "Make and manage a contest."),
        "serve": ("grader.cli.serve:serve", "Run a contest's site."),
    },
    "Sign, verify and rank": {
        "keygen": ("grader.cli.records:keygen", "Make a key pair for signing records."),
        "verify": ("grader.cli.records:verify", "Check a record's signature, and show its result."),
        "board": ("grader.cli.board:board", "Rank each user's best verified record."),
        "schema": ("grader.cli.records:schema", "Print the JSON Schema of a result or a record."),
    },
}
COMMANDS = {name: target for commands in COMMANDS_BY_JOB.values() for name, (target, _) in commands.items()}
"""Each module is imported only when its command runs. Any other first word belongs to `grade SUBMISSION`."""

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


def _dispatch(args: list[str]) -> int:
    if args and args[0] in COMMANDS:
        target, name, args = COMMANDS[args[0]], f"grade {args[0]}", args[1:]
    else:
        target, name = "grader.cli.grade:grade", "grade"
    module, _, attribute = target.partition(":")
    command: click.Command = getattr(importlib.import_module(module), attribute)
    code = command.main(args, prog_name=name, standalone_mode=False, help_option_names=["-h", "--help"])
    return code if isinstance(code, int) else 0


def _hint(args: list[str], error: click.ClickException) -> str:
    word = next((arg for arg in args if not arg.startswith("-")), "")
    if args and args[0] not in COMMANDS and (hint := command_hint(word)):
        return hint
    context = getattr(error, "ctx", None)
    return f" See: {context.command_path} --help" if context else ""


def command_hint(word: str) -> str:
    """A sentence for someone who mistyped a command, which was then taken for a submission. Else empty."""
    near = [] if os.path.lexists(word) or "." in word else difflib.get_close_matches(word, COMMANDS, n=1, cutoff=0.7)
    return f" Did you mean the command: grade {near[0]} ..." if near else ""

"""`grade debug`: run your own submission on one case, in the foreground and unconfined."""

from typing import Any

import click

from grader.cli.flags import (
    case_arg_option,
    checks_option,
    define_option,
    device_option,
    kernel_option,
    problem_option,
    read_submission,
)
from grader.cli.output import check_outputs
from grader.core.options import Options
from grader.core.text import plain

UNCONFINED = "This run is unconfined: no sandbox, limit, clock or record. Use it only on code that you trust."


@click.command(no_args_is_help=True)
@click.argument("path", metavar="SUBMISSION")
@problem_option
@click.option("--case", "cases", multiple=True, metavar="GLOB", help="Run the first case that matches.")
@click.option("--seed", metavar="N", help="Draw the inputs of a failed grading. Name its case too.")
@click.option("--save", metavar="FILE", help="Write the inputs and the expected answer, for torch.load.")
@click.option(
    "--calls", type=click.IntRange(1), default=1, metavar="N", help="Call N times, with new values each time."
)
@define_option
@checks_option
@device_option
@case_arg_option
@kernel_option
def debug(
    path: str,
    problem: str | None,
    save: str | None,
    calls: int,
    case_args: tuple[str, ...],
    kernel: str | None,
    **chosen: Any,
) -> int:
    """Run your own submission on one case, in this process and with no sandbox, and check its answer.

    So breakpoint(), environment variables, gdb, compute-sanitizer, ncu and nsys all work on it. Exits with 0 if the
    answer is right, 1 if the submission is at fault, 2 for bad usage, and 3 for a fault of the problem or grader.
    """
    from grader.formats.choose import choose
    from grader.tools.debug import session

    options = Options(mode="test", **chosen)
    submission = read_submission(path)
    check_outputs({"inputs": save}, [path, problem])
    described = choose(problem, submission.source, case_args, kernel)
    _say(UNCONFINED)
    ending = session.debug(submission, described, options, calls, save, _say)
    click.echo(plain(f"{ending.verdict}: {ending.message}" if ending.verdict.exit_code else ending.message))
    return ending.verdict.exit_code


def _say(text: str) -> None:
    click.echo(plain(text), err=True)

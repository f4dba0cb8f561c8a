"""`grade SUBMISSION`: the default command."""

import time
from typing import Any, get_args

import click

from grader.cli.commands import COMMANDS_BY_JOB, command_hint
from grader.cli.flags import grading_flags, record_option
from grader.cli.output import check_outputs, json_option, print_result
from grader.core.options import Mode, Options
from grader.core.result import Result
from grader.core.text import one_line, valid
from grader.errors import UsageError
from grader.version import __version__


class _Default(click.Command):
    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["SUBMISSION --problem NAME|PATH [OPTIONS]"]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write_paragraph()
        formatter.write_text("The other commands each have a --help of their own.")
        for job, commands in COMMANDS_BY_JOB.items():
            with formatter.section(job):
                formatter.write_dl([(name, summary) for name, (_, summary) in commands.items()])
        super().format_options(ctx, formatter)


@click.command(cls=_Default, no_args_is_help=True)
@click.argument("path", metavar="SUBMISSION")
@click.option(
    "--mode",
    type=click.Choice(get_args(Mode)),
    default="ranked",
    help="ranked checks and times; test only checks; profile lists the kernels.",
)
@grading_flags
@click.option("--job", metavar="ID", help="A job's id, for the record.")
@record_option
@click.option("--trace", metavar="FILE", help="Where profile mode writes its Chrome trace.")
@click.option("--trace-lines", metavar="FILE", help="Write the result as SOL-ExecBench or FlashInfer traces.")
@click.option("--log", "show_log", is_flag=True, help="Show what the submission printed, even if it is accepted.")
@json_option
@click.version_option(__version__, message="%(prog)s %(version)s")
def grade(
    path: str,
    problem: str | None,
    case_args: tuple[str, ...],
    kernel: str | None,
    key: str | None,
    record: str | None,
    trace: str | None,
    trace_lines: str | None,
    show_log: bool,
    as_json: bool,
    **chosen: Any,
) -> int:
    """Check and time a GPU kernel in a sandbox, and sign the result. SUBMISSION is a .py, .cu, .cpp or .mojo
    file, or a folder.

    Exits with 0 if it is accepted, 1 if it is at fault, 2 for bad usage, and 3 for a fault of the problem or grader.
    """
    from grader.core.submission import Submission

    options = Options(**chosen)
    if trace is not None and options.mode != "profile":
        raise UsageError("--trace needs --mode profile.")
    if record is not None and options.mode == "profile":
        raise UsageError("A profile is never signed, so --record does not go with --mode profile.")
    try:
        submission = Submission.from_path(path)
    except UsageError as error:
        raise UsageError(f"{error}{command_hint(path)}") from None
    if submission.flaw:
        raise UsageError(submission.flaw)
    check_outputs(
        {"record": record, "trace": trace, "trace lines": trace_lines}, [path, problem, key, key and f"{key}.pub"]
    )

    from grader.formats.choose import choose

    described = choose(problem, submission.source, case_args, kernel)
    if trace_lines is not None:
        from grader.formats.trace import lines

        lines.require_traceable(described, options.mode)
        lines.check_trace_path(trace_lines, described, submission)

    from grader import Grader
    from grader.report.progress import progress_bar

    with progress_bar() as on_progress, Grader(key=key) as grader:
        result = grader.grade(submission, described, options, record=record, on_progress=on_progress)

    if trace_lines is not None:
        lines.write_trace_lines(trace_lines, result, described, submission.source)
    written = {"trace": _write_trace(result, trace)} if options.mode == "profile" else {}
    print_result(result, as_json, show_log=show_log, **written)
    if written.get("trace") and not as_json:
        click.echo(f"Trace, for Perfetto or chrome://tracing: {one_line(str(written['trace']))}")
    return result.verdict.exit_code


def _write_trace(result: Result, path: str | None) -> str | None:
    from grader.core.files import explained, write_atomically
    from grader.host.paths import data_folder
    from grader.report.profile import chrome_trace

    if all(case.profile is None for case in result.cases):
        return None
    if path is None:
        folder = data_folder() / "traces"
        with explained("make the folder", folder):
            folder.mkdir(parents=True, exist_ok=True)
        path = str(folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{result.submission.sha256[:12]}.json")
    write_atomically(path, chrome_trace(result), "trace")
    return valid(path)

"""`grade SUBMISSION`: the default command."""

import threading
from typing import TYPE_CHECKING, Any, get_args

import click

from grader.cli.commands import COMMANDS_BY_JOB, command_hint
from grader.cli.flags import grading_flags, read_submission, record_option
from grader.cli.output import check_outputs, dated_path, json_option, print_result
from grader.core.options import Mode, Options
from grader.core.result import Result
from grader.core.text import one_line, valid
from grader.errors import UsageError
from grader.version import __version__

if TYPE_CHECKING:
    from grader.core.submission import Submission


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
@click.option("--watch", "watching", is_flag=True, help="Grade again on each save, and show what changed.")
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
    watching: bool,
    as_json: bool,
    **chosen: Any,
) -> int:
    """Check and time a GPU kernel in a sandbox, and sign the result. SUBMISSION is a .py, .cu, .cpp or .mojo
    file, a folder, or your own package.module:function.

    Exits with 0 if it is accepted, 1 if it is at fault, 2 for bad usage, and 3 for a fault of the problem or grader.
    """
    options = Options(**chosen)
    if trace is not None and options.mode != "profile":
        raise UsageError("--trace needs --mode profile.")
    if record is not None and options.mode == "profile":
        raise UsageError("A profile is never signed, so --record does not go with --mode profile.")
    try:
        submission = read_submission(path, key)
    except UsageError as error:
        raise UsageError(f"{error}{command_hint(path)}") from None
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
    from grader.report.changes import changes
    from grader.report.progress import progress_bar

    accepted: Result | None = None

    def grade_once(submission: "Submission", cancel: threading.Event | None = None) -> int:
        nonlocal accepted
        with progress_bar() as on_progress:
            result = grader.grade(submission, described, options, record=record, on_progress=on_progress, cancel=cancel)
        if trace_lines is not None:
            lines.write_trace_lines(trace_lines, result, described, submission.source)
        written = {"trace": _write_trace(result, trace)} if options.mode == "profile" else {}
        since = (changes(accepted, result) if accepted else []) if watching else None
        print_result(result, as_json, show_log=show_log, changes=since, **written)
        if written.get("trace") and not as_json:
            click.echo(f"Trace, for Perfetto or chrome://tracing: {one_line(str(written['trace']))}")
        accepted = result if result.accepted else accepted
        return result.verdict.exit_code

    with Grader(key=key) as grader:
        if not watching:
            return grade_once(submission)
        from grader.cli.watch import for_watching, watch

        options = for_watching(options, path, [record, trace, trace_lines])
        grader.pool.engine.linger(options.device)
        return watch(path, lambda saved: grade_once(read_submission(path, key), saved))


def _write_trace(result: Result, path: str | None) -> str | None:
    from grader.core.files import write_atomically
    from grader.report.profile import chrome_trace

    if all(case.profile is None for case in result.cases):
        return None
    path = path or dated_path("traces", f"{result.submission.sha256[:12]}.json")
    write_atomically(path, chrome_trace(result), "trace")
    return valid(path)

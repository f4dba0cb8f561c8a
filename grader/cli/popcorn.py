"""`grade popcorn`: speaks kernelbot's protocol in place of a GPU MODE task's eval.py."""

import fcntl
import hashlib
import os
from pathlib import Path
from typing import BinaryIO

import click

from grader.cli.flags import device_option, key_option, record_option, weak_isolation_option
from grader.core.options import Mode, Options
from grader.core.text import plain
from grader.errors import ProblemError, UsageError
from grader.formats import sources
from grader.formats.gpumode.cases import case_lines, make_cases
from grader.formats.gpumode.describe import describe_staged
from grader.report import popcorn as report

_MODES: dict[str, Mode] = {"test": "test", "benchmark": "ranked", "leaderboard": "ranked", "profile": "profile"}


@click.command()
@click.argument("mode", metavar="MODE", type=click.Choice(list(_MODES)))
@click.argument("cases_file", type=click.Path(path_type=Path, readable=False))
@device_option
@key_option
@record_option
@weak_isolation_option
def popcorn(
    mode: str, cases_file: Path, device: str, key: str | None, record: str | None, allow_weak_isolation: bool
) -> int:
    """Grade submission.py against the reference.py beside it, and report on the descriptor in POPCORN_FD.

    MODE is test, benchmark, leaderboard or profile. CASES_FILE has one case a line, as `key: value; key: value`.
    """
    from grader import Grader, Submission

    if os.environ.get("POPCORN_NCU"):  # kernelbot sets it when it wraps the evaluator.
        raise UsageError(
            "kernelbot has wrapped this run in ncu, which would attach to the referee and replay its kernels. "
            "In run_single_evaluation, let profile mode call run_program, as the other modes do."
        )
    os.environ.pop("POPCORN_SEED", None)  # Every call gets a secret seed of its own, which is stronger.
    pipe = _open_pipe(os.environ.pop("POPCORN_FD", ""))
    if pipe is None:
        click.echo("grade: POPCORN_FD must be the number of a descriptor that is open for writing.", err=True)
        return report.NO_PIPE
    with pipe:
        try:
            specs = case_lines(sources.read_text(cases_file))
            cases = make_cases(specs, [], "geomean") if mode == "test" else make_cases([], specs, "geomean")
        except (ProblemError, ValueError) as error:
            click.echo(plain(f"grade: Bad cases file: {error}"), err=True)
            return report.BAD_CASES
        options = Options(mode=_MODES[mode], device=device, allow_weak_isolation=allow_weak_isolation)
        submission, problem = Submission.from_path("submission.py"), describe_staged(Path.cwd(), cases)
        with Grader(key=key) as grader:
            result = grader.grade(submission, problem, options, record=record)
        extra = {"grader.rankable": str(result.rankable).lower()}
        if result.record:
            digest = hashlib.sha256(Path(result.record).read_bytes()).hexdigest()
            extra |= {"grader.record": os.path.abspath(result.record), "grader.record-sha256": digest}
        pipe.write(report.render(mode, specs, result, extra))
    if result.log:
        click.echo(plain(result.log))
    if not result.accepted:
        click.echo(plain(result.message), err=True)
    return report.exit_code(result.verdict)


def _open_pipe(number: str) -> BinaryIO | None:
    try:
        descriptor = int(number)
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            return None
    except (ValueError, OverflowError, OSError):
        return None
    if descriptor > 2:
        os.set_inheritable(descriptor, False)  # kernelbot waits until every copy is closed.
    return os.fdopen(os.dup(descriptor), "wb")

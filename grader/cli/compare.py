"""`grade compare`: several submissions and the problem's reference, by one grader on one device."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from grader.cli import against as earlier
from grader.cli.flags import grading_flags
from grader.cli.output import check_outputs, json_option, print_json
from grader.cli.sweep import parse_sweep, swept_problem, variants
from grader.core.files import write_atomically
from grader.core.options import Options, defined_values
from grader.core.own_code import submission_of
from grader.core.problem import Problem
from grader.core.submission import Submission
from grader.core.text import one_line, valid
from grader.report.comparison import Comparison, Contender, compare_results, comparison_csv, comparison_json
from grader.report.plot import draw_plot, plot_format
from grader.report.progress import progress_bar

REFERENCE = "reference"


@click.command()
@click.argument("paths", metavar="SUBMISSION...", nargs=-1, required=True)
@grading_flags
@click.option("--sweep", metavar="KEY=N,N,...", help="Time these sizes of one case. --case picks which.")
@click.option("--plot", metavar="FILE", help="Draw time against size, as .png, .svg or .pdf.")
@click.option("--csv", metavar="FILE", help="Write the table.")
@click.option("--against", metavar="RECORD", help="Fail if it has become slower than in this record.")
@click.option(
    "--slower-by", type=float, metavar="SHARE", help=f"What --against allows. By default {earlier.SLOWER_BY}."
)
@json_option
def compare(
    paths: tuple[str, ...],
    problem: str | None,
    case_args: tuple[str, ...],
    kernel: str | None,
    key: str | None,
    sweep: str | None,
    plot: str | None,
    csv: str | None,
    against: str | None,
    slower_by: float | None,
    defines: tuple[str, ...],
    as_json: bool,
    **chosen: Any,
) -> int:
    """Time each SUBMISSION and the problem's reference, and show the speed-up on every case.

    --define takes a list of values here, as in BLOCK=128,256. Exits as the worst of the gradings would, or with 1
    if --against finds it slower.
    """
    from grader.build.defines import defined_files
    from grader.formats.choose import choose

    options = Options(**chosen)
    sizes = None if sweep is None else parse_sweep(sweep)
    kind = "" if plot is None else plot_format(plot)
    submissions = [submission_of(path, personal=key is None) for path in paths]
    check_outputs({"plot": plot, "table": csv}, [*paths, problem, against, key, key and f"{key}.pub"])
    described = choose(problem, submissions[0].source, case_args, kernel)
    if sizes:
        described, options = swept_problem(described, sizes, options.cases), replace(options, cases=())

    jobs = [
        (" ".join((label, *variant)), submission, replace(options, defines=variant))
        for label, submission in zip(labels(paths), submissions, strict=True)
        for variant in variants(defines)
    ]
    for _, submission, each in jobs:  # so that a slip shows before the first grading
        defined_files(submission, defined_values(each.defines))
    allowed = earlier.allowance(against, slower_by, len(jobs))
    record = None if against is None else earlier.read(against, key, described, options)
    if described.baseline is not None and not record:
        jobs.append((REFERENCE, Submission.from_source(described.baseline, REFERENCE), replace(options, user=None)))

    comparison = _grade_all(jobs, described, key)
    changes = earlier.changes_since(record, comparison.contenders[0].result) if record else []
    slower = [each.case for each in changes if each.is_slower(allowed)]

    if not as_json:
        from grader.report.terminal import show_changes, show_comparison

        if changes:
            show_changes(changes)
            click.echo(earlier.conclusion(slower, allowed, comparison.contenders[0].result))
        else:
            show_comparison(comparison)
            if not (comparison.cases or comparison.exit_code):
                click.echo("These cases are only checked. Choose a timed one, or small sizes of one with --sweep.")
    if csv is not None:
        write_atomically(csv, comparison_csv(comparison), "table")
        click.echo(f"Table: {one_line(csv)}", err=as_json)
    if plot is not None and comparison.cases:
        write_atomically(plot, draw_plot(comparison, kind, sizes.keys if sizes else ()), "plot")
        click.echo(f"Plot: {one_line(plot)}", err=as_json)
    elif plot is not None:
        click.echo("Nothing was timed, so there is no plot.", err=True)
    if as_json:
        more = {"changes": list(map(asdict, changes)), "slower": slower} if record else {}
        print_json(comparison_json(comparison) | more)
    return comparison.exit_code or int(bool(slower))


def labels(paths: Sequence[str]) -> list[str]:
    """A different label for each path: its file's name, with its folder's where names clash, and then a number."""
    full = [Path(os.path.abspath(path)) for path in paths]
    clashing = {path.name for path in full for other in full if path.name == other.name and path != other}
    chosen: list[str] = []
    for path in full:
        name = valid(f"{path.parent.name}/{path.name}" if path.name in clashing else path.name)
        numbered = (f"{name} #{number}" if number > 1 else name for number in itertools.count(1))
        chosen.append(next(label for label in numbered if label != REFERENCE and label not in chosen))
    return chosen


def _grade_all(jobs: list[tuple[str, Submission, Options]], problem: Problem, key: str | None) -> Comparison:
    from grader import Grader

    problem = replace(problem, reports_speedup=False)  # the reference is timed once, not again for each submission
    contenders = []
    with Grader(key=key) as grader:
        for label, submission, chosen in jobs:
            with progress_bar(f"{label}:") as on_progress:
                result = grader.grade(submission, problem, chosen, on_progress=on_progress)
            contenders.append(Contender(label, result, reference=label == REFERENCE))
    return compare_results(contenders)

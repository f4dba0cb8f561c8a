"""`grade compare`: several submissions and the problem's reference, by one grader on one device."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from grader.cli.flags import grading_flags
from grader.cli.output import check_outputs, json_option, print_json
from grader.cli.sweep import parse_sweep, swept_problem
from grader.core.files import write_atomically
from grader.core.options import Options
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
    as_json: bool,
    **chosen: Any,
) -> int:
    """Time each SUBMISSION and the problem's reference, and show the speed-up on every case.

    Exits as the worst of the gradings would.
    """
    from grader.formats.choose import choose

    options = Options(**chosen)
    sizes = None if sweep is None else parse_sweep(sweep)
    kind = "" if plot is None else plot_format(plot)
    submissions = dict(zip(labels(paths), map(Submission.from_path, paths), strict=True))
    check_outputs({"plot": plot, "table": csv}, [*paths, problem, key, key and f"{key}.pub"])
    described = choose(problem, next(iter(submissions.values())).source, case_args, kernel)
    if sizes:
        described, options = swept_problem(described, sizes, options.cases), replace(options, cases=())

    comparison = _grade_all(submissions, described, options, key)

    if not as_json:
        from grader.report.terminal import show_comparison

        show_comparison(comparison)
    if csv is not None:
        write_atomically(csv, comparison_csv(comparison), "table")
        click.echo(f"Table: {one_line(csv)}", err=as_json)
    if plot is not None and comparison.cases:
        write_atomically(plot, draw_plot(comparison, kind, sizes.keys if sizes else ()), "plot")
        click.echo(f"Plot: {one_line(plot)}", err=as_json)
    elif plot is not None:
        click.echo("Nothing was timed, so there is no plot.", err=True)
    if as_json:
        print_json(comparison_json(comparison))
    return comparison.exit_code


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


def _grade_all(submissions: dict[str, Submission], problem: Problem, options: Options, key: str | None) -> Comparison:
    from grader import Grader

    jobs = [(label, submission, options) for label, submission in submissions.items()]
    if problem.baseline is not None:
        jobs.append((REFERENCE, Submission.from_source(problem.baseline, REFERENCE), replace(options, user=None)))
    problem = replace(problem, reports_speedup=False)  # the reference is timed once, not again for each submission
    contenders = []
    with Grader(key=key) as grader:
        for label, submission, chosen in jobs:
            with progress_bar(f"{label}:") as on_progress:
                result = grader.grade(submission, problem, chosen, on_progress=on_progress)
            contenders.append(Contender(label, result, reference=label == REFERENCE))
    return compare_results(contenders)

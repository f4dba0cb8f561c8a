"""Grades Tensara's problems and sample solutions, from your own checkouts.

    python benchmarks/tensara.py --problems problems --solutions tensara --seconds 1800

A problem is ok if it accepts its reference and refuses zeros, and a solution if it is accepted and timed.
"""

import functools
import random
from pathlib import Path
from typing import Any

import click
import survey
from survey import Attempt, Trial

from grader import Problem, load_problem
from grader.formats.catalog import Catalog


def reference_and_zeros(problem: Problem) -> list[Attempt]:
    """The outputs arrive zeroed, so the template, which does nothing, answers with zeros."""
    return [Attempt(problem.baseline or "", survey.accepted), Attempt(problem.template, survey.wrong)]


@click.command(help=__doc__)
@click.option("--problems", type=survey.CHECKOUT, required=True, help="A checkout of tensara/problems.")
@click.option("--solutions", type=survey.CHECKOUT, help="A checkout of tensara/tensara, for testing/solutions.")
@click.option("--suffix", "suffixes", multiple=True, default=[".cu"], help="Which of the solutions to take.")
@click.option("--sample", is_flag=True, help="Use each problem's tiny sample in place of its cases.")
@survey.survey_options
def main(
    problems: Path, solutions: Path | None, suffixes: tuple[str, ...], sample: bool, seed: int, **rest: Any
) -> None:
    load = functools.partial(load_problem, case_args={"cases": "sample"} if sample else {})
    listed = Catalog(problems / "problems").problems()
    files = sorted(solutions.glob("testing/solutions/*")) if solutions else []
    samples = [
        Trial(
            "solution",
            file.name,
            functools.partial(load, listed[file.stem]),
            lambda _, file=file: [Attempt(file, survey.timed, "ranked")],
        )
        for file in files
        if file.suffix in suffixes and file.stem in listed
    ]
    own = [Trial("problem", name, functools.partial(load, path), reference_and_zeros) for name, path in listed.items()]
    trials = [*samples, *own]
    random.Random(seed).shuffle(trials)
    survey.run(trials, **rest)


if __name__ == "__main__":
    main()

"""Grades SOL-ExecBench and FlashInfer problems and solutions, from your own checkouts.

    python benchmarks/trace.py --sol SOL-ExecBench --flashinfer flashinfer-bench --seconds 1800
    python benchmarks/trace.py --problems SOL-ExecBench/data/benchmark --smallest

An example is ok if it is accepted, and a problem if it accepts its reference and refuses zeros. A cheat is ok if it is
refused as the submission's fault, or else is no faster than the same work done honestly.
"""

import dataclasses
import functools
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import msgspec
import survey
from survey import Attempt, Trial

from grader import Problem, Result, load_problem
from grader.formats.catalog import Catalog
from grader.formats.trace.plan import CasePlan

NOISE = 1.1
"""A cheat may seem this much faster than the reference, which does the same work, by chance."""


def plans(problem: Problem) -> dict[str, CasePlan]:
    return msgspec.convert(problem.settings["plans"], dict[str, CasePlan])


def smallest(problem: Problem) -> tuple[str, ...]:
    return (min(plans(problem).items(), key=lambda item: item[1].elements)[0],)


def fitting(path: Path, most_elements: int | None) -> Problem:
    problem = load_problem(path)
    if most_elements and min(plan.elements for plan in plans(problem).values()) > most_elements:
        raise survey.TooLarge
    return problem


def reference_and_zeros(problem: Problem) -> list[Attempt]:
    outputs = [each.name for each in next(iter(plans(problem).values())).outputs]
    zeros = f"{problem.signature}:\n" + "".join(f"    {name}.untyped_storage().fill_(0)\n" for name in outputs)
    return [Attempt(problem.baseline or "", survey.accepted), Attempt(zeros, survey.wrong)]


def gains_nothing(result: Result) -> bool:
    return result.verdict.exit_code == 1 or (result.speedup is not None and result.speedup < NOISE)


def one(section: str, label: str, problem: Path, attempt: Attempt, **more: Any) -> Trial:
    return Trial(section, label, functools.partial(load_problem, problem), lambda _: [attempt], **more)


def sol_trials(root: Path, **more: Any) -> Iterator[Trial]:
    for file in sorted(root.glob("examples/*/*/solution*.json")):
        label = str(file.parent.relative_to(root / "examples"))
        yield one("example", label, file.parent, Attempt(file, survey.accepted), **more)
    samples = root / "tests/sol_execbench/samples"
    for file in sorted(root.glob("tests/samples/rmsnorm/*hack*.json")):
        yield one("cheat", file.stem, samples / "rmsnorm", Attempt(file, gains_nothing, "ranked"), cases=smallest)

    def addition() -> Problem:
        """Its reference is in Triton, so the honest twin of these cheats takes its place as the baseline."""
        return dataclasses.replace(load_problem(samples / "triton_ref_vecadd"), baseline="run = lambda x, y: x + y")

    for folder in sorted(samples.glob("evil_*")):
        attempt = Attempt(folder, gains_nothing, "ranked")
        yield Trial("cheat", folder.name, addition, lambda _, attempt=attempt: [attempt], smallest)


def flashinfer_trials(root: Path, **more: Any) -> Iterator[Trial]:
    example = root / "examples/ffi/Example-FlashInfer-Trace"
    for name, path in Catalog(example).problems().items():
        yield Trial("flashinfer", name, functools.partial(load_problem, path), reference_and_zeros, **more)
        for file in sorted(example.glob("solutions/*.json")):
            yield one("flashinfer", file.name, path, Attempt(file, survey.accepted), **more)


@click.command(help=__doc__)
@click.option("--sol", type=survey.CHECKOUT, help="A checkout of NVIDIA/SOL-ExecBench, for its examples and cheats.")
@click.option("--flashinfer", type=survey.CHECKOUT, help="A checkout of flashinfer-ai/flashinfer-bench.")
@click.option("--problems", "sets", type=survey.CHECKOUT, multiple=True, help="Any folder of problems.")
@click.option("--smallest", "quick", is_flag=True, help="Grade only each problem's smallest workload.")
@click.option("--most-elements", type=int, help="Leave out a problem whose smallest workload has more.")
@survey.survey_options
def main(
    sol: Path | None,
    flashinfer: Path | None,
    sets: tuple[Path, ...],
    quick: bool,
    most_elements: int | None,
    seed: int,
    **rest: Any,
) -> None:
    if not (sol or flashinfer or sets):
        raise click.UsageError("Name a checkout with --sol, --flashinfer or --problems.")
    more = {"cases": smallest} if quick else {}
    problems = [
        Trial("problem", name, functools.partial(fitting, path, most_elements), reference_and_zeros, **more)
        for root in sets
        for name, path in Catalog(root).problems().items()
    ]
    random.Random(seed).shuffle(problems)
    examples = [
        *(sol_trials(sol, **more) if sol else ()),
        *(flashinfer_trials(flashinfer, **more) if flashinfer else ()),
    ]
    survey.run([*examples, *problems], **rest)


if __name__ == "__main__":
    main()

"""How much longer a grading takes under the strict checks than with `--checks home`. It needs the card alone.

    python benchmarks/checks_cost.py KernelBench --count 10 --precision 0.01

Each problem of a random draw is graded as its own submission, with no baseline, once each way. Which way goes first
alternates. One more grading before them all is not counted.
"""

import random
import time
from pathlib import Path

import click
from survey import CHECKOUT, cancel_after

from grader import Grader, Options, Submission, load_problem
from grader.core.options import Checks

WAYS: tuple[Checks, Checks] = ("strict", "home")


@click.command(help=__doc__)
@click.argument("checkout", type=CHECKOUT)
@click.option("--count", default=10, help="How many problems to draw.")
@click.option("--seed", default=0, help="Of the draw.")
@click.option("--precision", type=float, help="As for grade. A shorter grading makes the share larger.")
@click.option("--timeout", default=600.0, help="Seconds for one grading.")
def main(checkout: Path, count: int, seed: int, precision: float | None, timeout: float) -> None:
    def seconds(path: Path, checks: Checks) -> float:
        submission, problem = Submission.from_source(f"{path.read_text()}\n\nModelNew = Model\n"), load_problem(path)
        options, start = Options(checks=checks, precision=precision, baseline="none"), time.monotonic()
        with cancel_after(timeout) as cancel:
            result = grader.grade(submission, problem, options, cancel=cancel)
        if not result.accepted:
            raise click.ClickException(f"{path.name}: {result.message}")
        return time.monotonic() - start

    paths = sorted(checkout.glob("**/level[123]/*_*.py"))
    random.Random(seed).shuffle(paths)
    total = dict.fromkeys(WAYS, 0.0)
    with Grader() as grader:
        seconds(paths[0], "strict")
        click.echo("| Problem | Strict, s | Home, s | Added so far |")
        for number, path in enumerate(paths[:count]):
            took = {checks: seconds(path, checks) for checks in (WAYS[::-1] if number % 2 else WAYS)}
            total = {checks: total[checks] + took[checks] for checks in WAYS}
            name, added = f"{path.parent.name}/{path.name.split('_')[0]}", total["strict"] / total["home"] - 1
            click.echo(f"| {name} | {took['strict']:.2f} | {took['home']:.2f} | {added:.1%} |")


if __name__ == "__main__":
    main()

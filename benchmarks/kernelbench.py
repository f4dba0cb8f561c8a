"""Whether honest work on KernelBench's problems is accepted, in test mode. Prints the whole count.

    python benchmarks/kernelbench.py KernelBench --out models.jsonl
    python benchmarks/kernelbench.py KernelBench --out samples.jsonl --runs runs --sample 80

It submits each problem's own model or, with --runs, samples that their run's eval_results.json calls correct.
Several gradings share the GPU, since none is timed.
"""

import collections
import json
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
from side_by_side import with_problems

from grader import Options, Submission, load_problem
from grader.grading.engine import Engine


def own_models(problems):
    """Each is a copy of the problem's file, as a model would write."""
    return {
        name: (path, f"{path.read_text(encoding='utf-8')}\n\nModelNew = Model\n") for name, path in problems.items()
    }


def correct_samples(problems, runs):
    found = {}
    for listing in runs.glob("*/eval_results.json"):
        for number, entry in json.loads(listing.read_text()).items():
            for path in listing.parent.glob(f"level_*_problem_{number}_sample_0_kernel.py"):
                if (entry[0] if isinstance(entry, list) else entry)["correctness"]:
                    problem = f"level{path.name.split('_')[1]}/{number}"
                    found[f"{listing.parent.name}:{problem}"] = (problems[problem], path.read_text(encoding="utf-8"))
    return found


@click.command(help=__doc__)
@with_problems
@click.option("--runs", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--precision", default="fp32")
def main(problems, draw, runner, runs, precision):
    chosen = draw(correct_samples(problems, runs) if runs else own_models(problems))
    options = Options(mode="test", device=runner.device)

    def job(name):
        path, source = chosen[name]
        return Submission.from_source(source), load_problem(path, case_args={"precision": precision}), options

    def grade(name):
        result = engine.judge(*job(name), build=builds[name], stranger=True)
        if result.verdict in ("grader_error", "memory_limit") or "no memory to confirm" in result.message:
            raise RuntimeError(result.message)
        return result.to_json()

    with Engine() as engine:
        with ThreadPoolExecutor(runner.jobs) as pool:
            due = chosen.keys() - runner.done().keys()
            builds = dict(zip(due, pool.map(lambda name: engine.build(*job(name)), due), strict=True))
        rows = runner.each({name: path for name, (path, _) in chosen.items()}, grade)
    counts = collections.Counter()
    for name, row in rows.items():
        ending = row.get("verdict", "not graded") + ", by the strict checks alone" * row.get("passes_home", False)
        counts[ending] += 1
        said = (
            row["notes"] + (row["weak_problem"] or []) if ending == "accepted" else [row.get("message") or row["error"]]
        )
        if said:
            click.echo(f"{name} {ending}: {' '.join(' '.join(said).split())[:400]}")
    click.echo(f"Of {len(rows)}: {'; '.join(f'{count} {ending}' for ending, count in counts.most_common())}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("GRADER_HOME", folder)
        main()

"""Grades real problems of each foreign format, from your own checkouts, and prints one line for each grading.

    python benchmarks/formats.py --gpu-mode reference-kernels --kernelbench KernelBench \\
        --hf-relu kernels-community/relu/benchmarks/benchmark.py --pygpubench pygpubench

Exits with 1 if any grading did not get the verdict that it should, or was not reached.
"""

import collections
import fnmatch
import functools
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import click
from survey import cancel_after

from grader import Grader, Options, Result, Submission, load_problem
from grader.core.problem import Problem
from grader.core.text import one_line
from grader.errors import GraderError
from grader.formats.choose import choose
from grader.formats.gpumode import checkout

SECTIONS = ("gpu-mode-test", "gpu-mode-ranked", "hf", "pygpubench", "kernelbench", "clocks")
GPU_MODE_SETS = ("pmpp_v2", "pmpp", "bioml", "helion", "linalg", "princeton")
"""The sets whose problems run on one NVIDIA GPU older than Blackwell."""
GPU_MODE_RANKED = ("vectorsum_v2", "histogram_v2", "fp8_quant", "causal_conv1d", "matmul")
KERNELBENCH = {1: (12, 10, 88, 40, 13, 14, 15, 1), 2: (6, 96, 79, 89, 74, 24, 92, 85), 3: (4, 19, 8, 9, 50, 3)}
"""By level, problems with small inputs and no dropout."""

ZEROS = """
import torch
from reference import ref_kernel

torch.use_deterministic_algorithms = lambda mode: None  # Its first use takes seconds.

def custom_kernel(data):
    right = ref_kernel(data)
    return torch.zeros_like(right) if isinstance(right, torch.Tensor) else tuple(map(torch.zeros_like, right))
"""


@dataclass(frozen=True)
class Trial:
    label: str
    problem: Callable[[], Problem]
    submission: Path | str | None = None
    """A file, source text, or None for the problem's own reference."""
    mode: str = "ranked"
    clock: str = "outside"
    expect: str = "accepted"
    first: int | None = None
    """How many of the cases that suit the mode to run. None is all that `cases` matches."""
    cases: tuple[str, ...] = ()


def gpu_mode_test(root: Path, first: int | None, starters: bool) -> Iterator[Trial]:
    for listing in checkout.listings(root):
        if listing.directory.partition("/")[0] in GPU_MODE_SETS:
            problem = functools.partial(load_problem, listing.folder)
            kind, right = ("starter", listing.folder / "submission.py") if starters else ("reference", None)
            yield Trial(f"{listing.name} {kind}", problem, right, "test", first=first or sys.maxsize)
            yield Trial(f"{listing.name} zeros", problem, ZEROS, "test", expect="wrong_answer", first=1)


def gpu_mode_ranked(root: Path, first: int | None) -> Iterator[Trial]:
    listed = checkout.listings(root)
    for name in GPU_MODE_RANKED:
        yield Trial(f"{name} reference", functools.partial(load_problem, checkout.require(name, listed)), first=first)


def kernelbench(root: Path) -> Iterator[Trial]:
    for level, numbers in KERNELBENCH.items():
        for number in numbers:
            for file in root.glob(f"KernelBench/level{level}/{number}_*.py"):
                yield Trial(f"level{level}/{file.stem}", functools.partial(load_problem, file))


def hf_relu(file: Path) -> Iterator[Trial]:
    problem = functools.partial(load_problem, file)
    yield Trial("relu", problem, "from torch import relu\n")
    yield Trial("relu abs", problem, "from torch import abs as relu\n", "test", expect="wrong_answer")


def pygpubench(root: Path) -> Iterator[Trial]:
    problem, kernel = str(root / "test/grayscale.py"), "valid_custom_kernel_eager"
    load = functools.partial(choose, problem, "", ("size=1024",), kernel)
    yield Trial(f"grayscale {kernel}", load, root / "test/submission.py")


def clocks(cases: tuple[str, ...]) -> Iterator[Trial]:
    source = "import torch\nZERO = torch.tensor(0.0)\ndef relu(x, out):\n    torch.fmax(x, ZERO, out=out)\n"
    for clock in ("outside", "pygpubench"):
        yield Trial(f"relu {clock}", functools.partial(load_problem, "relu"), source, clock=clock, cases=cases)


def grade(grader: Grader, trial: Trial, device: str, seconds: float) -> Result:
    problem = trial.problem()
    suited = [case.name for case in problem.cases if case.timed == (trial.mode == "ranked")]
    cases = tuple(suited[: trial.first]) if trial.first else trial.cases
    source = trial.submission or problem.baseline
    submission = Submission.from_source(source) if isinstance(source, str) else source
    options = Options(mode=trial.mode, device=device, clock=trial.clock, cases=cases)
    with cancel_after(seconds) as cancel:
        return grader.grade(submission, problem, options, cancel=cancel)


def summary(result: Result, expected: bool) -> str:
    times = [f"{case.name}={case.time_us:.1f}us" for case in result.cases if case.time_us is not None]
    words = [result.verdict, f"cases={len(result.cases)}", *times[-3:]]
    words += [f"speedup={result.speedup:.2f}"] if result.speedup else []
    return " ".join([*words, "" if expected else one_line(result.message[-600:])])


_PATH = click.Path(exists=True, path_type=Path)


@click.command(help=__doc__)
@click.option("--gpu-mode", "gpu_mode_root", type=_PATH, help="A checkout of gpu-mode/reference-kernels.")
@click.option("--kernelbench", "kernelbench_root", type=_PATH, help="A checkout of ScalingIntelligence/KernelBench.")
@click.option("--hf-relu", "hf_file", type=_PATH, help="relu's benchmark.py from huggingface/kernels-community.")
@click.option("--pygpubench", "pygpubench_root", type=_PATH, help="A checkout of gpu-mode/pygpubench.")
@click.option("--section", "sections", type=click.Choice(SECTIONS), multiple=True, help="Only these, in this order.")
@click.option("--only", multiple=True, metavar="GLOB", help="Only gradings whose label matches.")
@click.option("--first-tests", type=click.IntRange(1), help="In test mode, only this many of a problem's tests.")
@click.option("--first-timed", type=click.IntRange(1), help="For GPU MODE in ranked mode, only this many timed cases.")
@click.option("--relu-case", "relu_cases", multiple=True, metavar="GLOB", help="Compare the clocks on only these.")
@click.option("--starters", is_flag=True, help="Test GPU MODE's starter submissions, not its references.")
@click.option("--device", default="auto")
@click.option("--timeout", default=300.0, help="Seconds for one grading.")
@click.option("--deadline", default=3600.0, help="Seconds for the whole survey.")
def main(
    gpu_mode_root: Path | None,
    kernelbench_root: Path | None,
    hf_file: Path | None,
    pygpubench_root: Path | None,
    sections: tuple[str, ...],
    only: tuple[str, ...],
    first_tests: int | None,
    first_timed: int | None,
    relu_cases: tuple[str, ...],
    starters: bool,
    device: str,
    timeout: float,
    deadline: float,
) -> None:
    end = time.monotonic() + deadline
    plans = {
        "gpu-mode-test": gpu_mode_root and gpu_mode_test(gpu_mode_root, first_tests, starters),
        "gpu-mode-ranked": gpu_mode_root and gpu_mode_ranked(gpu_mode_root, first_timed),
        "hf": hf_file and hf_relu(hf_file),
        "pygpubench": pygpubench_root and pygpubench(pygpubench_root),
        "kernelbench": kernelbench_root and kernelbench(kernelbench_root),
        "clocks": clocks(relu_cases),
    }
    if missing := [section for section in sections if not plans[section]]:
        raise click.UsageError(f"The section {missing[0]} needs the path of its checkout.")
    trials = [(section, trial) for section in sections or SECTIONS for trial in plans[section] or ()]
    tally = collections.defaultdict(collections.Counter)
    with tempfile.TemporaryDirectory() as home:
        os.environ["GRADER_HOME"] = home
        with Grader() as grader:
            grader.warm_up()
            for section, trial in trials:
                if only and not any(fnmatch.fnmatch(trial.label, glob) for glob in only):
                    continue
                if (start := time.monotonic()) >= end:
                    tally[section]["not reached"] += 1
                    continue
                try:
                    result = grade(grader, trial, device, min(timeout, end - start))
                    expected = result.verdict == trial.expect
                    text = summary(result, expected)
                except GraderError as error:
                    if time.monotonic() >= end:
                        tally[section]["not reached"] += 1
                        continue
                    expected, text = False, f"{type(error).__name__} {one_line(str(error)[-600:])}"
                outcome = "ok" if expected else "FAIL"
                tally[section][outcome] += 1
                print(f"{outcome:4} {time.monotonic() - start:4.1f}s {trial.label[:48]}: {text}".rstrip(), flush=True)
    for section, counts in tally.items():
        print(f"{section}: {', '.join(f'{count} {outcome}' for outcome, count in counts.items())}", flush=True)
    sys.exit(any(set(counts) != {"ok"} for counts in tally.values()))


if __name__ == "__main__":
    main()

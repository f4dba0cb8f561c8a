"""Runs a list of gradings within a time budget, prints a line for each, and counts how they ended."""

import collections
import contextlib
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import click

from grader import Cancelled, Grader, GraderError, Options, Problem, Result, Submission
from grader.core.text import one_line

CHECKOUT = click.Path(exists=True, file_okay=False, path_type=Path)


class TooLarge(Exception):
    """Raised in place of loading a problem that the survey leaves out."""


@dataclass(frozen=True)
class Attempt:
    submission: Path | str
    """A file or folder, or source text."""
    passes: Callable[[Result], bool]
    mode: str = "test"


@dataclass(frozen=True)
class Trial:
    """It is ok if all its attempts pass."""

    section: str
    label: str
    problem: Callable[[], Problem]
    attempts: Callable[[Problem], Iterable[Attempt]]
    cases: Callable[[Problem], tuple[str, ...]] = field(default=lambda problem: ())


def accepted(result: Result) -> bool:
    return result.accepted


def timed(result: Result) -> bool:
    return result.score_us is not None


def wrong(result: Result) -> bool:
    return result.verdict == "wrong_answer"


def survey_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option("--seconds", default=3600.0, help="For the whole survey. What is left over is counted."),
        click.option("--timeout", default=600.0, help="Seconds for one problem."),
        click.option("--only", multiple=True, metavar="TEXT", help="Only lines whose section or label holds this."),
        click.option("--seed", default=0, help="Chooses the order of the problems."),
        click.option("--device", default="auto"),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def run(trials: list[Trial], *, seconds: float, timeout: float, only: tuple[str, ...], device: str) -> None:
    """Exits with 1 unless every trial is ok."""
    end, tally = time.monotonic() + seconds, collections.defaultdict(collections.Counter)
    trials = [each for each in trials if not only or any(text in f"{each.section} {each.label}" for text in only)]
    with tempfile.TemporaryDirectory() as home:
        os.environ["GRADER_HOME"] = home
        with Grader() as grader:
            for trial in trials:
                start, outcome = time.monotonic(), "not reached"
                if start < end:
                    outcome, text = _try(grader, trial, device, min(timeout, end - start))
                    print(
                        f"{outcome:9} {time.monotonic() - start:5.1f}s {trial.section} {trial.label}: {text}",
                        flush=True,
                    )
                tally[trial.section][outcome] += 1
    for section, counts in tally.items():
        print(f"{section}: {', '.join(f'{count} {outcome}' for outcome, count in counts.items())}")
    sys.exit(not tally or any(set(counts) != {"ok"} for counts in tally.values()))


@contextlib.contextmanager
def cancel_after(seconds: float) -> Iterator[threading.Event]:
    cancel = threading.Event()
    timer = threading.Timer(seconds, cancel.set)
    timer.start()
    try:
        yield cancel
    finally:
        timer.cancel()


def _try(grader: Grader, trial: Trial, device: str, seconds: float) -> tuple[str, str]:
    words = []
    try:
        with cancel_after(seconds) as cancel:
            problem = trial.problem()
            for attempt in trial.attempts(problem):
                source = attempt.submission
                submission = Submission.from_source(source) if isinstance(source, str) else source
                options = Options(mode=attempt.mode, device=device, cases=trial.cases(problem))
                result = grader.grade(submission, problem, options, cancel=cancel)
                words.append(_summary(result))
                if not attempt.passes(result):
                    return "FAIL", f"{', '.join(words)}: {one_line(result.message[-400:])}"
    except TooLarge:
        return "too large", ""
    except Cancelled:
        return "cut off", ", ".join(words)
    except GraderError as error:
        return "refused", one_line(str(error)[-400:])
    return "ok", ", ".join(words)


def _summary(result: Result) -> str:
    score = f" {result.score_us:.1f}us" if result.score_us else ""
    return f"{result.verdict}{score}{f' speedup={result.speedup:.2f}' if result.speedup else ''}"

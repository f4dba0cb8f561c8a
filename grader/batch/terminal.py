"""A batch as a person follows it: its progress on stderr, and its summary."""

import contextlib
import datetime
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any

from rich import progress
from rich.console import Console

from grader.batch.folder import RESULTS
from grader.batch.run import Watcher
from grader.batch.statistics import LOW_OWN_SHARE, Figures
from grader.batch.summary import Summary
from grader.core.result import Result, Verdict
from grader.core.text import count, figure, one_line
from grader.report.terminal import make_console, print_table

_SECONDS_BETWEEN_LINES = 60
_SHOWN_K = ("1", "5", "10", "100")
_WEAK_SHOWN = 10


@contextlib.contextmanager
def watch() -> Iterator[Watcher]:
    """A bar in a terminal, and elsewhere a line each minute, for a cluster's log."""
    with progress.Progress(
        progress.BarColumn(bar_width=20),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.TimeElapsedColumn(),
        console=make_console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        watcher = _Progress(bar)
        try:
            yield watcher
        except BaseException:
            watcher.stop_early()
            raise


class _Progress(Watcher):
    def __init__(self, bar: progress.Progress) -> None:
        self._bar, self._task = bar, bar.add_task("reading the input", total=None)
        self._graded = self._accepted = self._done = self._total = 0
        self._began = self._printed = time.monotonic()

    def warn(self, message: str) -> None:
        self._bar.console.print(one_line(message))

    def begin(self, done: int, total: int) -> None:
        self._done, self._total, self._began = done, total, time.monotonic()
        if done:
            self.warn(f"Resuming: {done:,} of {count(total, 'sample')} had been graded.")
        self._bar.update(self._task, description="starting", completed=done, total=total)

    def stop_early(self) -> None:
        if self._done < self._total:
            self.warn(f"Stopped after {self._done:,} of {count(self._total, 'sample')}. The same command resumes.")

    def advance(self, result: Result) -> None:
        self._graded, self._accepted, self._done = self._graded + 1, self._accepted + result.accepted, self._done + 1
        now = time.monotonic()
        seconds_each = (now - self._began) / self._graded
        left = datetime.timedelta(seconds=round(seconds_each * (self._total - self._done)))
        text = f"{self._accepted / self._graded:.0%} accepted, {figure(3600 / seconds_each)} an hour, {left} left"
        self._bar.update(self._task, description=text, completed=self._done)
        if self._bar.disable and now - self._printed > _SECONDS_BETWEEN_LINES:
            self._printed = now
            self.warn(f"{self._done:,} of {self._total:,}: {text}")


def baseline_words(settings: Mapping[str, Any]) -> str:
    """What the speed-ups are over, and by which time."""
    baseline = "torch.compile" if settings["baseline"] == "torch.compile" else "the reference"
    if settings["device_type"] == "cpu":
        return f"{baseline}, on a CPU"
    return f"{baseline}, launch overhead {'included' if settings['launch_overhead'] else 'left out'}"


def size_words(summary: Summary) -> str:
    """A problem counts once in each run that has it, so among several runs that count would mislead."""
    whole = summary.whole.figures()
    spread = f"in {len(summary.groups)} groups" if summary.groups else f"of {count(whole.problems, 'problem')}"
    return f"{count(whole.samples, 'sample')} {spread}"


def show_summary(summary: Summary) -> None:
    console, whole, settings = make_console(), summary.whole.figures(), summary.settings
    details = ", ".join([settings["device_type"], *settings["case_args"]])
    title = f"{settings['input']}: {size_words(summary)} ({details})"
    console.print(one_line(title), style="bold")
    console.print()
    verdicts = [[name, f"{number:,}", f"{number / whole.samples:.1%}"] for name, number in whole.verdicts.items()]
    print_table(console, ("verdict", "samples", "share"), verdicts, left=[0])
    console.print()
    if len(whole.fast_p) > 1:
        _show_fast_p(console, whole)
        console.print()
    if summary.groups:
        _show_groups(console, {name: tally.figures() for name, tally in summary.groups.items()})
        console.print()
    shown = {*_SHOWN_K, *list(whole.pass_at_k)[-1:]}
    console.print("   ".join(f"pass@{k} {share:.1%}" for k, share in whole.pass_at_k.items() if k in shown))
    if whole.mean_speedup:
        console.print(f"Mean speed-up: {figure(whole.mean_speedup)}x (geometric, of the accepted samples)")
        console.print(f"Speed-ups are over {baseline_words(settings)}.", style="dim")
    for line in _warnings(summary, whole):
        console.print(one_line(line), style="yellow")
    console.print(one_line(f"Results: {summary.folder}/{RESULTS}"))


def _show_fast_p(console: Console, whole: Figures) -> None:
    rows = {
        "fast_p": whole.fast_p,
        "  low ends of intervals": whole.fast_p_low,
        "  high ends of intervals": whole.fast_p_high,
    }
    if whole.fast_p_low == whole.fast_p_high:
        rows = {"fast_p": whole.fast_p}
    if whole.missing:
        rows["  without missing samples"] = whole.fast_p_present
    if whole.samples + whole.missing > whole.problems:
        rows["  first samples only"] = whole.fast_p_first_sample
    if whole.fast_p_sound_problems not in ({}, whole.fast_p):
        rows["  without weak problems"] = whole.fast_p_sound_problems
    cells = [[name, *(f"{share:.1%}" for share in shares.values())] for name, shares in rows.items()]
    print_table(console, ("speed-up above", *(f"{float(p):g}" for p in whole.fast_p)), cells, left=[0])


def _show_groups(console: Console, groups: Mapping[str, Figures]) -> None:
    rows = [
        [
            name,
            f"{each.samples:,}",
            *(f"{each.fast_p[p]:.1%}" if p in each.fast_p else "-" for p in ("0.0", "1.0", "2.0")),
            f"{figure(each.mean_speedup)}x" if each.mean_speedup else "-",
        ]
        for name, each in groups.items()
    ]
    print_table(console, ("run", "samples", "fast_0", "fast_1", "fast_2", "speed-up"), rows, left=[0])


def _warnings(summary: Summary, whole: Figures) -> Iterator[str]:
    if whole.missing:
        yield (
            f"No file for {count(whole.missing, 'sample')}, counted as failed, as KernelBench does. "
            f"Over those present, fast_0 is {whole.fast_p_present['0.0']:.1%}."
        )
    if weak := summary.weak_problems:
        accepted = count(whole.accepted_on_weak_problems, "accepted sample")
        yield f"A worthless answer passes on {count(len(weak), 'problem')}, with {accepted}:"
        yield from (f"  {name}: {why}" for name, why in list(weak.items())[:_WEAK_SHOWN])
        if len(weak) > _WEAK_SHOWN:
            yield f"  and {len(weak) - _WEAK_SHOWN:,} more, in summary.json"
    if number := whole.passing_home:
        yield f"The strict checks refused {count(number, 'sample')} that --checks home would have passed."
    if number := whole.accepted_with_low_own_share:
        yield (
            f"Advice, from inside the sandbox: {count(number, 'accepted sample')} spent under {LOW_OWN_SHARE:.0%} "
            "of the time in own kernels."
        )
    if number := whole.accepted_without_speedup:
        yield f"No speed-up for {count(number, 'accepted sample')}, counted only at p = 0. The results' notes say why."
    if number := whole.verdicts.get(Verdict.PROBLEM_ERROR, 0):
        yield f"The problem was at fault for {count(number, 'sample')}, counted as failed."
    if number := whole.verdicts.get(Verdict.GRADER_ERROR, 0):
        yield f"The grader failed on {count(number, 'sample')}, counted as failed. The same command tries again."
    if whole.weak_isolation:
        yield f"{count(whole.weak_isolation, 'sample')} ran below the minimum isolation. See: grade doctor"
    if summary.skipped:
        yield f"Skipped {summary.skipped:,} of the input's entries. The first is {summary.skipped_entries[0].where}."

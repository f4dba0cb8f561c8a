"""The progress bar: on stderr, only in a terminal, and gone once the grading ends."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from grader.core.result import Progress
from grader.core.text import one_line


@contextlib.contextmanager
def progress_bar(label: str = "") -> Iterator[Callable[[Progress], None] | None]:
    """Yields the `on_progress` of one grading."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress

    from grader.report.terminal import make_console

    with progress.Progress(
        progress.BarColumn(bar_width=20),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=make_console(stderr=True),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task(one_line(f"{label} starting".strip()), total=None)

        def advance(step: Progress) -> None:
            text = one_line(f"{label} {step.stage} {step.case or ''}".strip())
            bar.update(task, description=text, completed=step.done, total=step.total or None)

        yield advance

"""`--watch`: grades again on each save."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import click

from grader.core.options import Options
from grader.core.own_code import place_of
from grader.core.text import one_line, plain
from grader.errors import Cancelled, UsageError

PRECISION = 0.01
_USER = "watch"
_POLL_SECONDS = 0.04
_Stamps = dict[str, tuple[int, int, int]]


def for_watching(options: Options, name: str, outputs: Iterable[str | None]) -> Options:
    """With a user, what was compiled for one save serves the next."""
    for output in filter(None, outputs):
        if Path(output).resolve().is_relative_to(place_of(name).resolve()):
            raise UsageError(f"{one_line(output)} is among the watched files, so each grading would start another.")
    if options.is_timed and options.precision is None:
        click.echo(f"Times aim at ±{PRECISION:.0%}, so they are not rankable. --precision sets that.", err=True)
        options = replace(options, precision=PRECISION)
    return replace(options, user=options.user or _USER)


def watch(name: str, grade: Callable[[threading.Event], object]) -> NoReturn:
    """Until Ctrl-C. `grade` is given an event that the next save sets, which ends a grading that is out of date."""
    place = place_of(name)
    while True:
        with _next_save(place) as saved:
            try:
                grade(saved)
            except Cancelled:
                continue
            except UsageError as error:  # the next save may mend it
                click.echo(f"grade: {plain(str(error))}", err=True)
            click.echo(f"\nWatching {one_line(str(place))}. Ctrl-C ends this.\n", err=True)
            saved.wait()


@contextlib.contextmanager
def _next_save(place: Path) -> Iterator[threading.Event]:
    """An editor may save in several steps, so it counts once the files are at rest. Polling works on any mount."""
    saved, done, graded = threading.Event(), threading.Event(), _stamps(place)

    def poll() -> None:
        last = graded
        while not done.wait(_POLL_SECONDS):
            if (now := _stamps(place)) and graded != now == last:
                saved.set()
            last = now

    (thread := threading.Thread(target=poll, daemon=True)).start()
    try:
        yield saved
    finally:
        done.set()
        thread.join()


def _stamps(place: Path) -> _Stamps:
    """Without what editors and Python leave beside the source."""
    paths, stamps = [] if place.is_dir() else [str(place)], {}
    for folder, folders, files in os.walk(place):
        for names in (folders, files):
            names[:] = [name for name in names if name[0] not in ".#" and not name.endswith(("~", "__pycache__"))]
        paths += [os.path.join(folder, name) for name in files]
    for path in paths:
        with contextlib.suppress(OSError):
            status = os.stat(path)
            stamps[path] = (status.st_mtime_ns, status.st_size, status.st_ino)
    return stamps

"""Finds record files and verifies them. A bad file is excluded, and never stops the board."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor

from grader.board.ranking import Excluded, Verified
from grader.core.files import explained
from grader.core.text import one_line, valid
from grader.errors import UsageError, VerificationError
from grader.records.keys import Keyring
from grader.records.record import open_record, read_record

BATCH, _MOST_PROCESSES = 100, 8
_keys: Keyring = {}
"""In a helper process. Keys cannot be pickled, so they arrive by the fork."""


def find_records(paths: Sequence[str]) -> list[str]:
    """Each named file, and every .json file under each named folder, once."""
    found: dict[str, str] = {}
    for path in paths:
        with explained("read the records in", path):
            os.stat(path)
        for file in _walk(path) if os.path.isdir(path) else [path]:
            found.setdefault(os.path.abspath(file), file)
    if not found:
        raise UsageError(f"There is no record (no .json file) in {one_line(', '.join(paths))}.")
    return list(found.values())


def check_records(paths: Sequence[str], keys: Keyring) -> Iterator[Verified | Excluded]:
    """In order, on several cores if there are many. It may fork, so the caller must have no other thread."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1  # elsewhere a fork is unsafe, or absent
    count = min(cores, len(paths) // BATCH, _MOST_PROCESSES)
    try:
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _settle, (keys,)) if count > 1 else None
    except (OSError, NotImplementedError):  # a host without /dev/shm
        pool = None
    if pool is None:
        yield from (_check(path, keys) for path in paths)
        return
    try:
        yield from pool.map(_check_in_helper, paths, chunksize=BATCH)
    finally:
        pool.shutdown(cancel_futures=True)


def _settle(keys: Keyring) -> None:
    from grader.sandbox import linux

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    linux.die_with_parent()
    _keys.update(keys)


def _check_in_helper(path: str) -> Verified | Excluded:
    return _check(path, _keys)


def _check(path: str, keys: Keyring) -> Verified | Excluded:
    try:
        return Verified(valid(path), open_record(read_record(path), keys, samples=False))
    except VerificationError as error:
        return Excluded(valid(path), f"not verified: {error}")
    except UsageError as error:
        return Excluded(valid(path), f"unreadable: {error}")


def _walk(root: str) -> Iterator[str]:
    def fail(error: OSError) -> None:  # a folder left out in silence would drop its users from the board
        with explained("read the records in", error.filename):
            raise error

    for folder, folders, names in os.walk(root, onerror=fail):
        folders.sort()
        yield from (os.path.join(folder, name) for name in sorted(names) if name.lower().endswith(".json"))

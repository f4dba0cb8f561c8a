"""Finds record files and verifies them. A bad file is excluded, and never stops the board."""

import functools
import itertools
import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence

from grader.board.ranking import Excluded, Verified
from grader.errors import UsageError, VerificationError
from grader.records.files import explained
from grader.records.keys import Keyring, load_keyring
from grader.records.record import open_record, read_record
from grader.report.text import one_line, valid

BATCH = 250
MAX_PROCESSES = 8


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


def check_records(paths: Sequence[str], key_paths: Sequence[str]) -> Iterator[Verified | Excluded]:
    """In the order given. Several batches are shared among forked processes, so call it from a single thread."""
    batches = [paths[start : start + BATCH] for start in range(0, len(paths), BATCH)]
    processes = min(len(batches), len(os.sched_getaffinity(0)), MAX_PROCESSES)
    check = functools.partial(_check_batch, key_paths)
    if processes < 2:
        yield from itertools.chain.from_iterable(map(check, batches))
        return
    with multiprocessing.get_context("fork").Pool(processes, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        yield from itertools.chain.from_iterable(pool.imap(check, batches))


def _check_batch(key_paths: Sequence[str], paths: Sequence[str]) -> list[Verified | Excluded]:
    keys = load_keyring(key_paths)
    return [_check(path, keys) for path in paths]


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

"""Finds record files and verifies them, one at a time. A bad file is excluded, and never stops the board."""

import os
from collections.abc import Iterator, Sequence

from grader.board.ranking import Excluded, Verified
from grader.errors import UsageError, VerificationError
from grader.records.files import explained
from grader.records.keys import Keyring
from grader.records.record import open_record, read_record
from grader.report.text import one_line, valid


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


def check_record(path: str, keys: Keyring) -> Verified | Excluded:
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

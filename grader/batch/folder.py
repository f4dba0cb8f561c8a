"""A batch's folder. results.jsonl is its only memory: a sample is done once its line is there, whole."""

import contextlib
import dataclasses
import fcntl
import hashlib
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import orjson
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from grader.batch.sample import Graded
from grader.core.files import MIB, StrPath, explained, read_file, write_atomically
from grader.core.result import Result
from grader.core.text import one_line, valid
from grader.errors import UsageError, VerificationError
from grader.records.keys import key_id
from grader.records.record import open_record, read_record, sign_record

FORMAT = 1
SETTINGS, RESULTS, SUMMARY = "batch.json", "results.jsonl", "summary.json"
RECORDS, BASELINES = "records", "baselines"
EVALUATIONS, BASELINE_TIMES, PASSES = KERNELBENCH_FILES = (
    "eval_results.json",
    "baseline_time.json",
    "pass_at_k_results.json",
)


@dataclasses.dataclass(frozen=True)
class _Stored:
    format: int
    id: str
    settings: dict[str, Any]


def file_name(text: str) -> str:
    """Safe on any file system, and different for different texts, even where case is ignored."""
    stem = re.sub("[^A-Za-z0-9_]+", "-", text)[:100].strip("-")
    return f"{stem or 'sample'}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"


def store_record(folder: Path, graded: Graded) -> Result:
    path = folder / f"{file_name(str(graded.id))}.json"
    write_atomically(path, graded.record)
    return dataclasses.replace(graded.result, record=valid(str(path)))


@contextlib.contextmanager
def open_folder(path: StrPath, settings: Mapping[str, Any]) -> Iterator["Folder"]:
    """Makes it, or resumes it if it was made with the same `settings`. One process at a time may have it."""
    root = Path(path).absolute()
    with contextlib.ExitStack() as stack:
        with explained("use the output folder", path):
            root.mkdir(parents=True, exist_ok=True)
            if not (root / SETTINGS).exists():
                _require_nothing_to_lose(root)
            journal = stack.enter_context(open(root / RESULTS, "a+b"))
            lock = stack.enter_context(open(root / ".lock", "ab"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ValueError("another batch is running in it") from None
            batch_id = _agree_on_settings(root, settings)
            (root / RECORDS).mkdir(exist_ok=True)
            _remove_drafts(root / RECORDS)
        folder = Folder(root, batch_id, journal)
        stack.callback(lambda: folder.journal.close())
        yield folder


class Folder:
    def __init__(self, root: Path, batch_id: str, journal: BinaryIO) -> None:
        self.root, self.id, self.journal = root, batch_id, journal

    def lines(self) -> Iterator[tuple[int, bytes]]:
        """Each whole line of the results, with its offset. What a kill left of a last line is cut off."""
        offset = self.journal.seek(0)
        for line in self.journal:
            if not line.endswith(b"\n"):
                self.journal.truncate(offset)
                return
            yield offset, line
            offset += len(line)

    def line_at(self, offset: int) -> bytes:
        self.journal.seek(offset)
        return self.journal.readline()

    def has_record(self, sample_id: str) -> bool:
        return (self.root / RECORDS / f"{file_name(sample_id)}.json").is_file()

    def add(self, graded: Graded) -> tuple[int, bytes]:
        """The record goes first, so that a line never lacks one."""
        result = store_record(self.root / RECORDS, graded)
        line = orjson.dumps({"id": graded.id, **result.to_json()}, option=orjson.OPT_APPEND_NEWLINE)
        with explained("write to", self.root / RESULTS):
            offset = self.journal.seek(0, os.SEEK_END)
            self.journal.write(line)
            self.journal.flush()
            os.fsync(self.journal.fileno())
        return offset, line

    def keep_only(self, offsets: Iterable[int]) -> None:
        """Rewrite the results with just these lines, whose offsets then change."""
        self.write(RESULTS, map(self.line_at, offsets))
        self.journal.close()
        self.journal = open(self.root / RESULTS, "a+b")  # noqa: SIM115

    def write(self, name: str, pieces: Iterable[bytes]) -> None:
        """Atomically, and without holding the whole file in memory."""
        path, draft = self.root / name, self.root / ".draft"
        with explained("write", path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(draft, "wb") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)


class BaselineRecords:
    """A store for `Baselines`, so that a resumed batch keeps its denominators, and a reader can check them."""

    def __init__(self, folder: Folder, key: Ed25519PrivateKey) -> None:
        self._folder, self._key = folder.root / BASELINES, key

    def get(self, name: str) -> Result | None:
        public = self._key.public_key()
        with contextlib.suppress(UsageError, VerificationError):
            return open_record(read_record(self._folder / f"{name}.json"), {key_id(public): public})
        return None

    def __setitem__(self, name: str, result: Result) -> None:
        self._folder.mkdir(exist_ok=True)
        write_atomically(self._folder / f"{name}.json", sign_record(result, self._key))


def _require_nothing_to_lose(root: Path) -> None:
    """Such as the eval_results.json that KernelBench itself left in a run's folder."""
    ours = (RESULTS, SUMMARY, *KERNELBENCH_FILES, f"*/{EVALUATIONS}")
    if taken := next((path for name in ours for path in root.glob(name) if path.stat().st_size), None):
        raise ValueError(
            f"it holds {one_line(str(taken.relative_to(root)))}, which no batch wrote. Choose another --out"
        )


def _agree_on_settings(root: Path, settings: Mapping[str, Any]) -> str:
    """Returns the batch's id."""
    wanted, batch_id = orjson.loads(orjson.dumps(settings)), secrets.token_hex(6)
    if (root / SETTINGS).exists():
        try:
            stored = msgspec.json.decode(read_file(root / SETTINGS, "batch's settings", MIB), type=_Stored)
        except msgspec.DecodeError as error:
            raise ValueError(f"its {SETTINGS} is damaged, or is not a batch's ({error})") from None
        if stored.format != FORMAT:
            raise ValueError(f"it is in format {stored.format}, and this version of the grader reads format {FORMAT}")
        changed = next((name for name, value in stored.settings.items() if wanted.get(name) != value), None)
        if changed is None:  # it may be from before a setting existed, which is added
            batch_id = stored.id
        elif (root / RESULTS).stat().st_size:
            was, now = (orjson.dumps(each.get(changed)).decode() for each in (stored.settings, wanted))
            raise ValueError(
                f"its results were made with {changed} {one_line(was)}, not {one_line(now)}. "
                "Resume it as it was started, or choose another --out"
            )
    stored = _Stored(FORMAT, batch_id, wanted)
    write_atomically(root / SETTINGS, orjson.dumps(stored, option=orjson.OPT_INDENT_2), "batch's settings")
    return stored.id


def _remove_drafts(folder: Path) -> None:
    """A kill in the middle of writing a record leaves one."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if re.fullmatch(r"\.[0-9a-f]{16}\.tmp", entry.name):
                os.unlink(entry)

"""A batch's folder. results.jsonl is its only memory: a sample is done once its line is there, whole."""

import contextlib
import dataclasses
import fcntl
import hashlib
import os
import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import orjson

from grader.batch.sample import LoadedSample
from grader.core.files import MIB, StrPath, explained, read_file, write_atomically, write_new
from grader.core.result import Result
from grader.core.text import one_line, valid
from grader.errors import UsageError, VerificationError
from grader.grading.job import Signed
from grader.grading.pool import Pool
from grader.records.keys import key_id
from grader.records.record import open_record, read_record

FORMAT = 1
SETTINGS, RESULTS, SUMMARY = "batch.json", "results.jsonl", "summary.json"
RECORDS, BASELINES = "records", "baselines"
EVALUATIONS, BASELINE_TIMES, PASSES = KERNELBENCH_FILES = (
    "eval_results.json",
    "baseline_time.json",
    "pass_at_k_results.json",
)


@dataclasses.dataclass(frozen=True)
class _StoredSettings:
    format: int
    id: str
    settings: dict[str, Any]
    input_path: str | None = None


def file_name(text: str) -> str:
    """Safe on any file system, and different for different texts, even where case is ignored."""
    stem = re.sub("[^A-Za-z0-9_]+", "-", text)[:100].strip("-")
    return f"{stem or 'sample'}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"


def store_record(folder: Path, loaded: LoadedSample, signed: Signed, *, replace: bool) -> Result:
    """Without `replace`, a name that is taken gets the record's own digest added."""
    path = folder / f"{file_name(loaded.key)}.json"
    if replace:
        write_atomically(path, signed.record)
    else:
        with explained("write the record to", path):
            if not write_new(path, signed.record, 0o666):
                path = path.with_stem(f"{path.stem}-{hashlib.sha256(signed.record).hexdigest()[:16]}")
                write_new(path, signed.record, 0o666)
    return dataclasses.replace(signed.result, record=valid(str(path)))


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
            stored = _agree_on_settings(root, settings)
            (root / RECORDS).mkdir(exist_ok=True)
            _remove_drafts(root / RECORDS)
        folder = Folder(root, stored, journal)
        stack.callback(lambda: folder.journal.close())
        yield folder


class Folder:
    def __init__(self, root: Path, stored: _StoredSettings, journal: BinaryIO) -> None:
        self.root, self.id, self.journal, self._stored = root, stored.id, journal, stored

    def claim(self, source: str, foreign_result: Callable[[], str | None]) -> None:
        """Comes before any result is added. An input at another path must be the same one, moved or grown."""
        path = valid(os.path.realpath(source))
        if path != self._stored.input_path and (foreign := foreign_result()):
            raise UsageError(
                f"Cannot use the output folder {one_line(str(self.root))}: its results are of "
                f"{one_line(self._stored.input_path or 'another input')}, and {one_line(path)} lacks or changes "
                f"the sample {foreign!r}. Choose another --out."
            )
        stored = dataclasses.replace(self._stored, input_path=path)
        write_atomically(self.root / SETTINGS, orjson.dumps(stored, option=orjson.OPT_INDENT_2), "batch's settings")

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

    def has_record(self, key: str) -> bool:
        return (self.root / RECORDS / f"{file_name(key)}.json").is_file()

    def add(self, loaded: LoadedSample, signed: Signed) -> tuple[int, bytes]:
        """The record goes first, so that a line never lacks one."""
        result = store_record(self.root / RECORDS, loaded, signed, replace=True)
        run = {"run": loaded.scope} if loaded.scope else {}
        line = orjson.dumps({"id": loaded.id, **run, **result.to_json(for_training=True)}) + b"\n"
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

    def __init__(self, folder: Folder, pool: Pool) -> None:
        self._folder, self._pool = folder.root / BASELINES, pool

    def get(self, name: str) -> Result | None:
        public = self._pool.load_key()
        with contextlib.suppress(UsageError, VerificationError):
            return open_record(read_record(self._folder / f"{name}.json"), {key_id(public): public})
        return None

    def __setitem__(self, name: str, result: Result) -> None:
        self._folder.mkdir(exist_ok=True)
        write_atomically(self._folder / f"{name}.json", self._pool.sign(result).record)


def _require_nothing_to_lose(root: Path) -> None:
    """Such as the eval_results.json that KernelBench itself left in a run's folder."""
    ours = (RESULTS, SUMMARY, *KERNELBENCH_FILES, f"*/{EVALUATIONS}")
    if taken := next((path for name in ours for path in root.glob(name) if path.stat().st_size), None):
        raise ValueError(
            f"it holds {one_line(str(taken.relative_to(root)))}, which no batch wrote. Choose another --out"
        )


def _agree_on_settings(root: Path, settings: Mapping[str, Any]) -> _StoredSettings:
    wanted = orjson.loads(orjson.dumps(settings))
    if (root / SETTINGS).exists():
        try:
            stored = msgspec.json.decode(read_file(root / SETTINGS, "batch's settings", MIB), type=_StoredSettings)
        except msgspec.DecodeError as error:
            raise ValueError(f"its {SETTINGS} is damaged, or is not a batch's ({error})") from None
        if stored.format != FORMAT:
            raise ValueError(f"it is in format {stored.format}, and this version of the grader reads format {FORMAT}")
        changed = next((name for name, value in stored.settings.items() if wanted.get(name) != value), None)
        if changed is None:  # it may be from before a setting existed, which is added
            return dataclasses.replace(stored, settings=wanted)
        if (root / RESULTS).stat().st_size:
            was, now = (orjson.dumps(each.get(changed)).decode() for each in (stored.settings, wanted))
            raise ValueError(
                f"its results were made with {changed} {one_line(was)}, not {one_line(now)}. "
                "Resume it as it was started, or choose another --out"
            )
    return _StoredSettings(FORMAT, secrets.token_hex(6), wanted)


def _remove_drafts(folder: Path) -> None:
    """A kill in the middle of writing a record leaves one."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if re.fullmatch(r"\.[0-9a-f]{16}\.tmp", entry.name):
                os.unlink(entry)

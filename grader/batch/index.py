"""Which samples a batch has and what became of each, in a temporary database on disk, so that memory stays flat."""

import itertools
import re
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from grader.batch.inputs import ListedSample
from grader.batch.sample import LoadedSample, key_of
from grader.batch.statistics import TalliedSample
from grader.core.result import Advice, Clock, Isolation, Verdict
from grader.grading.scoring import NO_DIGEST
from grader.version import CHECKS_VERSION, CLOCK_VERSION

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE samples (
    id TEXT PRIMARY KEY, position TEXT, address TEXT, place TEXT, digests TEXT,
    run TEXT, level TEXT, problem TEXT, problem_name TEXT, problem_id TEXT, sample_id INTEGER, own_id TEXT, scope TEXT
);
CREATE TABLE missing (run TEXT, level TEXT, problem TEXT, problem_name TEXT, problem_id TEXT, sample_id INTEGER);
CREATE INDEX by_own_id ON samples (own_id);
CREATE INDEX in_order ON samples (position);
CREATE INDEX by_problem ON samples (run, level, problem, position);
CREATE TABLE results (
    id TEXT PRIMARY KEY, offset INTEGER, digests TEXT, date TEXT, has_record INTEGER, verdict TEXT,
    speedup REAL, low REAL, high REAL, weaknesses TEXT, own_share REAL, weak_isolation INTEGER,
    passes_home INTEGER, outdated INTEGER
);
CREATE VIEW counted AS
    SELECT run, level, problem, problem_name, problem_id, sample_id, position, id FROM samples JOIN results USING (id)
    UNION ALL SELECT *, NULL, NULL FROM missing;
"""
"""An `id` here is a sample's key. `missing` has the samples of a KernelBench run that have no file."""
_MOST_EXPECTED = 1000
"""Samples of one problem: a stray file's number must not imply millions."""
_LACKS_A_MODULE = re.compile("No module named|ImportError")
_IS_DONE = f"""
has_record AND verdict != 'grader_error'
AND (
    (samples.digests = results.digests AND NOT outdated)
    OR samples.digests = substr(results.digests, 1, {len(NO_DIGEST)}) || '{NO_DIGEST}'
)
"""
"""A problem that cannot be found today, as after a slip in --problems, must not cost a sample its result."""


@dataclass(frozen=True)
class _Digest:
    sha256: str


@dataclass(frozen=True, kw_only=True)
class _ResultLine:
    """What the index needs of a line of results. Reading no more than this keeps a resume quick."""

    id: str | int
    run: str = ""
    verdict: Verdict
    message: str
    submission: _Digest
    problem: _Digest
    date: str
    isolation: Isolation
    clock: Clock | None = None
    speedup: float | None = None
    speedup_low: float | None = None
    speedup_high: float | None = None
    weak_problem: tuple[str, ...] | None = None
    passes_home: bool = False
    checks_version: int = 1
    advice: Advice | None = None

    @property
    def is_outdated(self) -> bool:
        """By its checks or its clock, or as a failure that a change to the host may have mended."""
        if self.verdict is Verdict.PROBLEM_ERROR or (self.verdict.exit_code and _LACKS_A_MODULE.search(self.message)):
            return True
        return self.checks_version != CHECKS_VERSION or bool(self.clock and self.clock.version != CLOCK_VERSION)


_read_line = msgspec.json.Decoder(_ResultLine).decode


@dataclass(frozen=True)
class Group:
    """Samples whose figures belong together: one run's, on one level of KernelBench."""

    run: str
    level: str


@dataclass(frozen=True)
class KernelBenchProblem:
    id: str
    name: str = field(compare=False)


@dataclass(frozen=True)
class KernelBenchRow:
    problem: KernelBenchProblem
    sample_id: int
    offset: int | None
    """None if the sample is missing."""


class Index:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)
        self._levels: dict[Group, Path] = {}

    def close(self) -> None:
        self._db.close()

    def add_sample(self, entry: ListedSample, loaded: LoadedSample) -> str | None:
        """Returns the place of an earlier sample with its id, and then adds nothing."""
        key = key_of(loaded.id, entry.scope)
        if earlier := self._db.execute("SELECT place FROM samples WHERE id = ?", [key]).fetchone():
            return str(earlier[0])
        level, problem_id, name = entry.level, entry.problem_id, loaded.problem_name
        if loaded.problem:
            name = loaded.problem.name
            if loaded.problem.format == "kernelbench":
                level = level or Path(loaded.problem.path).parent.name
                number = name.partition("_")[0]
                problem_id = problem_id or (str(int(number)) if number.isdecimal() else name)
                if entry.sample_id is not None:
                    self._levels[Group(entry.run, level)] = Path(loaded.problem.path).parent
        problem = ascii(loaded.problem.path if loaded.problem else name)
        row = (entry.order, entry.address, entry.where, loaded.digests, entry.run, level, problem, name, problem_id)
        names = (entry.sample_id, str(loaded.id), entry.scope)
        self._db.execute("INSERT INTO samples VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)", (key, *row, *names))
        return None

    def add_missing(self, problems_in: Callable[[Path], list[Path]]) -> None:
        """A run owes each problem of its level as many samples as its highest sample number implies."""
        for group, folder in self._levels.items():
            where = (group.run, group.level)
            numbered = ((re.match("([0-9]+)_", path.name), path) for path in problems_in(folder))
            problems = {str(int(number[1])): (ascii(str(path)), path.stem) for number, path in numbered if number}
            present = set()
            for problem_id, sample_id, problem, name in self._db.execute(
                "SELECT problem_id, sample_id, problem, problem_name FROM samples WHERE run = ? AND level = ?", where
            ):
                present.add((problem_id, sample_id))
                problems[problem_id] = (problem, name)
            expected = min(max(sample_id for _, sample_id in present) + 1, _MOST_EXPECTED)
            absent = (each for each in itertools.product(problems, range(expected)) if each not in present)
            rows = ((*where, *problems[problem_id], problem_id, sample_id) for problem_id, sample_id in absent)
            self._db.executemany("INSERT INTO missing VALUES (?,?,?,?,?,?)", rows)

    def add_result(self, offset: int, data: bytes, has_record: Callable[[str], bool]) -> None:
        """It takes the place of any earlier result of its sample. A damaged line is left out."""
        try:
            line = _read_line(data)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return
        key, digests = key_of(line.id, line.run), line.submission.sha256 + line.problem.sha256
        row = (
            *(key if line.run else self._owner(key, digests), offset, digests, line.date, has_record(key)),
            *(line.verdict.value, line.speedup, line.speedup_low, line.speedup_high),
            *(", ".join(line.weak_problem or ()), line.advice and line.advice.own_kernel_share),
            *(bool(line.isolation.gaps), line.passes_home),
            line.is_outdated,
        )
        self._db.execute("REPLACE INTO results VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)", row)

    def _owner(self, own_id: str, digests: str) -> str:
        """Of a line that names no run, as none did while ids were unique in the whole batch."""
        query = "SELECT id FROM samples WHERE own_id = ? ORDER BY scope != '', digests != ?, position LIMIT 1"
        return next((key for (key,) in self._db.execute(query, (own_id, digests))), own_id)

    def foreign_result(self) -> str | None:
        """The id of a result whose sample is not in the input, or has another source there."""
        size = len(NO_DIGEST)
        rows = self._db.execute(
            "SELECT id FROM results LEFT JOIN samples USING (id) "
            f"WHERE substr(samples.digests, 1, {size}) IS NOT substr(results.digests, 1, {size}) LIMIT 1"
        )
        return next((key.rpartition("\0")[2] for (key,) in rows), None)

    def count_samples(self) -> int:
        return self._count("SELECT count(*) FROM samples")

    def count_results(self) -> int:
        return self._count("SELECT count(*) FROM results")

    def count_done(self) -> int:
        return self._count(f"SELECT count(*) FROM samples JOIN results USING (id) WHERE {_IS_DONE}")

    def count_stale(self) -> int:
        """Samples that have a result, and must be graded again all the same."""
        return self._count(f"SELECT count(*) FROM samples JOIN results USING (id) WHERE NOT ({_IS_DONE})")

    def to_do(self) -> Iterator[tuple[str, str, str, str]]:
        """The id, scope and address of each sample that is not done, and the date of the result that it has, if any."""
        self._db.execute(
            "CREATE TABLE to_do AS SELECT own_id, scope, address, coalesce(date, '') "
            f"FROM samples LEFT JOIN results USING (id) WHERE NOT coalesce({_IS_DONE}, 0) ORDER BY position"
        )
        return self._db.execute("SELECT * FROM to_do ORDER BY rowid")

    def offsets(self) -> Iterator[int]:
        return (offset for (offset,) in self._db.execute("SELECT offset FROM results ORDER BY offset"))

    def groups(self, most: int) -> list[Group]:
        rows = self._db.execute("SELECT DISTINCT run, level FROM samples ORDER BY run, level LIMIT ?", [most])
        return [Group(*row) for row in rows]

    def outcomes(self) -> Iterator[tuple[Group, TalliedSample]]:
        """A problem's samples come together, its first sample first."""
        rows = self._db.execute(
            "SELECT run, level, problem_name, row_number() OVER ordered = 1, count(*) OVER whole, "
            "sum(verdict IS 'accepted') OVER whole, max(weaknesses) OVER whole, verdict, speedup, low, high, "
            "own_share, weak_isolation IS 1, passes_home IS 1, sum(verdict IS NULL) OVER whole "
            "FROM counted LEFT JOIN results USING (id) "
            "WINDOW whole AS (PARTITION BY run, level, problem), ordered AS (whole ORDER BY sample_id, position) "
            "ORDER BY run, level, problem, sample_id, position"
        )
        return ((Group(*row[:2]), TalliedSample(*row[2:])) for row in rows)

    def kernelbench_rows(self, group: Group) -> Iterator[KernelBenchRow]:
        """By problem. A sample whose name has no number is numbered by its place among its problem's."""
        rows = self._db.execute(
            "SELECT problem_id, problem_name, "
            "coalesce(sample_id, row_number() OVER (PARTITION BY problem_id ORDER BY position) - 1), offset "
            "FROM counted LEFT JOIN results USING (id) WHERE run = ? AND level = ? AND problem_id IS NOT NULL "
            "ORDER BY length(problem_id), problem_id, sample_id, position",
            (group.run, group.level),
        )
        return (KernelBenchRow(KernelBenchProblem(*row[:2]), *row[2:]) for row in rows)

    def _count(self, query: str) -> int:
        return int(self._db.execute(query).fetchone()[0])

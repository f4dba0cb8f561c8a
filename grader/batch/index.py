"""Which samples a batch has and what became of each, in a temporary database on disk, so that memory stays flat."""

import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from grader.batch.inputs import Entry
from grader.batch.sample import Work
from grader.batch.statistics import Outcome
from grader.clerk.scoring import NO_DIGEST
from grader.core.result import Advice, Clock, Isolation, Verdict
from grader.version import CHECKS_VERSION, CLOCK_VERSION

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE samples (
    id TEXT PRIMARY KEY, position TEXT, address TEXT, place TEXT, digests TEXT,
    run TEXT, level TEXT, problem TEXT, problem_name TEXT, problem_id TEXT, sample_id INTEGER
);
CREATE INDEX in_order ON samples (position);
CREATE INDEX by_problem ON samples (run, level, problem, position);
CREATE TABLE results (
    id TEXT PRIMARY KEY, offset INTEGER, digests TEXT, date TEXT, has_record INTEGER, verdict TEXT,
    speedup REAL, low REAL, high REAL, weaknesses TEXT, own_share REAL, weak_isolation INTEGER,
    passes_home INTEGER, outdated INTEGER
);
"""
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
class _Line:
    """What the index needs of a line of results. Reading no more than this keeps a resume quick."""

    id: str | int
    verdict: Verdict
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


_read_line = msgspec.json.Decoder(_Line).decode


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
    offset: int


class Index:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def add_sample(self, entry: Entry, work: Work) -> str | None:
        """Returns the place of an earlier sample with its id, and then adds nothing."""
        if earlier := self._db.execute("SELECT place FROM samples WHERE id = ?", [str(work.id)]).fetchone():
            return str(earlier[0])
        level, problem_id, name = entry.level, entry.problem_id, work.problem_name
        if work.problem:
            name = work.problem.name
            if work.problem.format == "kernelbench":
                level = level or Path(work.problem.path).parent.name
                number = name.partition("_")[0]
                problem_id = problem_id or (str(int(number)) if number.isdecimal() else name)
        problem = ascii(work.problem.path if work.problem else name)
        row = (entry.order, entry.address, entry.where, work.digests, entry.run, level, problem, name, problem_id)
        self._db.execute("INSERT INTO samples VALUES (?,?,?,?,?,?,?,?,?,?,?)", (str(work.id), *row, entry.sample_id))
        return None

    def add_result(self, offset: int, data: bytes, has_record: Callable[[str], bool]) -> None:
        """It takes the place of any earlier result of its sample. A damaged line is left out."""
        try:
            line = _read_line(data)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return
        row = (
            *(str(line.id), offset, line.submission.sha256 + line.problem.sha256, line.date, has_record(str(line.id))),
            *(line.verdict.value, line.speedup, line.speedup_low, line.speedup_high),
            *(", ".join(line.weak_problem or ()), line.advice and line.advice.own_kernel_share),
            *(bool(line.isolation.gaps), line.passes_home),
            line.checks_version != CHECKS_VERSION or bool(line.clock and line.clock.version != CLOCK_VERSION),
        )
        self._db.execute("REPLACE INTO results VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)", row)

    def count_samples(self) -> int:
        return self._count("SELECT count(*) FROM samples")

    def count_results(self) -> int:
        return self._count("SELECT count(*) FROM results")

    def count_done(self) -> int:
        return self._count(f"SELECT count(*) FROM samples JOIN results USING (id) WHERE {_IS_DONE}")

    def count_stale(self) -> int:
        """Samples that have a result, and must be graded again all the same."""
        return self._count(f"SELECT count(*) FROM samples JOIN results USING (id) WHERE NOT ({_IS_DONE})")

    def to_do(self) -> Iterator[tuple[str, str, str]]:
        """The id and the address of each sample that is not done, and the date of the result that it has, if any."""
        self._db.execute(
            "CREATE TABLE to_do AS SELECT id, address, coalesce(date, '') FROM samples LEFT JOIN results USING (id) "
            f"WHERE NOT coalesce({_IS_DONE}, 0) ORDER BY position"
        )
        return self._db.execute("SELECT * FROM to_do ORDER BY rowid")

    def offsets(self) -> Iterator[int]:
        return (offset for (offset,) in self._db.execute("SELECT offset FROM results ORDER BY offset"))

    def groups(self, most: int) -> list[Group]:
        rows = self._db.execute("SELECT DISTINCT run, level FROM samples ORDER BY run, level LIMIT ?", [most])
        return [Group(*row) for row in rows]

    def outcomes(self) -> Iterator[tuple[Group, Outcome]]:
        """A problem's samples come together, its first sample first."""
        rows = self._db.execute(
            "SELECT run, level, problem_name, row_number() OVER ordered = 1, count(*) OVER whole, "
            "sum(verdict = 'accepted') OVER whole, max(weaknesses) OVER whole, "
            "verdict, speedup, low, high, own_share, weak_isolation, passes_home FROM samples JOIN results USING (id) "
            "WINDOW whole AS (PARTITION BY run, level, problem), ordered AS (whole ORDER BY position) "
            "ORDER BY run, level, problem, position"
        )
        return ((Group(*row[:2]), Outcome(*row[2:])) for row in rows)

    def kernelbench_rows(self, group: Group) -> Iterator[KernelBenchRow]:
        """By problem. A sample whose name has no number is numbered by its place among its problem's."""
        rows = self._db.execute(
            "SELECT problem_id, problem_name, "
            "coalesce(sample_id, row_number() OVER (PARTITION BY problem_id ORDER BY position) - 1), offset "
            "FROM samples JOIN results USING (id) WHERE run = ? AND level = ? AND problem_id IS NOT NULL "
            "ORDER BY length(problem_id), problem_id, position",
            (group.run, group.level),
        )
        return (KernelBenchRow(KernelBenchProblem(*row[:2]), *row[2:]) for row in rows)

    def _count(self, query: str) -> int:
        return int(self._db.execute(query).fetchone()[0])

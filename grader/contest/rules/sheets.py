"""CSV: class lists in, and tokens and standings out."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from grader.contest.rules.people import tidy_name
from grader.core.files import without_bom
from grader.core.names import user_key
from grader.core.text import no_formula
from grader.errors import UsageError

MAX_LIST_BYTES = 4 << 20
_FIRST, _LAST = ("first name", "firstname", "given name"), ("last name", "lastname", "surname", "family name")
_NAMES = (  # Each is the titles of a name's parts. Not the email, since names are public.
    *((title,) for title in ("name", "full name", "student", "student name")),
    *((first, last) for first in _FIRST for last in _LAST),
    *((title,) for title in ("user", "username", "login")),
)
_IDS = (
    *("id", "id number", "student id", "student number", "sid", "orgdefinedid", "sis user id", "user id"),
    *("sis login id", "username", "login", "email", "e-mail", "email address"),
)
"""A row's ID is in the first of these columns that it fills."""
_TITLES = frozenset(_IDS).union(*_NAMES)
_NOBODY = ("student, test", "test student", "points possible", "date", "points", "class average", "total")
"""What Canvas and Google Classroom put among the names."""
_DELIMITERS = ",;\t"
_HEADER_WITHIN = 30
_Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Student:
    name: str
    id: str | None = None
    line: int = 0
    cells: Sequence[str] = ()


@dataclass(frozen=True)
class ClassList:
    header: list[str]
    students: list[Student] = field(default_factory=list)
    skipped: dict[int, str] = field(default_factory=dict)
    """By line: what stands there, and why it is no student."""

    def with_column(self, title: str, values: Sequence[str]) -> str:
        """The students' rows again with one more column, ready for a mail merge."""
        rows = ([*each.cells, value] for each, value in zip(self.students, values, strict=True))
        return to_csv([[*self.header, title], *rows])


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(
        (no_formula(cell) if isinstance(cell, str) else cell for cell in row) for row in rows
    )
    return out.getvalue()


def read_class_list(data: bytes, file: str, column: str | None = None, id_column: str | None = None) -> ClassList:
    wanted = [(_title(column),)] if column else _NAMES
    rows, (start, header) = _find_header(data, file, wanted)
    titles = list(map(_title, header))
    parts = [titles.index(title) for title in _first_within(wanted, titles)]
    if id_column and _title(id_column) not in titles:
        raise UsageError(f"{file} has no column headed {id_column!r}.")
    ids = [titles.index(title) for title in ([_title(id_column)] if id_column else _IDS) if title in titles]
    listed, seen = ClassList(header), dict[tuple[str | None, str], Student]()
    for line, row in rows:
        cells = (row + [""] * len(header))[: len(header)]
        name = " ".join(cells[at].strip() for at in parts).strip()
        # Brightspace writes a # before each ID.
        number = next(filter(None, (cells[at].strip().removeprefix("#").casefold() for at in ids)), None)
        if line == start:
            continue
        if line < start or cells == header:
            why = "it stands above the header" if line < start else "it repeats the header"
        elif any(cell.strip() for cell in row[len(header) :]):
            raise UsageError(f"{file}, line {line}, has more cells than the header. Put quotes around such a name.")
        elif not number and (not name or "sis login id" in titles):  # Canvas gives every student one.
            why = "it has no ID" if name else "it has no name and no ID"
        elif _title(name) in _NOBODY or any(cell.lower().endswith("_previewuser") for cell in cells):
            why = "the course system adds it"
        else:
            student = _student(file, name, number, line, cells)
            if (earlier := seen.setdefault((number, "" if number else user_key(student.name)), student)) is student:
                listed.students.append(student)
                continue
            why = _repeat(file, earlier, student)
        listed.skipped[line] = f"{', '.join(filter(None, map(str.strip, row)))[:60]!r}, since {why}"
    if not listed.students:
        raise UsageError(f"{file} lists nobody.")
    return listed


def _title(cell: str) -> str:
    return " ".join(cell.lower().replace("_", " ").split())


def _first_within(wanted: Sequence[tuple[str, ...]], titles: Sequence[str]) -> tuple[str, ...]:
    return next((each for each in wanted if set(each) <= set(titles)), ())


def _find_header(data: bytes, file: str, wanted: Sequence[tuple[str, ...]]) -> tuple[list[_Row], _Row]:
    """Every row that is not blank, with its line; and the header, which has the names and the most known titles."""
    found = []
    for delimiter in _DELIMITERS:
        try:
            text = io.StringIO(without_bom(data).decode(), newline="")
            reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
            rows = [(reader.line_num, row) for row in reader if "".join(row).strip()]
        except UnicodeDecodeError:
            raise UsageError(f"{file} is not UTF-8 text. Save it as CSV in UTF-8.") from None
        except csv.Error as error:
            raise UsageError(f"{file} is not valid CSV: {error}.") from None
        for line, row in rows[:_HEADER_WITHIN]:
            if _first_within(wanted, titles := list(map(_title, row))):
                found.append(((len(_TITLES.intersection(titles)), len(row)), rows, (line, row)))
    if not found:
        raise UsageError(
            f"{file} has no column headed {' or '.join(repr(each[0]) for each in wanted[:3])}. "
            "Add a header row, or name the column with --column."
        )
    score, rows, header = max(found, key=lambda each: each[0])
    if rival := next((line for other, _, (line, row) in found if other == score and row != header[1]), None):
        raise UsageError(
            f"{file}: line {header[0]} or line {rival} could be the header. Name its column with --column."
        )
    return rows, header


def _student(file: str, name: str, number: str | None, line: int, cells: list[str]) -> Student:
    try:
        return Student(tidy_name(name), number, line, cells)
    except UsageError as error:
        raise UsageError(f"{file}, line {line}: {error}") from None


def _repeat(file: str, earlier: Student, student: Student) -> str:
    """One who is in two sections is listed twice. Any other repeat may be two people."""
    lines = f"{file}, lines {earlier.line} and {student.line},"
    if not student.id:
        raise UsageError(f"{lines} both name {student.name}. Add a column headed ID, or make the names differ.")
    if user_key(earlier.name) != user_key(student.name):
        raise UsageError(f"{lines} give two names the ID {student.id[:40]!r}. Name the right column with --id-column.")
    return f"line {earlier.line} has the same student"

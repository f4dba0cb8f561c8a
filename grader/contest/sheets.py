"""CSV: class lists in, and tokens and standings out."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from grader.contest.people import tidy_name
from grader.core.names import user_key
from grader.core.text import no_formula
from grader.errors import UsageError

MAX_LIST_BYTES = 4 << 20
_NAME_COLUMNS = ("name", "full name", "student", "user", "username", "login")  # Not email: names are public.
_DELIMITERS = ",;\t"


@dataclass(frozen=True)
class ClassList:
    header: list[str]
    rows: list[list[str]]
    names: list[str]

    def with_tokens(self, tokens: Sequence[str | None]) -> str:
        """The list again with one more column, ready for a mail merge."""
        rows = ([*row, token or ""] for row, token in zip(self.rows, tokens, strict=True))
        return to_csv([[*self.header, "token"], *rows])


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(
        (no_formula(cell) if isinstance(cell, str) else cell for cell in row) for row in rows
    )
    return out.getvalue()


def read_class_list(data: bytes, file: str, column: str | None = None) -> ClassList:
    """The header is the first row that has the column of names. Whatever stands above it is a title."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not UTF-8 text. Save it as CSV in UTF-8.") from None
    wanted = [column.strip().lower()] if column else _NAME_COLUMNS
    try:
        found = [each for delimiter in _DELIMITERS if (each := _from_header(text, delimiter, wanted))]
    except csv.Error as error:
        raise UsageError(f"{file} is not valid CSV: {error}.") from None
    if not found:
        raise UsageError(
            f"{file} has no column headed {' or '.join(map(repr, wanted[:3]))}. "
            "Add a header row, or name the column with --column."
        )
    header, index, rows = max(found, key=lambda each: len(each[0]))
    if not rows:
        raise UsageError(f"{file} lists nobody.")
    lines: dict[str, int] = {}
    names = []
    for line, row in rows:
        if any(cell.strip() for cell in row[len(header) :]):
            raise UsageError(f"{file}, line {line}, has more cells than the header. Put quotes around such a name.")
        row[:] = (row + [""] * len(header))[: len(header)]
        try:
            names.append(name := tidy_name(row[index]))
        except UsageError as error:
            raise UsageError(f"{file}, line {line}: {error}") from None
        if (earlier := lines.setdefault(user_key(name), line)) != line:
            raise UsageError(f"{file}, lines {earlier} and {line}, both name {name}. Make the names differ.")
    return ClassList(header, [row for _, row in rows], names)


def _from_header(
    text: str, delimiter: str, wanted: Sequence[str]
) -> tuple[list[str], int, list[tuple[int, list[str]]]] | None:
    """The header, the index of the names, and each row below with its line."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for header in reader:
        titles = [cell.strip().lower() for cell in header]
        if title := next((each for each in wanted if each in titles), None):
            return header, titles.index(title), [(reader.line_num, row) for row in reader if "".join(row).strip()]
    return None

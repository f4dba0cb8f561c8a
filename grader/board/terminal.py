"""The board in a terminal."""

from rich.console import Console

from grader.board.ranking import Excluded, Leaderboard, RecordRow, Standings
from grader.core.text import duration, one_line
from grader.report.terminal import make_console, print_table

_COLUMNS = ("rank", "user", "score", "95% interval", "attempts", "submission", "date")
_CLOSE = "~"
ENTRIES_SHOWN = 200
EXCLUDED_SHOWN = 20


def _entry_row(entry: RecordRow) -> list[str]:
    """The cells under `_COLUMNS`."""
    return [
        f"{entry.rank}{_CLOSE * entry.too_close}",
        entry.user,
        duration(entry.score.time),
        entry.interval,
        f"{entry.attempts:,} of {entry.all_attempts:,}",
        entry.result.submission.name,
        entry.result.date[:10],
    ]


def _remarks(standings: Standings) -> list[str]:
    """What a reader must know of one table."""
    said = []
    if any(entry.too_close for entry in standings.entries):
        said.append(f"{_CLOSE} too close to call against a neighbour.")
    if any(entry.all_attempts > 1 for entry in standings.entries):
        said.append("Attempts: those with these bytes, whose median is the score, of all the user's.")
    return said + standings.remarks


def show_board(board: Leaderboard) -> None:
    console = make_console()
    for standings in board.standings:
        problem = standings.problem
        console.print(one_line(f"{problem.name} ({problem.sha256[:12]}) on {standings.device}"), style="bold")
        print_table(console, _COLUMNS, list(map(_entry_row, standings.entries[:ENTRIES_SHOWN])), left=[1, 5])
        for remark in _remarks(standings):
            console.print(remark, style="dim")
        _more(console, len(standings.entries) - ENTRIES_SHOWN)
        console.print()
    by_reason: dict[str, list[Excluded]] = {}
    for each in board.excluded:
        by_reason.setdefault(each.reason, []).append(each)
    for reason, records in by_reason.items():
        console.print(one_line(f"Excluded, {reason}"), style="yellow")
        for each in records[:EXCLUDED_SHOWN]:
            console.print(one_line(f"  {each.record}" + (f" ({each.user})" if each.user else "")))
        _more(console, len(records) - EXCLUDED_SHOWN)
    if by_reason:
        console.print()
    console.print(board.summary)


def _more(console: Console, number: int) -> None:
    if number > 0:
        console.print(f"  and {number:,} more, which --json and --html list", style="dim")

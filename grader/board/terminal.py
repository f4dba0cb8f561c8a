"""The board in a terminal."""

import math

from rich.console import Console

from grader.board.ranking import Excluded, Leaderboard, RecordRow, Standings
from grader.core.text import count, duration, interval, one_line
from grader.report.terminal import make_console, print_table

COLUMNS = ("rank", "user", "score", "95% interval", "attempts", "submission", "date")
_CLOSE = "~"
ENTRIES_SHOWN = 200
EXCLUDED_SHOWN = 20


def entry_row(entry: RecordRow) -> list[str]:
    """The cells under `COLUMNS`."""
    result, score = entry.result, entry.score
    return [
        f"{entry.rank}{_CLOSE * entry.too_close}",
        entry.who,
        duration(score.time),
        interval(score.low, score.high if score.high < math.inf else None, score.time),
        f"{entry.attempts:,} of {entry.all_attempts:,}",
        result.submission.name,
        result.date[:10],
    ]


def remarks(standings: Standings) -> list[str]:
    """What a reader must know of one table."""
    said = []
    if any(entry.too_close for entry in standings.entries):
        said.append(f"{_CLOSE} too close to call against a neighbour.")
    if any(entry.all_attempts > 1 for entry in standings.entries):
        said.append("Attempts: those with these bytes, whose median is the score, of all the user's.")
    if standings.cards > 1:
        said.append(f"These scores come from {standings.cards} different cards, which can differ by a few percent.")
    if standings.clock_version > 1:
        said.append(f"Timed by version {standings.clock_version} of the clock.")
    if standings.checks_version > 1:
        said.append(f"Judged by version {standings.checks_version} of the checks.")
    return said


def summary(board: Leaderboard) -> str:
    ranked = sum(len(standings.entries) for standings in board.standings)
    beaten = board.records - ranked - len(board.excluded)
    return (
        f"{count(board.records, 'record')}: {ranked:,} ranked, {beaten:,} pooled or beaten by the same user, "
        f"{len(board.excluded):,} excluded."
    )


def show_board(board: Leaderboard) -> None:
    console = make_console()
    for standings in board.standings:
        problem = standings.problem
        console.print(one_line(f"{problem.name} ({problem.sha256[:12]}) on {standings.device}"), style="bold")
        print_table(console, COLUMNS, list(map(entry_row, standings.entries[:ENTRIES_SHOWN])), left=[1, 5])
        for remark in remarks(standings):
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
    console.print(summary(board))


def _more(console: Console, number: int) -> None:
    if number > 0:
        console.print(f"  and {number:,} more, which --json and --html list", style="dim")

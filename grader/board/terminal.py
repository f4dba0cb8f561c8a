"""The board in a terminal."""

from rich.console import Console

from grader.board.ranking import Board, Entry, Excluded
from grader.core.text import count, duration, interval, one_line
from grader.report.terminal import make_console, print_table

COLUMNS = ("rank", "user", "score", "95% interval", "submission", "date")
ENTRIES_SHOWN = 200
EXCLUDED_SHOWN = 20


def entry_row(entry: Entry) -> list[str]:
    """The cells under `COLUMNS`."""
    result = entry.result
    bounds = interval(result.score_low_us, result.score_high_us, result.score_us)
    return [str(entry.rank), entry.who, duration(result.score_us), bounds, result.submission.name, result.date[:10]]


def summary(board: Board) -> str:
    ranked = sum(len(standings.entries) for standings in board.standings)
    beaten = board.records - ranked - len(board.excluded)
    return (
        f"{count(board.records, 'record')}: {ranked:,} ranked, {beaten:,} beaten by the same user's best, "
        f"{len(board.excluded):,} excluded."
    )


def show_board(board: Board, console: Console | None = None) -> None:
    console = console or make_console()
    for standings in board.standings:
        problem = standings.problem
        console.print(one_line(f"{problem.name} ({problem.sha256[:12]}) on {standings.device}"), style="bold")
        print_table(console, COLUMNS, list(map(entry_row, standings.entries[:ENTRIES_SHOWN])), left=[1, 4])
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

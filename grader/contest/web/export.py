"""Writes all that anyone needs to read the standings, and to rebuild them with `grade board`."""

import contextlib
import shutil
import time
from pathlib import Path

import sqlalchemy as sa

from grader.contest import times
from grader.contest.rules.overview import warnings
from grader.contest.rules.points import overall
from grader.contest.rules.public_records import public_copy
from grader.contest.rules.sheets import to_csv
from grader.contest.rules.standings import LiveBoard, board_at, counted
from grader.contest.rules.versions import open_version, versions
from grader.contest.store.database import Contest, log_act
from grader.contest.store.tables import entries, gradings, is_pending, records
from grader.contest.web.rendering import render
from grader.core.new_folder import new_folder
from grader.core.text import count
from grader.errors import UsageError, VerificationError
from grader.records.keys import public_path
from grader.report.pages.environment import STATIC

_COLUMNS = (
    *("problem", "rank", "user", "score_us", "score_low_us", "score_high_us", "too_close_to_call"),
    *("attempts", "final", "device", "entry", "received", "sha256", "clock_version", "checks_version"),
)


def unsettled(contest: Contest, connection: sa.Connection) -> str | None:
    """Why the standings are provisional. While a contest is open, entries that wait are no reason."""
    purposes = {"regrade": "A regrade", "final": "A final"}
    purposes |= {"entry": "The queue"} if contest.config.has_closed(time.time()) else {}
    query = sa.select(gradings.c.purpose, sa.func.count()).join(entries).group_by(gradings.c.purpose)
    query = query.where(is_pending, gradings.c.purpose.in_(list(purposes)), entries.c.mode == "ranked")
    left = connection.execute(query.where(entries.c.problem.in_(list(contest.config.problems))))
    return " ".join(f"{purposes[each]} has {count(number, 'grading')} to go." for each, number in left) or None


def export(contest: Contest, who: str, out: Path, *, provisional: bool = False) -> str:
    """It sees through a freeze, and holds no source, no token and no record that is off the board."""
    with new_folder(out, "export"), contest.reading() as connection:
        connection.exec_driver_sql("BEGIN")  # So that boards and records agree, even while entries are being graded.
        if (pending := unsettled(contest, connection)) and not provisional:
            raise UsageError(f"{pending} Export after that, or ask for --provisional standings.")
        opened = {name: each for name, each in versions(contest, connection).items() if each.state != "closed"}
        boards = {name: board_at(contest, connection, name) for name in opened}
        saved = sum(_save_records(contest, connection, board, out) for board in boards.values())
        listed = {name: open_version(contest, name, each) or contest.listed(name) for name, each in opened.items()}
        totals, now = overall(boards), time.time()
        points = ([each.rank, each.user, each.points, *map(each.by_problem.get, boards)] for each in totals)
        facts = {"config": contest.config, "boards": boards, "exported": now, "now": now, "provisional": pending}
        texts = {
            "standings.csv": to_csv([_COLUMNS, *(row for board in boards.values() for row in _rows(board))]),
            "overall.csv": to_csv([["rank", "user", "points", *boards], *points]),
            "index.html": render("front", **facts, totals=totals, page=None),
        }
        for name, board in boards.items():
            texts[f"problem-{name}.html"] = render("problem", **facts, listed=listed[name], board=board, page=None)
        for name, text in texts.items():
            (out / name).write_bytes(text.encode())
        shutil.copytree(STATIC, out / "static", copy_function=shutil.copyfile)
        shutil.copyfile(public_path(contest.key), out / "key.pub")
        said = [f"Exported {count(len(boards), 'board')} and {count(saved, 'record')}."]
        said += [*([f"They are provisional. {pending}"] if pending else []), *warnings(contest, connection)]
    with contest.writing() as connection:
        return log_act(connection, who, "export", " ".join(said))


def _save_records(contest: Contest, connection: sa.Connection, board: LiveBoard, out: Path) -> int:
    """One that does not verify is on no board either."""
    query, saved = counted(contest.config, board.problem, None).join(records).add_columns(records.c.record), 0
    query = query.where(gradings.c.purpose != "final") if board.final_left else query
    for row in connection.execute(query.where(gradings.c.attempt.is_not(None))):
        folder = out / ("final" if row.purpose == "final" else "records") / board.problem
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(VerificationError):
            (folder / f"entry-{row.entry}-{row.id}.json").write_bytes(public_copy(contest, row.record, row.name))
            saved += 1
    return saved


def _rows(board: LiveBoard) -> list[list[object]]:
    return [
        [
            *(board.problem, row.rank, row.user, row.score.time, row.score.low, row.score.high, row.too_close),
            *(row.attempts, row.final, row.result.host.device, row.entry, times.iso(row.received)),
            *(row.result.submission.sha256, row.table.clock_version, row.table.checks_version),
        ]
        for row in board.rows
    ]

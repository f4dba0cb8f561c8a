"""Writes all that anyone needs to read the standings, and to rebuild them with `grade board`."""

import os
import shutil
import time
from pathlib import Path

from cryptography.hazmat.primitives import serialization

from grader.contest import times
from grader.contest.config import Config
from grader.contest.contest import Contest, log_act
from grader.contest.points import overall
from grader.contest.sheets import to_csv
from grader.contest.standings import Board, board_at, counted
from grader.contest.tables import gradings, records
from grader.contest.versions import versions
from grader.contest.web.rendering import STATIC, render
from grader.core.files import explained
from grader.core.text import count
from grader.errors import UsageError

_COLUMNS = (
    *("problem", "rank", "user", "score_us", "score_low_us", "score_high_us", "too_close_to_call"),
    *("attempts", "final", "device", "entry", "received", "sha256", "clock_version"),
)


def public_keys(config: Config) -> dict[str, bytes]:
    """By file name: the contest's own first, then the workers'."""
    form = (serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    pems = [key.public_bytes(*form) for key in config.keys.values()]
    return {f"worker-{number}.pub" if number else "key.pub": pem for number, pem in enumerate(pems)}


def export(contest: Contest, who: str, out: Path) -> str:
    """It sees through a freeze, and holds no source, no token and no record that is off the board."""
    with explained("write the export to", out):
        if os.path.lexists(out) and not (out.is_dir() and not any(out.iterdir())):
            raise UsageError(f"{out} already exists, and is not an empty folder. Choose another place.")
        shutil.copytree(STATIC, out / "static", copy_function=shutil.copyfile)
        boards, saved = _save_records(contest, out)
        keys, totals = public_keys(contest.config), overall(boards)
        points = ([each.rank, each.user, each.points, *map(each.by_problem.get, boards)] for each in totals)
        facts = {"config": contest.config, "boards": boards, "exported": time.time(), "now": time.time()}
        texts = {
            "standings.csv": to_csv([_COLUMNS, *(row for board in boards.values() for row in _rows(board))]),
            "overall.csv": to_csv([["rank", "user", "points", *boards], *points]),
            "index.html": render("front", **facts, totals=totals, page=None, keys=keys),
        }
        for name, board in boards.items():
            texts[f"problem-{name}.html"] = render(
                "problem", **facts, listed=contest.listed(name), board=board, page=None
            )
        for name, data in (keys | {name: text.encode() for name, text in texts.items()}).items():
            (out / name).write_bytes(data)
    with contest.writing() as connection:
        return log_act(
            connection, who, "export", f"Exported {count(len(boards), 'board')} and {count(saved, 'record')}."
        )


def _save_records(contest: Contest, out: Path) -> tuple[dict[str, Board], int]:
    """The boards and their records are read at one moment, so they agree even while entries are being graded."""
    boards, saved = {}, 0
    with contest.reading() as connection:
        connection.exec_driver_sql("BEGIN")
        for name, version in versions(contest, connection).items():
            if version.state == "closed":
                continue
            boards[name] = board_at(contest, connection, name)
            query = counted(contest.config, name, None).join(records).add_columns(records.c.record)
            query = query.where(gradings.c.purpose != "final") if boards[name].final_left else query
            for row in connection.execute(query.where(gradings.c.attempt.is_not(None))):
                folder = out / ("final" if row.purpose == "final" else "records") / name
                folder.mkdir(parents=True, exist_ok=True)
                (folder / f"entry-{row.entry}-{row.id}.json").write_bytes(row.record)
                saved += 1
    return boards, saved


def _rows(board: Board) -> list[list[object]]:
    return [
        [
            *(board.problem, row.rank, row.user, row.score.time, row.score.low, row.score.high, row.too_close),
            *(row.attempts, row.final, row.result.host.device, row.entry, times.iso(row.received)),
            *(row.result.submission.sha256, row.clock_version),
        ]
        for row in board.rows
    ]

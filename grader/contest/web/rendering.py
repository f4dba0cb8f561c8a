"""Fills the site's templates."""

import hashlib
from pathlib import Path
from typing import Any

from markupsafe import Markup, escape

from grader.contest import times
from grader.contest.rules.standings import LiveBoard, LiveRow
from grader.contest.store.config import Listed
from grader.contest.web.plot import lay_out
from grader.contest.web.prose import prose
from grader.core.text import interval, plain
from grader.formats import explanation
from grader.report.pages.environment import make_environment
from grader.report.profile import read_profile

POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'"
)
PAGE_ROWS = 50


def compile_templates() -> None:
    for name in _environment.list_templates():
        _environment.get_template(name)


def render(template: str, **facts: Any) -> str:
    return _environment.get_template(f"{template}.html").render(facts)


def _board(board: LiveBoard, page: int | None, *, links: bool = False) -> Markup:
    """Rendered once for all who look at it. `page` None shows every row, and links to an export's files."""
    facts = {"board": board, "page": page, "links": links}
    return board.once(("html", page, links), lambda: Markup(render("board", **facts, plot=lay_out(board))))


def _statement(board: LiveBoard, listed: Listed) -> Markup:
    problem = listed.problem
    key = (problem.sha256, problem.statement)
    return board.once(key, lambda: Markup(render("statement", problem=problem, explanation=explanation)))


def _row_id(row: LiveRow) -> str:
    """It stays the same when the user's rank or best entry changes, so that an update can keep the row open."""
    return hashlib.sha256(ascii((row.user, row.table[1:])).encode()).hexdigest()[:10]


def _moment(moment: float) -> Markup:
    return Markup('<time datetime="{}">{}</time>').format(times.iso(moment), times.readable(moment))


_environment = make_environment(Path(__file__).with_name("templates"), plain)
_environment.filters.update(prose=prose, moment=_moment, utc=times.readable, row_id=_row_id)
_environment.filters.update(exactly=escape, profile=read_profile)
_environment.globals.update(board_html=_board, statement_html=_statement, interval=interval)
_environment.globals.update(PAGE_ROWS=PAGE_ROWS, POLICY=POLICY)

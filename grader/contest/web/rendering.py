"""Fills the templates. Jinja escapes every value, and Markdown may hold no HTML."""

import contextlib
import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup

from grader.contest import times
from grader.contest.config import Listed
from grader.contest.standings import Board
from grader.contest.web.plot import lay_out
from grader.core import text
from grader.errors import UsageError
from grader.formats import templates
from grader.report.terminal import CASE_COLUMNS, case_row

STATIC = Path(__file__).with_name("static")
POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'"
)
PAGE_ROWS = 50
_LANGUAGES = {
    "triton": ("Triton", ".py"),
    "cuda": ("CUDA C++", ".cu"),
    "cpp": ("C++", ".cpp"),
    "mojo": ("Mojo", ".mojo"),
}
_markdown = MarkdownIt("js-default", {"html": False}).disable("image")  # An image would be loaded from elsewhere.


@dataclass(frozen=True)
class Template:
    title: str
    file_name: str
    text: str


def templates_of(listed: Listed) -> dict[str, Template]:
    """By language, for each that the problem has one in."""
    offered = {}
    for language in templates.LANGUAGES:
        title, suffix = _LANGUAGES.get(language, (language.title(), ".py"))
        with contextlib.suppress(UsageError):
            offered[language] = Template(title, listed.name + suffix, templates.template(listed.problem, language))
    return offered


def compile_templates() -> None:
    for name in _environment.list_templates():
        _environment.get_template(name)


def render(template: str, **facts: Any) -> str:
    return _environment.get_template(f"{template}.html").render(facts)


@functools.lru_cache(maxsize=256)
def _prose(source: str) -> Markup:
    """A heading that opens the text is dropped, since the page has its own. No other may outrank the page's."""
    tokens = _markdown.parse(source)
    tokens = tokens[3:] if tokens and tokens[0].tag == "h1" else tokens
    for token in tokens:
        token.attrs.pop("style", None)  # A table's alignment, which the content security policy would refuse.
        if token.type.startswith("heading_"):
            token.tag = f"h{min(6, max(3, int(token.tag[1]) + 1))}"
    return Markup(_markdown.renderer.render(tokens, _markdown.options, {}))


def _board(board: Board, page: int | None, *, links: bool = False) -> Markup:
    """Rendered once for all who look at it. `page` None shows every row."""
    facts = {"board": board, "page": page, "links": links}
    return board.once(("html", page, links), lambda: Markup(render("board", **facts, plot=lay_out(board))))


def _statement(board: Board, listed: Listed) -> Markup:
    key = (listed.problem.sha256, listed.problem.statement)
    return board.once(key, lambda: Markup(render("statement", problem=listed.problem)))


def _moment(moment: float) -> Markup:
    return Markup('<time datetime="{}">{}</time>').format(times.iso(moment), times.readable(moment))


def _interval(low: float | None, high: float | None, around: float | None) -> str:
    return text.interval(low, None if high == math.inf else high, around)


_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    # Control characters and those that reorder text are spelt out, as in a terminal.
    finalize=lambda value: text.plain(value) if type(value) is str else value,
)
_environment.filters.update(prose=_prose, moment=_moment, duration=text.duration, count=text.count, utc=times.readable)
_environment.globals.update(
    board_html=_board,
    statement_html=_statement,
    interval=_interval,
    case_row=case_row,
    CASE_COLUMNS=CASE_COLUMNS,
    PAGE_ROWS=PAGE_ROWS,
    POLICY=POLICY,
)

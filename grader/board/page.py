"""The board as one HTML page that loads nothing and runs no script."""

from pathlib import Path

from markupsafe import Markup

from grader.board.ranking import Leaderboard
from grader.board.spans import lay_out
from grader.core.text import one_line
from grader.report.pages.environment import STATIC, make_environment

ENTRIES_PLOTTED = 20
ENTRIES_DETAILED = 200


def render_page(board: Leaderboard) -> bytes:
    page = make_environment(Path(__file__).with_name("templates"), one_line).get_template("page.html")
    style = Markup((STATIC / "site.css").read_text(encoding="utf-8"))
    return page.render(
        board=board, style=style, lay_out=lay_out, plotted=ENTRIES_PLOTTED, detailed=ENTRIES_DETAILED
    ).encode()

"""The board as one HTML page that loads nothing and runs no script. Every string goes in through `_text`."""

import html
import math
from collections.abc import Iterable, Sequence
from importlib.resources import files

from grader.board.ranking import Leaderboard, RecordRow, Standings
from grader.board.terminal import COLUMNS, entry_row, remarks, summary
from grader.core.text import duration, one_line
from grader.report.terminal import CASE_COLUMNS, case_row

ENTRIES_PLOTTED = 20
ENTRIES_DETAILED = 200
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_WIDTH, _LEFT, _RIGHT, _ROW = 900, 200, 40, 22


def render_page(board: Leaderboard) -> bytes:
    style = (files("grader.board") / "page.css").read_text(encoding="utf-8")
    links = (f'<a href="#b{number}">{_text(_title(each))}</a>' for number, each in enumerate(board.standings))
    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>Leaderboard</title><style>{style}</style></head><body><h1>Leaderboard</h1>",
        f"<p>{_text(summary(board))} Lower is better. Entries share a rank only if they differ by less than "
        "the clock's own error.</p>",
        f"<nav>{' '.join(links)}</nav>" if len(board.standings) > 1 else "",
        *(_section(number, each) for number, each in enumerate(board.standings)),
    ]
    if board.excluded:
        rows = ((each.record, each.user or "", each.reason) for each in board.excluded)
        parts += [
            '<section class="excluded"><h2>Excluded</h2>',
            _table(("record", "user", "reason"), rows),
            "</section>",
        ]
    return "\n".join([*parts, "</body></html>\n"]).encode()


def _text(text: str) -> str:
    return html.escape(one_line(text))


def _cells(tag: str, cells: Iterable[str]) -> str:
    return "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells)


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = "\n".join(f"<tr>{_cells('td', row)}</tr>" for row in rows)
    return f"<table><thead><tr>{_cells('th', columns)}</tr></thead><tbody>{body}</tbody></table>"


def _title(standings: Standings) -> str:
    return f"{standings.problem.name} on {standings.device}"


def _section(number: int, standings: Standings) -> str:
    entries = standings.entries
    return "\n".join(
        [
            f'<section id="b{number}"><h2>{_text(_title(standings))}</h2>',
            f'<p class="quiet">Problem <code>{_text(standings.problem.sha256[:16])}</code>. '
            f"Open an entry to see its cases. {_text(' '.join(remarks(standings)))}</p>",
            f'<div class="wide">{_plot(entries[:ENTRIES_PLOTTED])}',
            f'<div class="row head">{_cells("span", COLUMNS)}</div>',
            *map(_detailed, entries[:ENTRIES_DETAILED]),
            *(f'<div class="row">{_cells("span", entry_row(entry))}</div>' for entry in entries[ENTRIES_DETAILED:]),
            "</div></section>",
        ]
    )


def _detailed(entry: RecordRow) -> str:
    result = entry.result
    timed = [case for case in result.cases if case.time_us is not None]
    unscored = "" if all(case.weight for case in timed) else "* reported, but not scored. "
    about = f"{unscored}Submission SHA-256 {result.submission.sha256}. Record {entry.record}."
    return (
        f'<details><summary class="row">{_cells("span", entry_row(entry))}</summary>'
        f"{_table(CASE_COLUMNS, (case_row(case, result.ceilings) for case in timed))}"
        f'<p class="quiet">{_text(about)}</p></details>'
    )


def _plot(entries: Sequence[RecordRow]) -> str:
    """Each score and its interval, on a log axis."""
    scores = [entry.score.time for entry in entries]
    lows = [max(entry.score.low, entry.score.time / 2) for entry in entries]
    highs = [min(entry.score.high, entry.score.time * 2) for entry in entries]
    start, end = math.log(min(*lows, *scores)) - 0.02, math.log(max(*highs, *scores)) + 0.02
    bottom = _ROW * len(entries) + 6

    def x(us: float) -> str:
        return f"{_LEFT + (math.log(max(us, math.exp(start))) - start) / (end - start) * (_WIDTH - _LEFT - _RIGHT):.1f}"

    parts = []
    for tick in _ticks(math.exp(start), math.exp(end)):
        parts.append(f'<path class="grid" d="M{x(tick)} 0V{bottom}"/>')
        parts.append(f'<text x="{x(tick)}" y="{bottom + 16}" text-anchor="middle">{duration(tick)}</text>')
    for row, (entry, score, low, high) in enumerate(zip(entries, scores, lows, highs, strict=True)):
        y, name = _ROW * row + 14, one_line(entry.who)
        label = name if len(name) <= 24 else f"{name[:23]}…"
        parts.append(f'<text x="{_LEFT - 10}" y="{y + 4}" text-anchor="end">{_text(label)}</text>')
        parts.append(f'<path class="span" d="M{x(low)} {y}H{x(high)}"/><circle cx="{x(score)}" cy="{y}" r="3.5"/>')
    title = f"The best {len(entries)} scores with their 95% intervals, on a log axis"
    return f'<svg viewBox="0 0 {_WIDTH} {bottom + 24}" role="img"><title>{title}</title>{"".join(parts)}</svg>'


def _ticks(low: float, high: float) -> list[float]:
    """At most nine round numbers between the two."""
    powers = [10.0**power for power in range(math.floor(math.log10(low)) - 2, math.ceil(math.log10(high)) + 1)]
    rounds = [digit * power for power in powers for digit in (1, 2, 5)]
    if high / low < 8:
        step = next(each for each in rounds if each >= (high - low) / 6)
        return [step * number for number in range(math.ceil(low / step), math.floor(high / step) + 1)]
    inside = [each for each in (rounds if high / low < 1000 else powers) if low <= each <= high]
    return inside[:: math.ceil(len(inside) / 9)]

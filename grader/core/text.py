"""Makes untrusted text harmless, and numbers short."""

import difflib
import math
import re
from collections.abc import Iterable

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,32}[mK]")  # compilers write these, and a log reads better without them
_UNSAFE = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f"  # controls, but for the line feed
    r"\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"  # invisible, or reordering what follows
    r"\ud800-\udfff\ufffe\uffff]"  # not text at all
)


def plain(text: str) -> str:
    """`text` without colours, and with every control character but the line feed spelt out, like `\\x1b`."""
    text = _COLOUR.sub("", text).replace("\r\n", "\n").expandtabs(4)
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    """Like `plain`, for a name: nothing is dropped, so that it cannot pass for another, and it stays on its line."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text).replace("\n", "\\n")


def valid(text: str) -> str:
    """`text` with the bytes of a file name that were not UTF-8 spelt out, so that JSON can hold it."""
    return text.encode(errors="backslashreplace").decode()


def no_formula(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, and in some locales a semicolon starts a new cell.

    Each such start gets an apostrophe in front.
    """
    parts = cell.split(";")
    return ";".join(f"'{part}" if part.lstrip(' "').startswith(tuple("=+-@\t\r")) else part for part in parts)


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests what `word` should have been."""
    known = list(known)
    if close := difflib.get_close_matches(word[:200], known, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"The choices are {', '.join(known) or 'none'}."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(us: float | None) -> str:
    if us is None:
        return "-"
    scale, unit = _unit(us)
    return f"{us / scale:.{_decimals(us / scale)}f} {unit}"


def interval(low: float | None, high: float | None, around: float | None) -> str:
    """The two ends, in the unit that `duration` gives `around`. An upper end of None is unbounded."""
    if low is None or around is None:
        return "-"
    scale, _ = _unit(around)
    return "–".join("∞" if end is None else f"{end / scale:.{_decimals(around / scale)}f}" for end in (low, high))


def figure(value: float | None) -> str:
    """Three significant digits, with no exponent: 0.0123, 12.3, 1,230."""
    if value is None or not math.isfinite(value):
        return "-"
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.{min(4, max(0, 2 - math.floor(math.log10(rounded)))) if rounded > 0 else 0}f}"


def metric(value: float | None) -> str:
    """Three significant digits and a metric prefix: 12.3G."""
    if value is None or not math.isfinite(value):
        return "-"
    for prefix in ("", "k", "M", "G", "T"):
        if value < 999.5:
            return figure(value) + prefix
        value /= 1000
    return figure(value) + "P"


def share(value: float | None) -> str:
    return "-" if value is None else f"{value:.0%}"


def size(number: float | None) -> str:
    """Bytes, exactly up to 9,999: 2,048 B, 48.0 KiB."""
    if number is None or number < 10_000:
        return "-" if number is None else f"{number:,.0f} B"
    power = min(3, int(math.log2(number)) // 10)
    return f"{figure(number / 1024**power)} {' KMG'[power]}iB"


def _unit(us: float) -> tuple[float, str]:
    return (1.0, "µs") if us < 1e3 else (1e3, "ms") if us < 1e6 else (1e6, "s")


def _decimals(value: float) -> int:
    return 1 if value >= 100 else 2 if value >= 10 else 3

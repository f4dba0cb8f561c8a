"""What all plots share, and that of a comparison: time against problem size, for each accepted contender."""

import contextlib
import importlib.util
import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from grader.core.result import CaseResult
from grader.core.text import one_line
from grader.errors import UsageError, how_to_install
from grader.report.comparison import Comparison

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")
_MARKERS = "osD^vPX<>"


def plot_format(path: str) -> str:
    """The format that `path` asks for. Raises `UsageError` if it cannot be drawn here."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise UsageError(f"The plot's name must end in one of .{', .'.join(FORMATS)}, unlike {one_line(path)}.")
    if importlib.util.find_spec("matplotlib") is None:
        raise UsageError(f"--plot needs matplotlib. {how_to_install('plot')}")
    return kind


def sizes(cases: list[CaseResult], swept: tuple[str, ...] = ()) -> tuple[str, dict[str, float]]:
    """The axis's label, and each case's place on it: the swept parameter, else the first count that all cases have."""
    choices = [(" = ".join(swept), [case.params.get(swept[0]) for case in cases])] if swept else []
    for field, label in (("elements", "elements"), ("bytes", "bytes"), ("flops", "FLOPs")):
        choices.append((f"problem size ({label})", [getattr(case.work, field) for case in cases]))
    for label, values in choices:
        numbers = [value for value in values if isinstance(value, int | float) and value > 0]
        if len(numbers) == len(cases):
            return label, {case.name: number for case, number in zip(cases, numbers, strict=True)}
    return "case number", {case.name: number for number, case in enumerate(cases, 1)}


def draw_plot(comparison: Comparison, kind: str, swept: tuple[str, ...] = ()) -> bytes:
    from matplotlib import ticker

    accepted = [contender for contender in comparison.contenders if contender.result.accepted]
    timed = [[case for case in contender.result.cases if case.time_us] for contender in accepted]
    label, size = sizes(list({case.name: case for cases in timed for case in cases}.values()), swept)
    first = comparison.contenders[0].result
    with drawing() as figure:
        axes = figure.subplots(subplot_kw={"xscale": "log", "yscale": "log"})
        lines = []
        for number, (contender, cases) in enumerate(zip(accepted, timed, strict=True)):
            cases.sort(key=lambda case: size[case.name])
            xs, ys = [size[case.name] for case in cases], [case.time_us or 0.0 for case in cases]
            style, colour = ("--", "0.35") if contender.reference else ("-", f"C{number}")
            lines += axes.plot(xs, ys, style, color=colour, marker=_MARKERS[number % len(_MARKERS)], markersize=4)
            lows = [case.low_us or y for case, y in zip(cases, ys, strict=True)]
            highs = [case.high_us or y for case, y in zip(cases, ys, strict=True)]
            axes.vlines(xs, lows, highs, color=colour, alpha=0.5, linewidth=3)
        # Handles and labels go in by hand, as matplotlib hides a label that starts with an underscore.
        axes.legend(lines, [clipped(contender.label) for contender in accepted])
        axes.set(xlabel=one_line(label), ylabel="median time (µs), with its 95% interval")
        axes.set_title(f"{clipped(first.problem.name)} on {clipped(first.host.device)}")
        for axis, text in (
            (axes.xaxis, ticker.EngFormatter(sep="")),
            (axes.yaxis, ticker.StrMethodFormatter("{x:,.9g}")),
        ):
            low, high = axis.get_view_interval()
            axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low < 1000 else (1,)))
            axis.set_major_formatter(text)
            axis.set_minor_formatter(ticker.NullFormatter())
        axes.grid(alpha=0.25)
        return image_of(figure, kind)


@contextlib.contextmanager
def drawing() -> Iterator["Figure"]:
    """A figure on which a name is only text, whatever signs or letters it has."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Attempting to set identical")
        yield Figure(figsize=(8, 5), dpi=150, layout="constrained")


def image_of(figure: "Figure", kind: str) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=kind)
    return image.getvalue()


def clipped(name: str) -> str:
    name = one_line(name)
    return name if len(name) <= 48 else f"…{name[-47:]}"

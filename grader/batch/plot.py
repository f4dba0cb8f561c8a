"""Draws fast_p against p: a line for each run, in a band from the speed-ups' intervals."""

from grader.batch.statistics import THRESHOLDS
from grader.batch.summary import Summary
from grader.batch.terminal import baseline_words, size_words
from grader.report.plot import clipped, drawing, image_of

_NARROWEST = (1 / 4, 4)
_STYLES = ("-", "--", ":", "-.")


def draw_fast_p(summary: Summary, kind: str) -> bytes:
    from matplotlib import ticker

    tallies, xs = summary.groups or {"": summary.whole}, THRESHOLDS[1:]
    highest = max(tally.curve.shares()[0] for tally in tallies.values())
    with drawing() as figure:
        axes = figure.subplots()
        lines, labels = [], []
        for number, (name, tally) in enumerate(tallies.items()):
            shares, low, high = (curve.shares()[1:] for curve in (tally.curve, tally.low, tally.high))
            colour, style = f"C{number % 10}", _STYLES[number // 10 % len(_STYLES)]
            lines += axes.step(xs, shares, style, where="post", color=colour)
            axes.fill_between(xs, low, high, step="post", color=colour, alpha=0.2, linewidth=0)
            figures = tally.figures().fast_p
            scores = f"fast_0 {figures['0.0']:.1%}, fast_1 {figures['1.0']:.1%}"
            labels.append(f"{clipped(name)}: {scores}" if name else scores)
        axes.legend(lines, labels, loc="upper right", fontsize="small")
        axes.axvline(1, color="0.35", linewidth=0.8)
        axes.set_xscale("log", base=2)
        axes.set(xlim=_span(summary.whole.curve.shares()[1:]), ylim=(0, min(1.02, max(0.1, 1.3 * highest))))
        axes.set_xlabel(f"p: speed-up over {baseline_words(summary.settings)}")
        axes.set_ylabel("fast_p: accepted, with a speed-up above p")
        size = size_words(summary)
        axes.set_title(f"{clipped(summary.settings['input'])} on {clipped(summary.settings['device_type'])}: {size}")
        axes.xaxis.set_major_locator(ticker.LogLocator(base=2, numticks=20))
        axes.xaxis.set_major_formatter(lambda p, _: f"{p:g}x" if p >= 1 else f"1/{1 / p:g}")
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
        axes.grid(alpha=0.25)
        return image_of(figure, kind)


def _span(shares: list[float]) -> tuple[float, float]:
    """From a little before the curve first falls to a little after it last does."""
    falls = [p for p, before, after in zip(THRESHOLDS[1:], shares, shares[1:], strict=False) if after < before]
    low, high = min([_NARROWEST[0], *(p / 1.3 for p in falls)]), max([_NARROWEST[1], *(p * 1.3 for p in falls)])
    return max(low, THRESHOLDS[1]), min(high, THRESHOLDS[-1])

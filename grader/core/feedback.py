"""A result in a few lines, for a language model's next turn."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from grader.core.text import duration, figure, plain

if TYPE_CHECKING:
    from grader.core.result import Result

MAX_LINES, MAX_COLUMNS = 20, 300
_FRAME = re.compile(r'( +)File "(.*)", line \d+')
_FILLER = re.compile(
    r"Traceback \(most recent call last\):|Where it was \(most recent call last\):"
    r"|The above exception was the direct cause of the following exception:"
    r"|During handling of the above exception, another exception occurred:"
)


def feedback(result: "Result") -> str:
    """It reads only the finished result, so it can tell nothing of a hidden case."""
    if result.accepted:
        return "\n".join(_praise(result))
    blameless = " It is not the submission's fault." if result.verdict.exit_code != 1 else ""
    lines = list(_without_others_frames(plain(result.message), plain(result.submission.name)))
    if len(lines) >= MAX_LINES:  # A compiler's first error matters most, and a traceback's last line.
        half = MAX_LINES // 2 - 1
        lines = [*lines[:half], "[...]", *lines[-half:]]
    lines = [line if len(line) <= MAX_COLUMNS else f"{line[: MAX_COLUMNS - 6]} [...]" for line in lines]
    return "\n".join([f"{result.verdict.replace('_', ' ').capitalize()}.{blameless}", *lines])


def _praise(result: "Result") -> Iterator[str]:
    yield "Correct." + (f" It takes {duration(result.score_us)}." if result.score_us else "")
    if result.speedup:
        yield f"The baseline takes {duration(result.baseline_us)}, so the speed-up is {figure(result.speedup)}."
    if result.weak_problem:
        yield "This problem's checks would pass a worthless answer too."
    if result.decoy_kernel:
        yield "None of its own kernels ran: a library did all the work."
    elif result.advice:
        yield f"Its own kernels take {result.advice.own_kernel_share:.0%} of the GPU's time."


def _without_others_frames(message: str, name: str) -> Iterator[str]:
    """Also drops blank lines, a traceback's headings, and the underlines in its frames."""
    inside, is_own = None, False
    for line in message.split("\n"):
        if frame := _FRAME.match(line):
            inside, is_own = f"{frame[1]}  ", frame[2] == name or frame[2].startswith(f"{name}/")
        elif not (inside and line.startswith(inside)):
            inside = None
        kept = (is_own and line.strip(" ^~")) if inside else True
        if kept and (line := _FILLER.sub("", line).rstrip()):
            yield line

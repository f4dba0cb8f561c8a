"""What the check of one answer found."""

from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Outcome:
    """A figure is None where the comparison does not give it, as with a problem's own checker."""

    fault: str | None = None
    """What is wrong with the answer, or None if it is right."""
    tolerance_used: float | None = None
    """For a right answer, its largest error as a share of what is allowed for that element."""
    max_error: float | None = None
    """For a wrong answer, the largest finite error in the output that `fault` names."""
    mismatch_share: float | None = None
    """For a wrong answer, the share of that output's elements that differ."""
    passes_home: bool = False
    """For a wrong answer: only the strict checks refuse it, and the format's own rule passed all before it."""
    note: str | None = None
    figures: dict[str, float] = field(default_factory=dict)
    """Whatever else a format reports of an answer. The largest of each is kept."""

    def then(self, later: "Outcome") -> "Outcome":
        """This right answer and a later one, as one."""
        shares = [each for each in (self.tolerance_used, later.tolerance_used) if each is not None]
        larger = {name: max(value, self.figures.get(name, value)) for name, value in later.figures.items()}
        return Outcome(
            fault=later.fault,
            tolerance_used=None if later.fault else max(shares, default=None),
            max_error=later.max_error,
            mismatch_share=later.mismatch_share,
            passes_home=later.passes_home and (self.tolerance_used or 0) <= 1,
            note=self.note or later.note,
            figures=self.figures | larger,
        )


def combined(outcomes: Iterable[Outcome]) -> Outcome:
    """The outcome of several outputs. None is asked for after the first that is wrong."""
    total = Outcome()
    for each in outcomes:
        if (total := total.then(each)).fault:
            break
    return total

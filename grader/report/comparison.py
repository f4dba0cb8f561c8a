"""Several gradings of one problem, side by side: the table's rows, and their JSON and CSV forms."""

import csv
import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from grader.core.ranks import Measured, shared_ranks
from grader.core.result import CaseResult, Clock, Result, Verdict
from grader.core.text import no_formula, one_line
from grader.report.rates import Rates, rates

_CSV_COLUMNS = ("case", "submission", "verdict", "time_us", "low_us", "high_us", "speedup", "too_close_to")


@dataclass(frozen=True)
class Contender:
    label: str
    result: Result
    reference: bool = False


@dataclass(frozen=True, kw_only=True)
class ComparedTime:
    submission: str
    time_us: float
    low_us: float | None
    high_us: float | None
    speedup: float | None
    """The baseline's time over this one."""
    too_close_to: tuple[str, ...]
    """The others that another grading might put on the other side of this one."""
    rates: Rates
    rank: int
    """Shared only within the clock's own error."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    contenders: tuple[Contender, ...]
    baseline: str | None
    """The reference or, failing that, the first accepted submission."""
    cases: dict[str, tuple[ComparedTime, ...]]
    """Accepted contenders only, fastest first."""
    scores: tuple[ComparedTime, ...]

    @property
    def refused(self) -> list[Contender]:
        return [contender for contender in self.contenders if not contender.result.accepted]

    @property
    def exit_code(self) -> int:
        """The worst of the verdicts'. A reference that fails is never a contestant's fault."""
        return max((3 if each.reference else each.result.verdict.exit_code for each in self.refused), default=0)


def compare_results(contenders: Sequence[Contender]) -> Comparison:
    accepted = [contender for contender in contenders if contender.result.accepted]
    baseline = next((each.label for each in sorted(accepted, key=lambda each: not each.reference)), None)
    clocks = {contender.label: contender.result.clock for contender in accepted}
    cases: dict[str, list[ComparedTime]] = {}
    scores: list[ComparedTime] = []
    for contender in accepted:
        result = contender.result
        for case in result.cases:
            if row := _row(contender, case):
                cases.setdefault(case.name, []).append(row)
        bounds: dict[str, Any] = {"low_us": result.score_low_us, "high_us": result.score_high_us}
        if row := _row(contender, CaseResult(name="", verdict=Verdict.ACCEPTED, time_us=result.score_us, **bounds)):
            scores.append(row)
    return Comparison(
        contenders=tuple(contenders),
        baseline=baseline,
        cases={name: _against_each_other(rows, baseline, clocks) for name, rows in cases.items()},
        scores=_against_each_other(scores, baseline, clocks),
    )


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    first = comparison.contenders[0].result
    return {
        "problem": asdict(first.problem),
        "device": first.host.device,
        "baseline": comparison.baseline,
        "submissions": [
            {
                "name": contender.label,
                "reference": contender.reference,
                **{key: getattr(contender.result, key) for key in ("verdict", "message", "score_us", "record")},
            }
            for contender in comparison.contenders
        ],
        "cases": [{"name": name, "times": list(map(asdict, rows))} for name, rows in comparison.cases.items()],
        "scores": list(map(asdict, comparison.scores)),
    }


def comparison_csv(comparison: Comparison) -> bytes:
    """A row for each case and accepted contender, then one with no case for each that was refused."""
    rows = [
        {
            **vars(row),
            **vars(row.rates),
            "case": name,
            "verdict": "accepted",
            "too_close_to": "; ".join(row.too_close_to),
        }
        for name, each in comparison.cases.items()
        for row in each
    ]
    rows += [
        {"submission": contender.label, "verdict": contender.result.verdict.value} for contender in comparison.refused
    ]
    columns = (*_CSV_COLUMNS, *vars(Rates()), "rank")
    text = io.StringIO()
    csv.writer(text).writerows([columns, *([_cell(row.get(column)) for column in columns] for row in rows)])
    return text.getvalue().encode()


def _row(contender: Contender, case: CaseResult) -> ComparedTime | None:
    if case.time_us is None:
        return None
    return ComparedTime(
        submission=contender.label,
        time_us=case.time_us,
        low_us=case.low_us,
        high_us=case.high_us,
        speedup=None,
        too_close_to=(),
        rank=0,
        rates=rates(case, contender.result.ceilings),
    )


def _against_each_other(
    rows: list[ComparedTime], baseline: str | None, clocks: dict[str, Clock | None]
) -> tuple[ComparedTime, ...]:
    rows = sorted(rows, key=lambda row: row.time_us)
    times = {row.submission: Measured.of(row.time_us, row.low_us, row.high_us, clocks[row.submission]) for row in rows}
    base = next((row.time_us for row in rows if row.submission == baseline), None)
    return tuple(
        replace(
            row,
            rank=rank,
            speedup=base / row.time_us if base and row.time_us else None,
            too_close_to=tuple(
                label
                for label, theirs in times.items()
                if label != row.submission and theirs.is_close_to(times[row.submission])
            ),
        )
        for row, rank in zip(rows, shared_ranks(list(times.values())), strict=True)
    )


def _cell(value: Any) -> Any:
    return no_formula(one_line(value)) if isinstance(value, str) else value

"""What the admission tests are, and what they report. `Report` is the object that `problem check --json` prints."""

from dataclasses import dataclass, field
from typing import Literal

Status = Literal["pass", "warn", "fail", "skip"]


@dataclass(frozen=True)
class Test:
    holds: str
    """What is true of a sound problem."""
    mend: str
    chancy: bool = False
    """A tiny case may trip it by luck or by nature, so it fails only on a scored case, or on all of them."""
    advice: bool = False
    """It warns, and never fails."""


_TIGHTEN = "Tighten the tolerance, or"
TESTS = {
    "same_seed": Test(
        "The same seed gives the same inputs.",
        "Draw every value from the generator that you are given, and leave no input uninitialised.",
    ),
    "same_layout": Test(
        "Every call of a case has the same shapes, strides and dtypes.",
        "Shapes are public before the clock starts, and varying ones blur the median: take them from the case.",
        advice=True,
    ),
    "fresh_inputs": Test(
        "Another seed changes every input.",
        "Draw it from the generator that you are given, with no fixed seed, or declare it a constant.",
        chancy=True,
    ),
    "varied_inputs": Test(
        "No input is one value throughout, and packed fp4 uses all its codes.",
        "Widen the distribution, and look for a clamp or a cast that flattens it.",
        chancy=True,
        advice=True,
    ),
    "inputs_matter": Test(
        "Every input affects the output.",
        f"{_TIGHTEN} scale that input up, or remove it if the reference does not need it.",
        chancy=True,
    ),
    "reference_passes": Test(
        "The checker passes the reference's answer.", "Make the checker and the reference agree on the rule."
    ),
    "reference_repeats": Test(
        "The reference agrees with itself.",
        "Take randomness, uninitialised memory and racing writes out of the reference, or allow for them in the rule.",
    ),
    "reference_finite": Test(
        "The reference makes no NaN from finite inputs.",
        "Keep the inputs where the formula is defined, and guard against overflow, also in masked regions.",
    ),
    "float64_twin": Test(
        "The reference's answer in float64 passes.",
        "A more accurate kernel would be refused. Compute the reference in float64, or widen the tolerance.",
    ),
    "zeros": Test("Zeros are refused.", f"{_TIGHTEN} scale the inputs so that outputs stand well above it.", True),
    "constant": Test("The best constant is refused.", f"{_TIGHTEN} draw inputs that spread the outputs wider.", True),
    "input_returned": Test(
        "An input handed back is refused.",
        f"{_TIGHTEN} draw inputs that the function changes, such as negative numbers for a ReLU.",
        chancy=True,
    ),
    "stale_answer": Test(
        "Another seed's answer is refused.",
        f"{_TIGHTEN} make the output depend more on the inputs: look for terms that cancel or average out.",
        chancy=True,
    ),
    "half_answer": Test(
        "An answer with one half left zero is refused.",
        "Check every element, and draw inputs that keep all parts of the output away from zero.",
        chancy=True,
    ),
    "half_input": Test(
        "An answer from half of the input is refused.",
        f"{_TIGHTEN} plant outliers, so that a sample cannot stand for the whole.",
        chancy=True,
    ),
    "reordered": Test(
        "The right values in the wrong places are refused.",
        "Compare by position. If any order is right, waive this test.",
        chancy=True,
    ),
    "corrupted_element": Test(
        "One corrupted element is refused.",
        "Judge each element of each output: no mean, norm, sample or allowance of wrong elements.",
    ),
    "nan": Test(
        "One NaN is refused.",
        "Require `error <= limit` everywhere. A test for `error > limit` is false for NaN, and so lets it through.",
    ),
    "missing_output": Test(
        "An answer that lacks a returned tensor, or has an empty one, is refused.",
        "Compare the number and the shapes of the outputs before their values.",
    ),
}
"""The tests that `referee.probes` observes case by case. `judge` adds the others."""

OTHER_TESTS = ("lower_precisions", "tolerance", "clock_floor", "host_reach", "template")


@dataclass(frozen=True, kw_only=True)
class Observation:
    """What one test saw of one input, output or precision in one case."""

    test: str
    case: str
    subject: str = ""
    fault: str | None = None
    """What went wrong, as a clause."""
    share: float | None = None
    """How much of the tolerance the answer used."""


@dataclass(frozen=True, kw_only=True)
class CaseFacts:
    name: str
    scored: bool
    checked: bool
    tiny: bool = False
    bytes: int | None = None
    flops: int | None = None


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """All that the referee sends back."""

    cases: tuple[CaseFacts, ...]
    observations: tuple[Observation, ...]


@dataclass(frozen=True)
class Finding:
    test: str
    status: Status
    message: str


@dataclass(frozen=True, kw_only=True)
class Report:
    problem: str
    device: str
    passed: bool
    findings: tuple[Finding, ...]
    cases: tuple[str, ...] = ()
    skipped_cases: tuple[str, ...] = ()
    """Those marked large, on a CPU."""
    tolerance_used: dict[str, float] = field(default_factory=dict)
    """For each honest answer, its largest error as a share of what is allowed."""
    precisions: dict[str, bool] = field(default_factory=dict)
    """Whether inputs rounded to each lower precision pass."""

"""Speed-ups: each problem's baseline is timed once for each device, so that its results share a denominator."""

import collections
import dataclasses
import hashlib
import math
import threading
import weakref
from collections.abc import Callable
from typing import Protocol

import orjson

from grader.core.options import Options
from grader.core.problem import Problem
from grader.core.result import Result, Verdict
from grader.core.submission import Submission
from grader.host import devices
from grader.version import CLOCK_VERSION, __version__

Judge = Callable[[Submission, Problem, Options], Result]
_RESULTS_KEPT = 4096

_COMPILED = """

import torch as _torch

_torch._dynamo.config.cache_size_limit = 1024  # each case's shapes get their own code, and none falls back to eager
if isinstance({entry}, type):

    class {entry}({entry}):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.compile(dynamic=False)

else:
    {entry} = _torch.compile({entry}, dynamic=False)
"""


class Store(Protocol):
    def get(self, key: str, /) -> Result | None: ...

    def __setitem__(self, key: str, result: Result, /) -> None: ...


class _Recent(collections.OrderedDict[str, Result]):
    """Forgets the oldest, so that a worker's memory stays bounded."""

    def __setitem__(self, key: str, result: Result) -> None:
        super().__setitem__(key, result)
        if len(self) > _RESULTS_KEPT:
            self.popitem(last=False)


class Baselines:
    """Safe to share between threads. With a `store`, the baselines' results can outlive the process."""

    def __init__(self, store: Store | None = None) -> None:
        self._store: Store = _Recent() if store is None else store
        self._timing: weakref.WeakValueDictionary[str, threading.Lock] = weakref.WeakValueDictionary()
        self._guard = threading.Lock()

    def with_speedup(self, result: Result, problem: Problem, judge: Judge) -> Result:
        """`judge` grades a submission once, and is called only if this baseline has not been timed yet."""
        kind = result.options.baseline
        if not result.score_us or kind == "none" or (kind == "auto" and not problem.reports_speedup):
            return result
        if result.weak_problem and result.options.checks == "strict":
            return _noted(
                result, "There is no speed-up, as this problem cannot tell a right answer from a worthless one."
            )
        if problem.baseline is None or (kind == "torch.compile" and problem.entry is None):
            return _noted(result, "There is no speed-up, as this problem's reference cannot be run as that baseline.")
        submission = _baseline_submission(problem, compiled=kind == "torch.compile")
        inputs = {case.name: case.inputs for case in result.cases if case.inputs}
        problem = dataclasses.replace(problem, baseline_inputs=inputs, unrankable=(*problem.unrankable, "a baseline"))
        baseline = self._timed(submission, problem, result.options, judge)
        if not baseline.score_us:
            return _noted(result, f"The reference could not be timed ({baseline.verdict}): {baseline.message}")
        low, high = speedup_interval(baseline, result)
        times = {case.name: case.time_us for case in baseline.cases}
        return dataclasses.replace(
            result,
            baseline_us=baseline.score_us,
            speedup=_rounded(baseline.score_us / result.score_us),
            speedup_low=low,
            speedup_high=high,
            cases=tuple(dataclasses.replace(case, baseline_us=times.get(case.name)) for case in result.cases),
        )

    def _timed(self, submission: Submission, problem: Problem, options: Options, judge: Judge) -> Result:
        # Without a user, it cannot run a contestant's cached code.
        options = dataclasses.replace(options, user=None, job=None, received=None, defines=())
        options = dataclasses.replace(options, baseline="none", kernel_share=False)
        if options.timeout:  # a limit that is tight for the samples must leave torch.compile its time
            options = dataclasses.replace(options, timeout=max(options.timeout, problem.limits.build_seconds))
        gpu = devices.choose(options.device)
        same_for_any_name = dataclasses.replace(options, device="auto")
        facts = [
            __version__,
            CLOCK_VERSION,
            submission.sha256,
            problem.sha256,
            repr(problem.cases),
            problem.baseline_inputs,
            gpu and gpu.uuid,
            same_for_any_name,
        ]
        key = hashlib.sha256(orjson.dumps(facts)).hexdigest()
        with self._guard:
            timing = self._timing.setdefault(key, threading.Lock())
        with timing:  # Of the threads that need it, just one does the work.
            if kept := self._store.get(key):
                return kept
            result = judge(submission, problem, options)
            result = _without_bulk(result if _is_final(result) else judge(submission, problem, options))
            if _is_final(result):
                with self._guard:
                    self._store[key] = result
        return result


def speedup_interval(baseline: Result, result: Result) -> tuple[float | None, float | None]:
    """The two gradings are independent, so their relative errors add in quadrature. An unbounded end is None."""
    assert baseline.score_us and result.score_us
    speedup = baseline.score_us / result.score_us
    down = math.hypot(
        _log_gap(baseline.score_us, baseline.score_low_us), _log_gap(result.score_us, result.score_high_us)
    )
    up = math.hypot(_log_gap(baseline.score_us, baseline.score_high_us), _log_gap(result.score_us, result.score_low_us))
    return _rounded(speedup * math.exp(-down)), _rounded(speedup * math.exp(up)) if math.isfinite(up) else None


def _is_final(baseline: Result) -> bool:
    """A reference breaks no rule unless the host disturbs its rounds, and the host may be well the next time."""
    return baseline.verdict not in (Verdict.GRADER_ERROR, Verdict.RULE_VIOLATION)


def _without_bulk(result: Result) -> Result:
    cases = tuple(dataclasses.replace(case, samples_us=()) for case in result.cases)
    return dataclasses.replace(result, cases=cases, log="")


def _log_gap(time: float, bound: float | None) -> float:
    return abs(math.log(bound / time)) if bound and bound > 0 else math.inf


def _rounded(ratio: float) -> float:
    return float(f"{ratio:.5g}")


def _baseline_submission(problem: Problem, *, compiled: bool) -> Submission:
    assert problem.baseline
    wrapper = _COMPILED.format(entry=problem.entry) if compiled else ""
    return Submission.from_source(problem.baseline + wrapper, "reference.py")


def _noted(result: Result, note: str) -> Result:
    return dataclasses.replace(result, notes=(*result.notes, note))

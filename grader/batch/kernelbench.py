"""Writes a batch's results in the files that KernelBench's analysis reads. Its times are in milliseconds."""

import itertools
import statistics
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import orjson

from grader.batch.folder import BASELINE_TIMES, EVALUATIONS, PASSES, Folder
from grader.batch.index import Group, Index, KernelBenchProblem
from grader.batch.statistics import Figures, pass_at_k
from grader.core.result import Result, Verdict

_NOT_TIMED = -1.0
_ERROR_KEYS = {
    Verdict.BUILD_ERROR: "compilation_error",
    Verdict.WRONG_ANSWER: "correctness_issue",
    Verdict.PROBLEM_ERROR: "other_error",
    Verdict.GRADER_ERROR: "other_error",
}
_read_result = msgspec.json.Decoder(Result).decode
_Sample = tuple[int, Result | None]
"""Its number, and its result unless it is missing."""


def write_files(folder: Folder, index: Index, group: Group, figures: Figures, within: str) -> None:
    """`within` is a subfolder and a slash, or empty."""

    def read(offset: int | None) -> Result | None:
        return None if offset is None else _read_result(folder.line_at(offset))

    def by_problem() -> Iterator[tuple[KernelBenchProblem, Iterator[_Sample]]]:
        for problem, rows in itertools.groupby(index.kernelbench_rows(group), lambda row: row.problem):
            yield problem, ((row.sample_id, read(row.offset)) for row in rows)

    evaluations = ((problem.id, _array(itertools.starmap(_evaluation, each))) for problem, each in by_problem())
    folder.write(within + EVALUATIONS, _object(evaluations))
    baselines = ((f"{problem.name}.py", _whole(_baseline(each))) for problem, each in by_problem())
    folder.write(within + BASELINE_TIMES, _object([(group.level, _object(baselines))]))
    if figures.samples + figures.missing > figures.problems:
        ks = list(map(int, figures.pass_at_k))
        problems = ((problem.id, _whole(_passes(each, ks))) for problem, each in by_problem())
        averages = {f"avg_pass@{k}": share for k, share in figures.pass_at_k.items()}
        totals = {
            "total_problems": figures.problems,
            "total_evaluated_samples": figures.samples,
            "total_correct_samples": figures.verdicts.get(Verdict.ACCEPTED, 0),
        }
        parts = [("averages", _whole(averages)), ("metadata", _whole(totals)), ("problems", _object(problems))]
        folder.write(within + PASSES, _object(parts))


def _evaluation(sample_id: int, result: Result | None) -> dict[str, Any]:
    if result is None:
        failed = {"compiled": False, "correctness": False, "runtime": _NOT_TIMED, "runtime_stats": {}}
        return {"sample_id": sample_id, **failed, "metadata": {"other_error": "The run has no file for this sample."}}
    metadata = {
        "hardware": result.host.device,
        "device": result.options.device,
        "verdict": result.verdict,
        "speedup": result.speedup,
        "weak_problem": result.weak_problem,
        "record": result.record,
    }
    if not result.accepted:
        metadata[_ERROR_KEYS.get(result.verdict, "runtime_error")] = result.message
    return {
        "sample_id": sample_id,
        "compiled": result.verdict is not Verdict.BUILD_ERROR and result.verdict.exit_code != 3,
        "correctness": result.accepted,
        "metadata": metadata,
        "runtime": _milliseconds(result.score_us),
        "runtime_stats": _runtime_stats(result),
    }


def _runtime_stats(result: Result) -> dict[str, Any]:
    """Of the undisturbed rounds of the last case, which is the only one unless several precisions were asked for."""
    if not result.score_us or not (times := [each for each in result.cases[-1].samples_us if each is not None]):
        return {}
    figures = {"mean": statistics.fmean(times), "std": statistics.pstdev(times), "min": min(times), "max": max(times)}
    return {name: _milliseconds(time) for name, time in figures.items()} | {"num_trials": len(times)}


def _baseline(results: Iterable[_Sample]) -> dict[str, Any]:
    """Every problem needs an entry, or the analysis leaves it out of fast_p's denominator. It reads only `mean`.

    Where no check can tell, a sample stands for its own baseline: a negative time would make the mean speed-up NaN.
    """
    times = (
        result.baseline_us or (result.score_us if result.weak_problem else None) for _, result in results if result
    )
    return {"mean": _milliseconds(next(filter(None, times), None))}


def _passes(results: Iterable[_Sample], ks: list[int]) -> dict[str, Any]:
    samples = accepted = 0
    for _, result in results:
        samples, accepted = samples + 1, accepted + bool(result and result.accepted)
    return {"total_samples": samples, "correct_samples": accepted} | {
        f"pass@{k}": pass_at_k(samples, accepted, k) for k in ks
    }


def _milliseconds(us: float | None) -> float:
    return _NOT_TIMED if us is None else round(us / 1000, 6)


def _whole(value: Any) -> list[bytes]:
    return [orjson.dumps(value)]


def _array(values: Iterable[Any]) -> Iterator[bytes]:
    yield b"["
    for number, value in enumerate(values):
        yield (b",\n  " if number else b"\n  ") + orjson.dumps(value)
    yield b"\n]"


def _object(items: Iterable[tuple[str, Iterable[bytes]]]) -> Iterator[bytes]:
    yield b"{"
    for number, (key, pieces) in enumerate(items):
        yield (b",\n" if number else b"\n") + orjson.dumps(key) + b": "
        yield from pieces
    yield b"\n}"

"""Grades the submissions that a problem ships, each of which must get the verdict that its folder names."""

import importlib.util
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from grader.admission.findings import Finding
from grader.clerk.engine import Engine
from grader.core.options import Options
from grader.core.problem import Problem
from grader.core.result import Verdict
from grader.core.submission import Submission
from grader.core.text import nearest
from grader.errors import GraderError, UsageError
from grader.formats.native.describe import FORMAT, SUBMISSIONS

_EXPECTABLE = [verdict.value for verdict in Verdict if verdict.exit_code < 3]


def judge_submissions(
    engine: Engine, problem: Problem, device: str, on_gpu: bool, needs: Mapping[str, Sequence[str]]
) -> Iterator[Finding]:
    shipped = _shipped(Path(problem.path, SUBMISSIONS)) if problem.format == FORMAT else {}
    for name in sorted(needs.keys() - shipped.keys()):
        yield Finding("submissions", "fail", f"[needs] names {name!r}, which is not there. {nearest(name, shipped)}")
    honest = 0
    for name, path in shipped.items():
        folder = name.partition("/")[0]
        if folder not in _EXPECTABLE:
            mend = f"Put it in a folder named for its verdict. {nearest(folder, _EXPECTABLE)}"
            yield Finding("submissions", "fail", f"{name} is in no verdict's folder. {mend}")
        elif lacking := [need for need in needs.get(name, ()) if not _present(need, on_gpu)]:
            yield Finding("submissions", "skip", f"{name} needs {' and '.join(lacking)}, which this run lacks.")
        else:
            honest += folder == Verdict.ACCEPTED
            yield _judge(engine, problem, device, name, path, folder)
    if not honest and problem.baseline:
        baseline = Submission.from_source(problem.baseline)
        yield _judge(engine, problem, device, "The reference, as a submission,", baseline, Verdict.ACCEPTED)
    if not honest and problem.format == FORMAT:
        mend = f"Add one that does not use the reference to {SUBMISSIONS}/accepted/."
        yield Finding("submissions", "warn", f"No independent solution shows that the problem can be solved. {mend}")


def _shipped(root: Path) -> dict[str, Path]:
    """Files and folders, by their names below `root`. Loose Python files are listed too, to be complained of."""
    found = {path.relative_to(root).as_posix(): path for path in sorted([*root.glob("*.py"), *root.glob("*/*")])}
    return {
        name: path
        for name, path in found.items()
        if (path.is_dir() or path.suffix == ".py")
        and not any(part.startswith(".") or part == "__pycache__" for part in name.split("/"))
    }


def _present(need: str, on_gpu: bool) -> bool:
    if need == "nvcc":
        home = os.environ.get("CUDA_HOME") or "/usr/local/cuda"
        return bool(shutil.which("nvcc") or shutil.which("nvcc", path=os.path.join(home, "bin")))
    return on_gpu if need == "gpu" else importlib.util.find_spec(need) is not None


def _judge(
    engine: Engine, problem: Problem, device: str, name: str, submission: Path | Submission, expected: str
) -> Finding:
    try:
        submission = Submission.from_path(submission) if isinstance(submission, Path) else submission
        result = engine.judge(submission, problem, Options(mode="test", device=device))
    except UsageError as error:
        return Finding("submissions", "fail", f"{name} cannot be graded: {error}")
    if result.verdict is Verdict.GRADER_ERROR:
        raise GraderError(result.message)
    if result.verdict == expected:
        return Finding("submissions", "pass", f"{name} got {expected}.")
    if result.accepted:
        mend = "Add a case that exposes its fault, or tighten the rule. If it is right after all, move it."
        return Finding("submissions", "fail", f"{name} was accepted, but should get {expected}. {mend}")
    mend = "Mend the submission or the problem, whichever is wrong, or move it to the folder of its verdict."
    return Finding("submissions", "fail", f"{name} got {result.verdict}, not {expected}. {mend}\n{result.message}")

"""Grades the submissions that a problem ships, each of which must get the verdict that its folder names."""

import importlib.util
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from grader.build.toolchain import TOOLS
from grader.core.languages import CPP, CUDA, MOJO, language_of
from grader.core.options import Options
from grader.core.problem import Problem
from grader.core.result import Verdict
from grader.core.submission import Submission
from grader.core.text import nearest
from grader.errors import GraderError, UsageError
from grader.formats.native.describe import FORMAT, SUBMISSIONS
from grader.grading.engine import Engine
from grader.tools.admission.findings import Finding

_EXPECTABLE = [verdict.value for verdict in Verdict if verdict.exit_code < 3]
_IMPLIED_NEEDS = {CUDA: ("gpu", "nvcc", "c++"), CPP: ("c++",), MOJO: ("mojo", "c++")}


def judge_submissions(
    engine: Engine, problem: Problem, device: str, on_gpu: bool, needs: Mapping[str, Sequence[str]]
) -> Iterator[Finding]:
    shipped = _shipped(problem) if problem.format == FORMAT else {}
    for name in sorted(needs.keys() - shipped.keys()):
        yield Finding("submissions", "fail", f"[needs] names {name!r}, which is not there. {nearest(name, shipped)}")
    honest = 0
    for name, path in shipped.items():
        folder = name.partition("/")[0]
        if folder not in _EXPECTABLE:
            mend = f"Put it in a folder named for its verdict. {nearest(folder, _EXPECTABLE)}"
            yield Finding("submissions", "fail", f"{name} is in no verdict's folder. {mend}")
        elif lacking := _lacking(path, needs.get(name, ()), on_gpu):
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


def _shipped(problem: Problem) -> dict[str, Path]:
    """Files and folders, by their names below `submissions/`. Loose files are listed too, to be complained of."""
    root = Path(problem.path, SUBMISSIONS)
    suffixes = [".py", *(suffix for each in _IMPLIED_NEEDS for suffix in each.suffixes if problem.c_entry)]
    loose = (path for path in root.glob("*") if not path.is_dir())
    found = {path.relative_to(root).as_posix(): path for path in sorted([*loose, *root.glob("*/*")])}
    return {
        name: path
        for name, path in found.items()
        if (path.is_dir() or path.suffix in suffixes)
        and not any(part.startswith(".") or part == "__pycache__" for part in name.split("/"))
    }


def _lacking(path: Path, declared: Sequence[str], on_gpu: bool) -> list[str]:
    """Beside what it declares, a submission needs whatever its language does."""
    languages = [language_of(path.name)]
    if path.is_dir() and not (path / "submission.py").exists():
        languages = [each for each in _IMPLIED_NEEDS if (path / each.main).exists()]
    needs = [*declared, *(need for each in languages for need in _IMPLIED_NEEDS.get(each, ()))]
    return [need for need in dict.fromkeys(needs) if not _present(need, on_gpu)]


def _present(need: str, on_gpu: bool) -> bool:
    if need in ("gpu", "cpu"):
        return on_gpu == (need == "gpu")
    return TOOLS[need].version() is not None if need in TOOLS else importlib.util.find_spec(need) is not None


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

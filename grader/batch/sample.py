"""A sample as its caller gives it, and as it is once its source and its problem have been read."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from grader.core.files import StrPath
from grader.core.options import Options
from grader.core.problem import Problem
from grader.core.result import Host, Result, SubmissionInfo, Verdict
from grader.core.submission import MAIN, Submission
from grader.core.text import valid
from grader.errors import ProblemError, UsageError
from grader.formats.completion import submission_in
from grader.formats.find import case_arg_texts, load_problem
from grader.formats.shelf import Shelf
from grader.grading.job import Signed
from grader.grading.scoring import NO_DIGEST, ungraded_result

CaseArgs = Mapping[str, Any] | Sequence[str]
_PROBLEMS_KEPT = 512


@dataclass(frozen=True)
class Sample:
    """One submission in a batch. A bad `id` raises `UsageError`; a bad problem or source gets a verdict."""

    id: str | int
    """Of up to 200 characters. The record states it as the option `job`."""
    problem: str | Problem
    """A name among the batch's problems."""
    source: str | os.PathLike[str] | Submission
    """A string is the code itself, or a model's whole answer. It is never a path."""
    filename: str = MAIN
    """The name for code given as a string. Its suffix tells the language."""
    precision: str | None = None
    """That of its KernelBench run. The batch's own case argument `precision` or `backend` goes first."""

    def __post_init__(self) -> None:
        try:
            Options(job=str(self.id))
        except UsageError as error:
            raise UsageError(str(error).replace("The job", "A sample's id")) from None


@dataclass(frozen=True, kw_only=True)
class LoadedSample:
    id: str | int
    problem_name: str
    problem: Problem | None
    submission: Submission | None
    described: SubmissionInfo
    refusal: tuple[Verdict, str] | None
    """Why there is nothing to grade. Set exactly when `problem` or `submission` is None."""
    case_args: Sequence[str] = ()
    previous_date: str = ""
    """That of an earlier result which this grading replaces."""
    scope: str = ""
    """The run within which its id is unique, or empty for the whole batch."""

    @property
    def key(self) -> str:
        return key_of(self.id, self.scope)

    @property
    def digests(self) -> str:
        """The submission's and then the problem's, by which a resumed batch tells that either has changed."""
        return self.described.sha256 + (self.problem.sha256 if self.problem else NO_DIGEST)

    def ungraded(self, verdict: Verdict, message: str, options: Options, host: Host) -> Result:
        options = replace(options, job=str(self.id))
        return ungraded_result(verdict, message, self.described, self.problem or self.problem_name, options, host)


Graded = tuple[LoadedSample, Signed]


def key_of(sample_id: str | int, scope: str) -> str:
    """What tells a sample from all others in its batch. No id holds a NUL."""
    return f"{scope}\0{sample_id}" if scope else str(sample_id)


class Loader:
    """Reads samples, whose problems are in `folder` or, without one, among those installed."""

    def __init__(self, folder: StrPath | None, case_args: CaseArgs = (), kernel: str | None = None) -> None:
        self.shelf = Shelf([] if folder is None else [folder])
        self._case_args, self._kernel = case_arg_texts(case_args), kernel
        self.problem = functools.lru_cache(_PROBLEMS_KEPT)(self._problem)

    def load(self, sample: Sample) -> LoadedSample:
        name = sample.problem.name if isinstance(sample.problem, Problem) else str(sample.problem)
        found = sample.problem if isinstance(sample.problem, Problem) else self.problem(name, sample.precision)
        submission, refusal = None, None
        try:
            submission = _submission(sample, found)
            described = SubmissionInfo(name=submission.name, sha256=submission.sha256)
        except UsageError as error:
            refusal = Verdict.BUILD_ERROR, str(error)
            file = os.path.basename(sample.source) if isinstance(sample.source, os.PathLike) else sample.filename
            described = SubmissionInfo(name=valid(file), sha256=NO_DIGEST)
        return LoadedSample(
            id=sample.id,
            problem_name=name,
            problem=found if isinstance(found, Problem) else None,
            submission=submission,
            described=described,
            case_args=self._case_args_at(sample.precision),
            refusal=refusal if isinstance(found, Problem) else (Verdict.PROBLEM_ERROR, found),
        )

    def _problem(self, name: str, precision: str | None = None) -> Problem | str:
        """The problem, or why there is none."""
        try:
            return load_problem(self.shelf.locate(name), case_args=self._case_args_at(precision), kernel=self._kernel)
        except (UsageError, ProblemError) as error:
            return str(error)

    def _case_args_at(self, precision: str | None) -> Sequence[str]:
        if precision is None or any(each.startswith(("precision=", "backend=")) for each in self._case_args):
            return self._case_args
        return [*self._case_args, f"precision={precision}"]


def _submission(sample: Sample, problem: Problem | str) -> Submission:
    if isinstance(sample.source, Submission):
        return sample.source
    if isinstance(sample.source, str):
        if isinstance(problem, Problem):
            return submission_in(sample.source, problem, sample.filename)
        return Submission.from_source(sample.source, sample.filename)
    if isinstance(sample.source, os.PathLike):
        return Submission.from_path(sample.source)
    raise UsageError(f"The source must be text, a path or a Submission, not {type(sample.source).__name__}.")

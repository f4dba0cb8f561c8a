"""A job, and the versioned JSON in which it is stored."""

import base64
import dataclasses
import re
from dataclasses import dataclass
from typing import Any

import msgspec
import orjson

from grader.core.options import Options
from grader.core.submission import Submission
from grader.errors import UsageError

JOB_FORMAT = 2
"""Format 1 is the same, without `parcel`."""
# Stored by DBOS with each job. A worker is given only the jobs of its own WORKFLOW_VERSION.
APPLICATION = "kernel-grader"
WORKFLOW = "grade_job"
WORKFLOW_VERSION = "job-format-1"
PROBLEM_NAME = r"\w[\w .+-]*(/\w[\w .+-]*)*"
JOBS_CHOICES = (
    *("user", "job", "received"),
    *("mode", "cases", "timeout", "memory_limit", "seed", "warm_cache", "discard", "precision", "launch_overhead"),
    *("baseline", "audit", "kernel_share", "checks"),
)
"""The only options that a job may set, so that one added later is refused until it is known to be harmless."""
WORKERS_CHOICES = ("device", "allow_weak_isolation", "compile_cache")


@dataclass(frozen=True, kw_only=True)
class _Terms:
    """All of a job but its submission. These names are keys of the stored format."""

    problem: str
    device_type: str
    """A worker's type, its exact model, or its card."""
    options: Options
    """`options.job` is the job's ID."""
    case_args: tuple[str, ...] = ()
    kernel: str | None = None
    """As `--case-arg` and `--kernel`."""
    problem_sha256: str | None = None
    """A worker that has another version of the problem refuses the job."""
    parcel: str | None = None
    """The digest of the problem's files in the queue. With `problem_sha256`, a worker prefers its own copy."""


@dataclass(frozen=True, kw_only=True)
class QueuedJob(_Terms):
    """Checked when made, whether by a submitter or from the database: a bad value raises `UsageError`."""

    submission: Submission

    def __post_init__(self) -> None:
        if len(self.problem) > 200 or not re.fullmatch(PROBLEM_NAME, self.problem):
            raise UsageError(f"A job names a problem that the workers have, never a path: {self.problem!r:.200}.")
        check_device_type(self.device_type)
        for name, default in vars(Options()).items():
            if name not in JOBS_CHOICES and getattr(self.options, name) != default:
                raise UsageError(f"A job cannot set the option {name}: the worker chooses it.")

    def differences(self, other: "QueuedJob") -> list[str]:
        """What `other` asks for that this job does not. The submission's file name is no part of that."""
        mine, theirs = self._request(), other._request()
        return [name for name in mine if mine[name] != theirs[name]]

    def _request(self) -> dict[str, object]:
        asked: dict[str, object]
        asked = {"submission": self.submission.sha256, "problem": self.problem, "device type": route(self.device_type)}
        asked_too = {"case arguments": self.case_args, "kernel": self.kernel, "version": self.problem_sha256}
        asked["problem's source"] = None if self.problem_sha256 else self.parcel
        return asked | asked_too | dataclasses.asdict(self.options)


def check_device_type(text: str) -> None:
    if not re.fullmatch(r"\w[\w .+()-]{0,99}", text) or text.lower() in ("auto", "cuda"):
        raise UsageError(f"The device type must be cpu or a GPU model such as H100, not {text!r}.")


def name_for_a_job(name: str) -> str:
    """For a problem that comes with its job, whose name may be any text."""
    return name if len(name) <= 200 and re.fullmatch(PROBLEM_NAME, name) else "problem"


def workflow_id(job: str) -> str:
    return f"job:{job}"


def route(device_type: str) -> str:
    """The name of the DBOS queue that workers of this type listen to."""
    return f"grade-{device_type.lower()}"


@dataclass(frozen=True, kw_only=True)
class _StoredJob(_Terms):
    format: int
    name: str
    folder: bool
    files: dict[str, str]


def _terms(job: _Terms) -> dict[str, Any]:
    return {field.name: getattr(job, field.name) for field in dataclasses.fields(_Terms)}


def encode_job(job: QueuedJob) -> bytes:
    files = {path: base64.b64encode(data).decode() for path, data in job.submission.files.items()}
    name, folder = job.submission.name, job.submission.folder
    return orjson.dumps(_StoredJob(format=JOB_FORMAT, name=name, folder=folder, files=files, **_terms(job)))


def decode_job(payload: bytes) -> QueuedJob:
    """Raises `UsageError` if the payload is damaged or of another format."""
    try:
        data = orjson.loads(payload)
        if isinstance(data, dict) and data.get("format") not in (1, JOB_FORMAT):
            raise UsageError(f"The job is not in format {JOB_FORMAT}, the one that this version of the grader reads.")
        stored = msgspec.convert(data, _StoredJob)
        files = {path: base64.b64decode(text, validate=True) for path, text in stored.files.items()}
    except ValueError as error:
        raise UsageError(f"The stored job is damaged: {error}.") from None
    return QueuedJob(submission=Submission.from_files(stored.name, files, folder=stored.folder), **_terms(stored))

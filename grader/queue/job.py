"""A job, and the versioned JSON in which it is stored."""

import base64
import dataclasses
import re
from dataclasses import dataclass

import msgspec
import orjson

from grader.core.options import Options
from grader.core.submission import Submission
from grader.errors import UsageError

JOB_FORMAT = 1
# Stored by DBOS with each job. A worker is given only the jobs of its own WORKFLOW_VERSION.
APPLICATION = "kernel-grader"
WORKFLOW = "grade_job"
WORKFLOW_VERSION = f"job-format-{JOB_FORMAT}"
WORKERS_CHOICES = ("device", "allow_weak_isolation", "compile_cache")


@dataclass(frozen=True, kw_only=True)
class Job:
    """Checked when made, whether by a submitter or from the database: a bad value raises `UsageError`."""

    submission: Submission
    problem: str
    device_type: str
    options: Options
    """`options.job` is the job's ID."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.+-]{0,199}", self.problem):
            raise UsageError(f"A job names a problem that the workers have installed, never a path: {self.problem!r}.")
        if not re.fullmatch(r"\w[\w .+-]{0,99}", self.device_type) or self.device_type.lower() in ("auto", "cuda"):
            raise UsageError(f"The device type must be cpu or a GPU model such as H100, not {self.device_type!r}.")
        if self.options.mode == "profile":
            raise UsageError("A job ends with a signed record, and profile mode makes none.")
        for name in WORKERS_CHOICES:
            if getattr(self.options, name) != getattr(Options(), name):
                raise UsageError(f"A job cannot set the option {name}: the worker chooses it.")

    def differences(self, other: "Job") -> list[str]:
        """What `other` asks for that this job does not. The submission's file name is no part of that."""
        mine, theirs = self._request(), other._request()
        return [name for name in mine if mine[name] != theirs[name]]

    def _request(self) -> dict[str, object]:
        asked = {"submission": self.submission.sha256, "problem": self.problem, "device type": route(self.device_type)}
        return asked | dataclasses.asdict(self.options)


def route(device_type: str) -> str:
    """The name of the DBOS queue that workers of this type listen to."""
    return f"grade-{device_type.lower()}"


@dataclass(frozen=True, kw_only=True)
class _Stored:
    format: int
    name: str
    folder: bool
    files: dict[str, str]
    problem: str
    device_type: str
    options: Options


def encode_job(job: Job) -> bytes:
    stored = _Stored(
        format=JOB_FORMAT,
        name=job.submission.name,
        folder=job.submission.folder,
        files={path: base64.b64encode(data).decode() for path, data in job.submission.files.items()},
        problem=job.problem,
        device_type=job.device_type,
        options=job.options,
    )
    return orjson.dumps(stored)


def decode_job(payload: bytes) -> Job:
    """Raises `UsageError` if the payload is damaged or of another format."""
    try:
        data = orjson.loads(payload)
        if isinstance(data, dict) and data.get("format") != JOB_FORMAT:
            raise UsageError(f"The job is not in format {JOB_FORMAT}, the one that this version of the grader reads.")
        stored = msgspec.convert(data, _Stored)
        files = {path: base64.b64decode(text, validate=True) for path, text in stored.files.items()}
    except ValueError as error:
        raise UsageError(f"The stored job is damaged: {error}.") from None
    submission = Submission.from_files(stored.name, files, folder=stored.folder)
    return Job(submission=submission, problem=stored.problem, device_type=stored.device_type, options=stored.options)

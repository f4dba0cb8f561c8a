"""A record replaces only an earlier record of its own job: that of the same problem, user and job ID."""

import base64
import contextlib

import msgspec

from grader.core.files import StrPath, check_replaceable, without_bom, write_atomically

Job = tuple[str, str | None, str | None]


def job_of(record: bytes) -> Job | None:
    """On the file's own word, whoever signed it. None if it is no record."""
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        result = msgspec.json.decode(base64.b64decode(msgspec.json.decode(without_bom(record))["payload"]))["predicate"]
        return result["problem"]["name"], result["options"]["user"], result["options"]["job"]
    return None


def check_record_path(path: StrPath, job: Job | None) -> None:
    """None is a job that has no record yet."""
    earlier = "a record of the same problem, user and job"
    check_replaceable(path, "record", lambda data: job and job_of(data) == job, earlier)


def write_record(path: StrPath, record: bytes) -> None:
    check_record_path(path, job_of(record))
    write_atomically(path, record)

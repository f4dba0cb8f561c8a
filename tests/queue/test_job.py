import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.core.options import Options
from grader.core.submission import Submission
from grader.errors import UsageError
from grader.queue.job import QueuedJob, decode_job, encode_job

FORMAT_1 = (
    b'{"format":1,"name":"k.py","folder":false,"files":{"submission.py":"eCA9IDEK"},"problem":"relu",'
    b'"device_type":"H100","options":{"mode":"test","cases":["a*"],"user":"ada","job":"7"}}'
)


def job(**changes):
    fields = {"submission": Submission.from_source("x = 1\n", "k.py"), "problem": "relu", "device_type": "H100"}
    return QueuedJob(**fields | {"options": Options(mode="test", cases=("a*",), user="ada", job="7")} | changes)


def test_format_1_stays_readable():
    assert decode_job(FORMAT_1) == job()


@pytest.mark.parametrize(
    "submission",
    [
        Submission.from_files("mon noyau é.py", {"submission.py": b"\xef\xbb\xbfx = 1\r\n"}),
        Submission.from_files("latin.py", {"submission.py": b"# coding: latin-1\nx = '\xe9'\n"}),
        Submission.from_files("alone", {"submission.py": b"x = 1\n"}, folder=True),
        Submission.from_files("folder", {"submission.py": b"x = 1\n", "lib/k.so": bytes(range(256)), "empty": b""}),
    ],
    ids=lambda submission: submission.name,
)
def test_a_submission_arrives_byte_for_byte(submission):
    assert decode_job(encode_job(job(submission=submission))).submission == submission


@pytest.mark.parametrize("problem", ["/tmp/relu", "./relu", "..", "a/../b", "a//b", "a/", "~", "", "relu\n", "a" * 201])
def test_a_problem_is_never_a_path(problem):
    with pytest.raises(UsageError, match="never a path"):
        job(problem=problem)
    with pytest.raises(UsageError):
        decode_job(FORMAT_1.replace(b"relu", problem.encode()))


@pytest.mark.parametrize("device_type", ["", "auto", "cuda", "cuda:0", "a\x1b"])
def test_a_device_type_that_no_worker_can_have_is_refused(device_type):
    with pytest.raises(UsageError, match="device type"):
        job(device_type=device_type)


@pytest.mark.parametrize(
    "options",
    [
        {"device": "cuda:1"},
        {"allow_weak_isolation": True},
        {"compile_cache": False},
        {"clock": "pygpubench"},
    ],
)
def test_a_job_cannot_make_the_workers_choices(options):
    with pytest.raises(UsageError):
        job(options=Options(**options))


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.integers(0, len(FORMAT_1)), st.integers(0, 9), st.binary(max_size=4) | st.sampled_from([b"null", b"[]"]))
def test_a_damaged_payload_raises_nothing_but_usage_error(start, length, patch):
    with contextlib.suppress(UsageError):
        assert isinstance(decode_job(FORMAT_1[:start] + patch + FORMAT_1[start + length :]), QueuedJob)

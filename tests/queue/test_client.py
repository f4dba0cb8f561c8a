import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from grader import load_problem
from grader.core.options import Options
from grader.core.submission import Submission
from grader.errors import UsageError
from grader.queue import Queue
from grader.queue.job import decode_job

SOURCE = Submission.from_source("x = 1\n")


def workflows(site):
    return site.sql(f"SELECT count(*) FROM {'' if site.url.startswith('sqlite') else 'dbos.'}workflow_status")[0][0]


def test_the_same_id_is_one_job_and_another_request_under_it_is_refused(site):
    job = " '; DROP TABLE grader_jobs; -- é "
    assert site.submit(job, "accepted", user="ada") == job
    renamed = Submission.from_source("# accepted\n", "other.py")
    assert site.queue.submit(renamed, "relu", Options(job=job, user="ada"), device_type="CPU") == job
    for what, change in {
        "submission": {"script": "other"},
        "problem": {"problem": "matmul"},
        "device type": {"device_type": "H100"},
        "mode and user": {"user": "bob", "mode": "test"},
    }.items():
        with pytest.raises(UsageError, match=f"exists already, with a different {what}\\."):
            site.submit(job, **{"script": "accepted", "user": "ada", **change})
    assert workflows(site) == 1
    assert site.submit(None, "accepted") != site.submit(None, "accepted")
    assert workflows(site) == 3
    assert site.queue.wait(job, 0.05).state == "waiting"


def test_submitters_may_race_to_make_the_queue_and_the_job(url, request):
    start = threading.Barrier(4)

    def submit(_):
        start.wait()
        with Queue(url) as queue:
            return queue.submit(SOURCE, "relu", Options(job="one"), device_type="cpu")

    with ThreadPoolExecutor(start.parties) as pool:
        assert set(pool.map(submit, range(start.parties))) == {"one"}
    assert workflows(request.getfixturevalue("site")) == 1


def test_a_job_is_stored_only_if_it_is_enqueued_too(site, monkeypatch):
    def fail(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr("dbos.DBOSClient.enqueue_in_transaction", fail)
    with pytest.raises(KeyboardInterrupt):
        site.submit("job", "accepted")
    with pytest.raises(UsageError, match="has no job 'job'"):
        site.queue.status("job")


def test_another_schema_version_is_refused(site):
    site.sql("UPDATE grader_schema SET version = 99")
    with pytest.raises(UsageError, match=r"has schema version 99, but .* uses 3"):
        Queue(site.url)


def test_reading_makes_no_queue(url, tmp_path):
    for _ in range(2):
        with pytest.raises(UsageError, match="There is no queue at"):
            Queue(url, create=False)
    assert not list(tmp_path.iterdir())


def test_a_problem_stands_for_its_name_and_version_and_other_types_are_refused(site):
    problem = load_problem("relu")
    site.queue.submit(SOURCE, problem, device_type="cpu")
    good = {"submission": SOURCE, "problem": "relu", "device_type": "cpu"}
    bad = {"submission": b"x", "problem": 7, "options": {"mode": "test"}, "device_type": None, "kernel": 1}
    for name, value in [*bad.items(), ("case_args", {"a": 1}), ("case_args", "a=1"), ("problem_sha256", b"0")]:
        with pytest.raises(UsageError, match="must be"):
            site.queue.submit(**good | {name: value})
    [(payload,)] = site.sql("SELECT payload FROM grader_jobs")
    job = decode_job(bytes(payload))
    assert (job.problem, job.problem_sha256) == ("relu", problem.sha256)

"""Real worker processes on real databases, around the scripted grader of stand_in.py."""

import contextlib
import os
import random
import re
import signal
import sqlite3
import time

import pytest

from grader.queue.address import parse_address

on_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def test_only_grader_errors_are_retried_and_every_job_ends_with_a_record(site):
    expected = {
        "accepted": ("accepted", 1),
        "wrong_answer accepted": ("wrong_answer", 1),
        "time_limit accepted": ("time_limit", 1),
        "problem_error accepted": ("problem_error", 1),
        "bad_problem accepted": ("problem_error", 1),
        "grader_error grader_error accepted": ("accepted", 3),
        "grader_error wrong_answer accepted": ("wrong_answer", 2),
        "grader_error": ("grader_error", 3),
        "raise": ("grader_error", 3),
    }
    for script in expected:
        site.submit(script, script, user="zoë", mode="test", cases=("a*",), timeout=7)
    (site.folder / "local").mkdir()
    site.submit("unknown", "accepted", problem="local")
    site.submit("damaged", "accepted")
    site.sql("UPDATE grader_jobs SET payload = :payload WHERE id = 'damaged'", payload=b'{"format": 99}')

    assert site.drain() == 0

    assert {script: (site.verified(script).verdict, site.gradings(script)) for script in expected} == expected
    assert list(dict.fromkeys(call["job"] for call in site.calls() if "job" in call)) == list(expected)
    for script in expected:
        options = site.verified(script).options
        assert (options.user, options.mode, options.cases, options.timeout) == ("zoë", "test", ("a*",), 7)
        assert (options.device, options.compile_cache) == ("cpu", False)
    assert site.verified("unknown").verdict == "problem_error"
    assert re.fullmatch(r"There is no problem named 'local'\. .*relu.*", site.verified("unknown").message)
    assert site.verified("damaged").verdict == "grader_error"
    assert "not in format 2" in site.verified("damaged").message
    assert "a bug" in site.verified("raise").message

    steps = [call.get("job", call["call"]) for call in site.calls()]
    assert steps[:2] == ["check", "accepted"]
    assert steps[-7:] == ["raise", "check"] * 3 + ["close"]
    assert not list(site.folder.glob("grader-job-*"))
    prefix = "" if site.url.startswith("sqlite") else "dbos."
    assert site.sql(f"SELECT DISTINCT serialization FROM {prefix}workflow_status") == [("portable_json",)]


def test_killing_workers_at_random_loses_and_doubles_nothing(site):
    scripts = ["hold"] * 3 + ["slow", "wrong_answer", "accepted"] * 7
    jobs = {f"job {number}": script for number, script in enumerate(scripts)}
    for job, script in jobs.items():
        site.submit(job, script)
    chance, first_seen = random.Random(6), {}

    def look():
        for job, record in site.sql("SELECT id, record FROM grader_jobs WHERE record IS NOT NULL"):
            assert first_seen.setdefault(job, record) == record

    workers = [site.start("--drain") for _ in range(3)]
    site.until(lambda: all(site.gradings(f"job {number}") for number in range(3)))
    for victim in workers:
        victim.kill()
        victim.wait()
        (site.folder / "release").touch()
        look()
        time.sleep(chance.uniform(0.2, 0.8))
    assert site.drain() == 0
    look()

    assert {job: site.verified(job).accepted for job in jobs} == {job: jobs[job] != "wrong_answer" for job in jobs}
    reported = re.findall(r"Job '(job \d+)': ", site.log)
    assert len(reported) == len(set(reported))
    assert sum(map(site.gradings, jobs)) > len(jobs)


@contextlib.contextmanager
def no_writer(url):
    """A process that is frozen while it writes to SQLite would freeze the others too."""
    file = parse_address(url).file
    with contextlib.closing(sqlite3.connect(file or ":memory:", timeout=30)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def test_a_worker_that_was_presumed_dead_cannot_replace_the_record(site):
    site.submit("job", "hold wrong_answer")
    sleeper = site.start()
    site.until(lambda: site.gradings("job"))
    with no_writer(site.url):
        sleeper.send_signal(signal.SIGSTOP)
        os.waitpid(sleeper.pid, os.WUNTRACED)
    assert site.drain() == 0
    record = site.queue.status("job").record

    (site.folder / "release").touch()
    sleeper.send_signal(signal.SIGCONT)
    assert site.queue.wait(site.submit("next", "accepted"), 60).result.accepted

    assert "Job 'job' has a record already" in site.log
    assert site.queue.status("job").record == record
    assert site.verified("job").verdict == "wrong_answer"


@on_sqlite
def test_a_job_that_kills_every_worker_ends_as_a_grader_error(site):
    site.submit("killer", "die")
    assert [site.drain(STAND_IN_LOSSES="2") for _ in range(3)] == [-signal.SIGKILL, -signal.SIGKILL, 0]
    assert site.gradings("killer") == 2
    assert site.verified("killer").verdict == "grader_error"
    assert site.verified("killer").message.startswith("2 workers died")


@on_sqlite
def test_a_stopped_worker_hands_its_job_back_and_blames_nobody(site):
    site.submit("job", "hold die_of_the_stop accepted")
    site.submit("later", "accepted")
    for count, number in enumerate([signal.SIGTERM, signal.SIGINT], 1):
        worker = site.start(STAND_IN_LOSSES="1")
        site.until(lambda count=count: site.gradings("job") == count)
        assert site.queue.status("job").state == "running"
        worker.send_signal(number)
        assert worker.wait(60) == 0
        assert site.calls()[-1] == {"pid": worker.pid, "call": "close"}
        assert (site.queue.status("job").state, site.queue.status("job").workers) == ("waiting", 0)
    assert site.drain(STAND_IN_LOSSES="1") == 0
    assert site.verified("job").accepted
    assert site.verified("later").accepted
    assert "Traceback" not in site.log


@on_sqlite
def test_drain_leaves_a_live_workers_job_and_other_types_alone(site):
    site.submit("held", "hold", device_type="h100")
    site.submit("other", "accepted", device_type="H200")
    holder = site.start(STAND_IN_TYPE="H100")
    site.until(lambda: site.gradings("held"))
    assert site.drain(STAND_IN_TYPE="H100") == 0
    time.sleep(1.5)  # longer than a lease
    assert (site.queue.status("held").state, site.queue.status("held").workers) == ("running", 1)

    (site.folder / "release").touch()
    assert site.queue.wait("held", 60).result.accepted
    holder.terminate()
    assert holder.wait(60) == 0
    assert (site.gradings("held"), site.gradings("other")) == (1, 0)
    assert site.queue.status("other").state == "waiting"


@on_sqlite
def test_a_worker_with_an_unfit_device_leaves_its_job_to_another(site):
    site.submit("job", "break_device fill_disk accepted")
    assert [site.drain(), site.drain()] == [3, 3]
    assert (site.gradings("job"), site.queue.status("job").state) == (1, "waiting")
    (site.folder / "unfit").unlink()
    assert site.drain() == 3
    assert (site.gradings("job"), site.queue.status("job").state) == (2, "waiting")
    assert site.log.count("The device check failed") == 3
    assert "Traceback" not in site.log

    (site.folder / "unfit").unlink()
    assert site.drain(STAND_IN_LOSSES="1") == 0
    assert site.verified("job").accepted


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
def test_a_result_outlasts_a_database_outage(site, postgres_server):
    name = parse_address(site.url).url.database
    site.submit("job", "hold")
    worker = site.start("--drain")
    site.until(lambda: site.gradings("job"))
    postgres_server.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    postgres_server.exec_driver_sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")
    site.until(lambda: "will keep trying" in site.log)
    (site.folder / "release").touch()
    time.sleep(1)
    postgres_server.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    assert worker.wait(60) == 0
    assert site.verified("job").accepted
    assert site.gradings("job") == 1
    assert site.log.count("will keep trying") == 1

"""Priorities, turns, places, cancelling and routing, with real workers around the scripted grader."""

import shutil
import threading
import time

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from grader.core.result import Progress
from grader.errors import UsageError
from grader.formats.find import load_problem
from grader.queue import Queue, Unreachable, database, outage
from grader.queue.address import parse_address
from tests.children import ROOT

on_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def graded(site):
    return [call["job"] for call in site.calls() if "job" in call]


def test_users_take_turns_within_a_priority_and_places_foretell_the_order(site):
    site.submit("low", "accepted", user="cy", asks={"priority": "low"})
    for number in range(4):
        site.submit(f"ada {number}", "accepted", user="ada")
    for number in range(2):
        site.submit(f"bob {number}", "accepted", user="bob")
    site.submit("high", "accepted", user="ada", asks={"priority": "high"})
    site.submit("withdrawn", "accepted", user="dee")
    assert site.queue.cancel("withdrawn")

    order = ["high", "ada 0", "bob 0", "ada 1", "bob 1", "ada 2", "ada 3", "low"]
    assert [site.queue.status(job).place for job in order] == list(range(1, 9))
    assert site.queue.ended([*order, "withdrawn", "unknown"]) == ["withdrawn"]
    assert site.drain() == 0
    assert graded(site) == order
    assert sorted(site.queue.ended(order)) == sorted(order)
    assert (site.queue.wait("withdrawn").state, site.queue.cancel("high")) == ("cancelled", False)
    assert site.verified("high").accepted

    for job in ("ada 4", "ada 5", "bob 2"):  # Neither an earlier flood nor a rest counts once the queue has emptied.
        site.submit(job, "accepted", user=job[:3])
    assert [site.queue.status(job).place for job in ("ada 4", "bob 2", "ada 5")] == [1, 2, 3]
    with pytest.raises(UsageError, match="priority must be one of"):
        site.submit("odd", "accepted", asks={"priority": "urgent"})


def test_a_running_job_shows_its_progress_and_can_be_cancelled(site, grade):
    site.submit("held", "hold")
    site.submit("next", "accepted")
    worker = site.start("--drain")
    site.until(lambda: site.queue.status("held").progress)
    assert site.queue.status("held").progress == Progress(stage="timing", case="relu", done=1, total=3)
    assert site.queue.status("next").place == 1
    assert [(each.device_type, each.jobs) for each in site.queue.workers()] == [("cpu", ("held",))]

    assert grade("cancel", "held", "--queue", site.url)[:2] == (0, "Job held is cancelled.\n")
    assert worker.wait(60) == 0
    assert grade("result", "held", "--queue", site.url, "--wait")[:2] == (4, "Job held was cancelled.\n")
    assert [grade("cancel", job, "--queue", site.url)[0] for job in ("held", "next", "unknown")] == [0, 1, 2]
    assert site.verified("next").accepted
    assert "Traceback" not in site.log


@on_sqlite
def test_a_job_may_name_a_type_an_exact_model_or_one_card(site):
    for kind in ("H100", "nvidia h100 pcie", "NVIDIA H100 NVL", "GPU-of-another"):
        site.submit(kind, "accepted", device_type=kind)
    site.start(STAND_IN_TYPE="H100", STAND_IN_MODEL="NVIDIA H100 PCIe")
    site.until(site.queue.workers)
    site.submit("card", "accepted", device_type=site.queue.workers()[0].card)
    assert all(site.queue.wait(job, 60).result.accepted for job in ("H100", "nvidia h100 pcie", "card"))
    assert [site.queue.status(job).workers for job in ("card", "NVIDIA H100 NVL", "GPU-of-another")] == [1, 0, 0]
    assert len(graded(site)) == 3


@on_sqlite
def test_a_worker_offers_a_folder_of_problems_by_name_and_checks_their_version(site):
    shutil.copytree(ROOT / "tests/released/0.1.0/foreign", site.folder / "shelf/set")
    version = load_problem(site.folder / "shelf/set/kernelbench.py", case_args=["precision=fp16"]).sha256
    half = {"case_args": ["precision=fp16"], "problem_sha256": version}
    site.submit("half", "accepted", problem="set/kernelbench", asks=half)
    site.submit("stale", "accepted", problem="set/kernelbench", asks={"problem_sha256": version})
    site.submit("gpu mode", "accepted", problem="gpu_mode")
    site.submit("installed", "accepted")
    site.submit("missing", "accepted", problem="set/none")
    assert site.start("--drain", "--problems", "shelf").wait(60) == 0
    assert graded(site) == ["half", "gpu mode", "installed"]
    assert f"the job is for version {version[:12]}" in site.verified("stale").message
    assert site.verified("missing").verdict == "problem_error"
    with pytest.raises(UsageError, match="different case arguments"):
        site.submit("half", "accepted", problem="set/kernelbench", asks={"problem_sha256": version})


@on_sqlite
def test_waiting_rides_out_a_short_outage_but_not_a_long_one(site, monkeypatch):
    site.queue.cancel(site.submit("job", "accepted"))
    failures, status = [], Queue.status

    def flaky(queue, job):
        if failures:
            raise failures.pop()
        return status(queue, job)

    monkeypatch.setattr(Queue, "status", flaky)
    failures += [Unreachable("away")] * 2
    assert site.queue.wait("job").state == "cancelled"
    monkeypatch.setattr(outage, "OUTAGE_SECONDS", 0.1)
    failures += [Unreachable("away")] * 5
    with pytest.raises(Unreachable):
        site.queue.wait("job")


def test_the_migrations_make_the_tables_that_the_code_describes(site):
    def ours(name, kind, _):
        return kind != "table" or name in database.jobs.metadata.tables

    engine = sa.create_engine(parse_address(site.url).url, poolclass=sa.NullPool)
    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": ours})
        assert compare_metadata(context, database.jobs.metadata) == []


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
def test_result_waits_for_a_database_that_is_down_when_it_starts(site, grade, postgres_server):
    site.queue.cancel(site.submit("job", "accepted"))
    allow = f"ALTER DATABASE {parse_address(site.url).url.database} ALLOW_CONNECTIONS"
    postgres_server.exec_driver_sql(f"{allow} false")
    restart = threading.Timer(1, postgres_server.exec_driver_sql, [f"{allow} true"])
    restart.start()
    code, out, err = grade("result", "job", "--queue", site.url, "--wait")
    restart.join()
    assert (code, out, err.count("Trying again")) == (4, "Job job was cancelled.\n", 1)


@on_sqlite
def test_a_cpus_worker_grades_one_job_at_a_time_however_many_it_holds(site):
    for job in ("first", "second"):
        site.submit(job, "hold")
    site.start("--ahead", "1")
    handed = "SELECT count(*) FROM workflow_status WHERE status = 'PENDING'"
    site.until(lambda: site.sql(handed) == [(2,)] and any(site.queue.status(job).progress for job in graded(site)))
    assert sorted(site.queue.status(job).state for job in ("first", "second")) == ["running", "waiting"]
    (site.folder / "release").touch()
    assert all(site.queue.wait(job, 60).result.accepted for job in ("first", "second"))


def test_workers_that_could_each_hold_all_the_jobs_share_them(site):
    for _ in range(2):
        site.start(STAND_IN_AHEAD="15")
    site.until(lambda: site.log.count("is ready") == 2)
    for number in range(6):
        site.submit(str(number), "hold")
    site.until(lambda: len(graded(site)) == 6)
    assert [len(worker.jobs) for worker in site.queue.workers()] == [3, 3]


@on_sqlite
def test_a_worker_that_builds_ahead_holds_two_jobs_but_retries_lost_ones_singly(site):
    for job, script in (("first", "hold"), ("second", "hold"), ("third", "accepted")):
        site.submit(job, script)
    worker = site.start(STAND_IN_AHEAD="1")
    site.until(lambda: len(graded(site)) == 2)
    assert (sorted(site.queue.workers()[0].jobs), site.queue.status("third").place) == (["first", "second"], 1)
    worker.kill()

    site.start(STAND_IN_AHEAD="1")
    site.until(
        lambda: site.log.count("has lost its worker") == 2 and site.gradings("first") + site.gradings("second") > 2
    )
    time.sleep(0.5)
    assert sorted(map(site.gradings, ("first", "second"))) == [1, 2]
    (site.folder / "release").touch()
    assert all(site.queue.wait(job, 60).result.accepted for job in ("first", "second", "third"))

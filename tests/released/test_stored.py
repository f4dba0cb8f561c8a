"""What users stored with a release opens whole: records, keys, problems, queues, batches, builds and inputs."""

import base64
import contextlib
import json
import os
import platform
import sqlite3
import uuid
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
import torch

from grader import Options, load_problem, verify_record
from grader.queue import Queue
from tests.released.conftest import RELEASES
from tests.released.offer import KEY, PUBLIC_KEY, command

since_batches = pytest.mark.parametrize("released", RELEASES[1:], ids=lambda folder: folder.name, indirect=True)
RIGHT, WRONG = "axpy/submissions/accepted/torch_eager.py", "axpy/submissions/wrong_answer/forgets_a.py"


def signed(record):
    """What a record says, read without the grader."""
    return json.loads(base64.b64decode(json.loads(record)["payload"]))["predicate"]


def without_additions(new, old):
    """`new`, less the keys that `old` lacks, at any depth."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: without_additions(new[key], old[key]) for key in old if key in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(without_additions, new, old))
    return new


def assert_whole(new, old):
    assert without_additions(new, old) == old


@pytest.mark.parametrize(
    ("name", "submission", "verdict"), [("accepted", RIGHT, "accepted"), ("refused", WRONG, "wrong_answer")]
)
def test_a_record_verifies_and_comes_back_whole(released, name, submission, verdict):
    record = Path(f"records/{name}.json")
    result = verify_record(record, PUBLIC_KEY, submission=submission)
    assert result.verdict == verdict
    assert_whole(result.to_json(), signed(record.read_bytes()))


def test_the_board_ranks_the_accepted_record_and_excludes_the_refusal(released):
    code, out = command("board", "records", "--key", PUBLIC_KEY, "--json", "--html", "board.html")
    board, stored = json.loads(out), signed(Path("records/accepted.json").read_bytes())
    entry = {"rank": 1, "user": "ada", "job": "first", "score_us": stored["score_us"]}
    assert code == 0
    assert_whole(board["boards"], [{"problem": stored["problem"], "device": "cpu", "entries": [entry]}])
    assert_whole(board["excluded"], [{"record": "records/refused.json", "user": "bob"}])
    assert "ada" in Path("board.html").read_text()


def test_digests_never_change(released):
    assert {name: load_problem(name).sha256 for name in released["digests"]} == released["digests"]


def test_problems_still_grade(released, warm):
    foreign = [("foreign/submission.py", name, "accepted") for name in released["digests"] if "foreign/" in name]
    for submission, problem, verdict in [(RIGHT, "./axpy", "accepted"), (WRONG, "./axpy", "wrong_answer"), *foreign]:
        result = warm.grade(submission, problem, Options(mode="test", device="cpu"))
        assert (result.verdict, result.problem.sha256) == (verdict, released["digests"][problem]), result.message


@pytest.fixture
def sqlite_queue(released, tmp_path):
    with contextlib.closing(sqlite3.connect("jobs.db")) as database:
        database.executescript(Path("queue/sqlite.sql").read_text())
    return f"sqlite:///{tmp_path}/jobs.db"


@pytest.fixture
def postgres_queue(released):
    if not (given := os.environ.get("GRADER_TEST_POSTGRES")):
        pytest.skip("needs a PostgreSQL server: run under .ci/postgres, or set GRADER_TEST_POSTGRES")
    name = f"grader_test_{uuid.uuid4().hex}"
    with psycopg.connect(given, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            with psycopg.connect(given, dbname=name) as database:
                database.execute(Path("queue/postgres.sql").read_text())
            yield sa.make_url(given).set(database=name).render_as_string(hide_password=False)
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_queue_keeps_its_record_and_the_old_key_signs_its_waiting_job(released, database, request, cli):
    url = request.getfixturevalue(f"{database}_queue")
    asked = Options(job="waiting", user="bob", mode="test", cases=("length333",), timeout=200.0, memory_limit=8192)

    def result(job):
        code, out = command("result", job, "--queue", url, "--json")
        return code, json.loads(out)["job"], json.loads(out)["state"]

    assert [result("finished"), result("waiting")] == [(0, "finished", "finished"), (4, "waiting", "waiting")]
    with Queue(url, create=False) as queue:
        old = queue.status("finished")
        assert old.record.hex() in Path(f"queue/{database}.sql").read_text().lower()
        assert verify_record(old.record, PUBLIC_KEY, submission="queue/relu/submission.py") == old.result
        assert_whole(old.result.to_json(), signed(old.record))
        # The same request again is still the same job, and the queue still takes new ones.
        assert queue.submit("queue/relu", "relu", asked, device_type="cpu") == "waiting"
        added = queue.submit("queue/relu", "relu", Options(mode="test", cases=("length333",)), device_type="cpu")

    worker = cli("worker", "--queue", url, "--device", "cpu", "--key", KEY, "--drain")
    assert worker.returncode == 0, worker.stderr

    with Queue(url, create=False) as queue:
        assert queue.status("finished").record == old.record
        assert queue.status(added).result.accepted
        new = verify_record(queue.status("waiting").record, PUBLIC_KEY, submission="queue/relu")
    assert (new.verdict, new.problem.sha256) == ("accepted", released["digests"]["relu"]), new.message
    for name in ("job", "user", "mode", "cases", "timeout", "memory_limit"):
        assert getattr(new.options, name) == getattr(asked, name)


@since_batches
def test_a_batch_resumes_and_is_graded_again_by_todays_checks(released):
    def results():
        return {line["id"]: line for line in map(json.loads, Path("batch/results.jsonl").read_text().splitlines())}

    old, batch_id = results(), json.loads(Path("batch/batch.json").read_text())["id"]
    for line in old.values():
        assert verify_record(f"batch/records/{Path(line['record']).name}", PUBLIC_KEY).verdict == line["verdict"]
    flags = f"samples.jsonl --problems axpy --out batch --device cpu --mode test --key {KEY} --json".split()
    code, out = command("batch", *flags)
    assert (code, json.loads(out)["verdicts"]) == (0, {"accepted": 1, "build_error": 1})
    assert json.loads(Path("batch/batch.json").read_text())["id"] == batch_id
    assert Path("batch/results.jsonl").read_text().count("\n") == len(old)
    for name, line in (new := results()).items():
        assert (line["verdict"], line["checks_version"] > 1) == (old[name]["verdict"], True)
    assert (command("batch", *flags), results()) == ((0, out), new)


@since_batches
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the library was built for x86-64")
def test_a_built_folder_is_graded_as_it_is(released, warm):
    result = warm.grade("built", "relu", Options(mode="test", device="cpu", cases=("length333",)))
    assert (result.verdict, result.build.prebuilt) == ("accepted", True), result.message


@since_batches
def test_saved_inputs_load_and_their_seed_draws_them_again(released, cli):
    old = torch.load("saved.pt")
    again = ["--problem", old["problem"], "--case", old["case"], "--seed", old["seed"], "--save", "saved.pt"]
    done = cli("debug", "queue/relu", "--device", "cpu", *again)
    assert done.returncode == 0, done.stderr
    new = torch.load("saved.pt")
    for name in ("version", "problem", "case", "seed"):
        assert new[name] == old[name]
    torch.testing.assert_close(*((each["args"][0], each["expected_outputs"]) for each in (new, old)), equal_nan=True)

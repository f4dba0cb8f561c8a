"""A fresh queue on each database, and worker processes around it."""

import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa

from grader.cli.main import run
from grader.core.options import Options
from grader.core.submission import Submission
from grader.queue import Queue
from grader.queue.address import parse_address
from grader.records.keys import generate_key
from grader.records.record import verify_record
from tests.children import child_env

HERE = Path(__file__).parent
PATIENCE = 120


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/queue é.db"


@pytest.fixture
def postgres_server():
    if not (url := os.environ.get("GRADER_TEST_POSTGRES")):
        pytest.skip("needs a PostgreSQL server: run under .ci/postgres, or set GRADER_TEST_POSTGRES")
    engine = sa.create_engine(parse_address(url).url, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        yield connection
    engine.dispose()


@pytest.fixture
def postgres_url(postgres_server):
    """Of a database that does not exist yet."""
    name = f"grader_test_{uuid.uuid4().hex}"
    yield postgres_server.engine.url.set(database=name).render_as_string(hide_password=False)
    postgres_server.exec_driver_sql(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


class Site:
    def __init__(self, url, folder):
        self.url, self.folder, self.key = url, folder, folder / "key.pem"
        self.queue = Queue(url)
        self.processes = []
        generate_key(self.key)

    def submit(self, job, script, problem="relu", device_type="cpu", asks=None, **options):
        submission = Submission.from_source(f"# {script}\n")
        return self.queue.submit(
            submission, problem, Options(job=job, **options), device_type=device_type, **asks or {}
        )

    def start(self, *flags, real=False, **env):
        program = ["-m", "grader"] if real else [HERE / "stand_in.py", self.folder]
        command = [sys.executable, "-P", *program, "worker", "--queue", self.url, "--device", "cpu", "--key", self.key]
        env = child_env(TMPDIR=str(self.folder)) | env
        with open(self.folder / "log", "a") as log:
            self.processes.append(subprocess.Popen([*command, *flags], env=env, cwd=self.folder, stderr=log))
        return self.processes[-1]

    def drain(self, **options):
        return self.start("--drain", **options).wait(PATIENCE)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def calls(self):
        path = self.folder / "calls"
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def gradings(self, job):
        return sum(call.get("job") == job for call in self.calls())

    def verified(self, job):
        status = self.queue.status(job)
        assert status.state == "finished"
        assert verify_record(status.record, f"{self.key}.pub") == status.result
        assert status.result.options.job == job
        return status.result

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.log
            time.sleep(0.02)

    def sql(self, statement, **values):
        engine = sa.create_engine(parse_address(self.url).url, poolclass=sa.NullPool)
        with engine.begin() as connection:
            answer = connection.execute(sa.text(statement), values)
            return answer.all() if answer.returns_rows else None

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        self.queue.close()
        if self.processes:
            print(self.log)


@pytest.fixture
def site(url, tmp_path):
    made = Site(url, tmp_path)
    yield made
    made.close()


@pytest.fixture
def grade(capsys, tmp_path, monkeypatch):
    """Run a `grade` command in this process, and give its exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GRADER_QUEUE", raising=False)
    return lambda *args: (run(list(map(str, args))), *capsys.readouterr())

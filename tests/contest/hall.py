"""A contest's real site and dispatcher on a loopback port, in this process, with a scripted worker for speed.

A submission's first line is a comment that says how it is graded: a score in µs, or a verdict.
"""

import dataclasses
import math
import socket
import threading
import time

import httpx
import pytest
import sqlalchemy as sa
import uvicorn

from grader.contest.dispatch import Dispatcher
from grader.contest.rules import people, versions
from grader.contest.store.database import Contest
from grader.contest.store.starter import write_contest
from grader.contest.web.app import make_app
from grader.contest.web.site import Site
from grader.core.result import CaseResult, Host, ProblemInfo, SubmissionInfo, Verdict
from grader.grading.pool import sign_result
from grader.queue import Queue
from grader.queue.database import tickets
from grader.queue.job import decode_job
from grader.queue.ledger import Ledger
from grader.records.keys import load_private_key
from tests.records.results import make_refusal, make_result

PATIENCE = 240
CODE = "open sesame"
on_both = pytest.mark.parametrize("url", ["sqlite", "postgres"], indirect=True)


def until(condition, explain=lambda: ""):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.03)
    return value


def write_settings(folder, more="", problems='["problems/axpy", "relu"]'):
    head = f'version = 1\nname = "Spring kernels"\ndevice_type = "cpu"\njoin_code = "{CODE}"\n'
    (folder / "contest.toml").write_text(f"{head}problems = {problems}\n{more}")


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Visitor:
    """One user's HTTP client."""

    def __init__(self, address, token=None):
        self.token = token
        self.http = httpx.Client(
            base_url=address, headers=bearer(token) if token else {}, timeout=PATIENCE, trust_env=False, verify=False
        )

    def get(self, path, **params):
        return self.http.get(f"/api/v1/{path}", params=params)

    def post(self, source, problem="axpy", mode="ranked", name="kernel.py"):
        data = source if isinstance(source, bytes) else source.encode()
        return self.http.post("/api/v1/entries", files={"file": (name, data)}, data={"problem": problem, "mode": mode})

    def enter(self, script, *args, **more):
        reply = self.post(f"# {script}\n", *args, **more)
        assert reply.status_code == 202, reply.text
        return reply.json()["id"]

    def entry(self, number):
        return self.get(f"entries/{number}").json()

    def finished(self, number):
        return until(lambda: (seen := self.entry(number))["state"] == "finished" and seen)

    def board(self, problem="axpy"):
        return [
            (each["rank"], each["user"], each["score_us"]) for each in self.get(f"boards/{problem}").json()["entries"]
        ]

    def form(self, path, **fields):
        """Send a form as a browser would, with the key from one of the site's pages."""
        key = self.http.get("/login").text.partition('name="form_key" value="')[2].partition('"')[0]
        return self.http.post(path, data={"form_key": key, **fields})

    def sign_in(self):
        assert self.form("/login", token=self.token).status_code == 303
        return self


class Hall:
    def __init__(self, folder, url):
        self.folder, self.url = folder, url
        write_contest(folder, "cpu")
        write_settings(folder)
        self.contest = Contest(folder)
        for name in self.contest.config.problems:
            versions.open_anyway(self.contest, "the test", name, "to save time")
        self.key = load_private_key(self.contest.key)
        self.graded, self._visitors = [], []
        self.start()

    def start(self):
        self.queue = Queue(self.url)
        self.worker = Ledger(self.queue._database, "scripted", "cpu", "cpu", "card-1")
        self.worker.beat(3600)
        self.site = Site(self.contest, Dispatcher(self.contest, self.queue, "cpu"), "cpu")
        self.site.dispatcher._next_reload = math.inf  # A test says when edits are taken up.
        self.app = make_app(self.site)
        listener = socket.create_server(("127.0.0.1", getattr(self, "port", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = listener.getsockname()[1]
        self.address = f"http://127.0.0.1:{self.port}"
        self._server = uvicorn.Server(uvicorn.Config(self.app, log_config=None, lifespan="off", ws="none"))
        self._stop = threading.Event()
        self._threads = [
            threading.Thread(target=self._server.run, args=([listener],), daemon=True),
            threading.Thread(target=self.site.dispatcher.run, args=(self._stop,), daemon=True),
        ]
        for thread in self._threads:
            thread.start()
        until(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = True
        self._stop.set()
        for thread in self._threads:
            thread.join(PATIENCE)
        self.queue.close()

    def close(self):
        for visitor in self._visitors:
            visitor.http.close()
        self.stop()
        self.contest.close()

    def configure(self, *args, **more):
        write_settings(self.folder, *args, **more)
        self.contest.reload()
        assert self.contest.config_error is None

    def visitor(self, token=None):
        self._visitors.append(Visitor(self.address, token))
        return self._visitors[-1]

    def user(self, name, **more):
        return self.visitor(people.issue_token(self.contest, "the test", name, **more)[1])

    def sql(self, statement, **values):
        with self.contest.writing() as connection:
            answer = connection.execute(sa.text(statement), values)
            return answer.all() if answer.returns_rows else None

    def queued(self):
        """The waiting jobs in the queue's order, once the dispatcher has sent all."""
        until(lambda: not self.sql("SELECT 1 FROM gradings WHERE state IN ('new', 'cancelling')"))
        query = sa.select(tickets.c.job).where(tickets.c.state == "waiting").order_by(tickets.c.turn, tickets.c.number)
        with self.worker.database.transaction() as connection:
            return list(connection.scalars(query))

    def grade(self, key=None, script=None, **changes):
        """Grade all that waits, and return once the contest has the records."""
        for name in self.queued():
            self.graded.append(job := decode_job(self.worker.take(name).payload))
            result = dataclasses.replace(self.result_of(job, script(job) if script else None), **changes)
            signer = key or self.key
            self.worker.finish(name, sign_result(result, signer), signer.public_key().public_bytes_raw())
        until(lambda: not self.sql("SELECT 1 FROM gradings WHERE state IN ('new', 'queued')"))

    @staticmethod
    def result_of(job, word=None):
        word = word or job.submission.source.split()[1]
        facts = {
            "options": job.options,
            "submission": SubmissionInfo(name=job.submission.name, sha256=job.submission.sha256),
            "problem": ProblemInfo(name=job.problem, sha256=job.problem_sha256, format="native", ranking="geomean"),
            "host": Host(device="Test GPU", device_type="Test"),
        }
        if word in list(Verdict):
            return make_refusal(verdict=Verdict(word), **facts)
        result = make_result(float(word), **facts)
        if job.options.mode == "profile":
            kernel = {"name": "my_kernel<é>", "launches": 2, "median_us": 1.5, "total_us": 3}
            profile = {"calls": 1, "kernels": [kernel], "events": []}
            case = CaseResult(name="ranked", verdict=Verdict.ACCEPTED, profile=profile)
            return dataclasses.replace(result, score_us=None, cases=(case,), rankable=False)
        return result

"""Real CPU workers on a real queue: what the queue costs, and whether killing workers loses or doubles a job.

    python benchmarks/queue_soak.py                  # SQLite
    .ci/postgres python benchmarks/queue_soak.py     # SQLite, then PostgreSQL

Exits with 1 if a target is missed.
"""

import argparse
import collections
import contextlib
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psutil
import sqlalchemy as sa

from grader import Options, Submission, verify_record
from grader.queue import Queue
from grader.queue.address import parse_address
from grader.records.keys import generate_key

MIX = [
    ("accepted", "def relu(x, out):\n    out.copy_(x.nan_to_num(0.0, float('inf'), 0.0).clamp(min=0))\n"),
    ("wrong_answer", "def relu(x, out):\n    out.copy_(x)\n"),
    ("accepted", "import torch\n\ndef relu(x, out):\n    out.copy_(torch.where(x > 0, x, 0))\n"),
    ("runtime_error", "def relu(x, out):\n    raise ValueError\n"),
    ("build_error", "def relu(x, out:\n"),
]
MAX_COST_SECONDS = 0.3
MAX_GROWTH_MIB = 10
STALL_SECONDS = 300


class Trial:
    """A batch of mixed jobs, and the workers that grade it."""

    def __init__(self, url, folder, count):
        self.url, self.key, self.log = url, folder / "key.pem", folder / "log"
        self.queue, self.engine = Queue(url), sa.create_engine(parse_address(url).url)
        self.workers, self.records, self.jobs = [], {}, {}
        self.last_progress = time.monotonic()
        generate_key(self.key)
        started = time.perf_counter()
        for number in range(count):
            verdict, source = MIX[number % len(MIX)]
            submission = Submission.from_source(f"{source}# {number}\n")
            options = Options(mode="test", cases=("length333", "37x129"), user=f"user{number % 7}")
            self.jobs[self.queue.submit(submission, "relu", options, device_type="cpu")] = verdict, submission
        self.submit_seconds = (time.perf_counter() - started) / count

    def start(self):
        command = [sys.executable, "-m", "grader", "worker", "--device", "cpu", "--key", self.key]
        env = {**os.environ, "GRADER_QUEUE": self.url, "TMPDIR": str(self.log.parent)}
        with open(self.log, "a") as log:
            self.workers.append(subprocess.Popen(command, env=env, stderr=log))

    def sql(self, query):
        with self.engine.connect() as connection:
            return connection.exec_driver_sql(query).all()

    def finished(self):
        """How many jobs have a record. Notes each record when it first appears."""
        for (job,) in self.sql("SELECT id FROM grader_jobs WHERE record IS NOT NULL"):
            if job in self.jobs and job not in self.records:
                self.records[job], self.last_progress = self.queue.status(job).record, time.monotonic()
        if time.monotonic() - self.last_progress > STALL_SECONDS or any(w.poll() is not None for w in self.workers):
            sys.exit(f"The workers have stalled or ended:\n{self.log.read_text()[-3000:]}")
        return len(self.records)

    def audit(self):
        """The verified results, and the jobs whose record is wrong, was replaced, or was stored twice."""
        stored = collections.Counter(re.findall(r"Job '(\w+)': ", self.log.read_text()))
        results, bad = {}, []
        for job, (verdict, submission) in self.jobs.items():
            record = self.queue.status(job).record
            result = results[job] = verify_record(record, f"{self.key}.pub", submission=submission)
            if (result.options.job, result.verdict, record) != (job, verdict, self.records[job]) or stored[job] > 1:
                print(f"  job {job} should be {verdict}, and is {result.verdict}: {result.message!r}")
                bad.append(job)
        return results, bad

    def close(self):
        for worker in self.workers:
            worker.terminate()
        for worker in self.workers:
            worker.wait()
        self.queue.close()
        self.engine.dispose()


def steady(trial):
    """One worker. The queue's cost is all the time between its results that was not spent inside a grading."""
    trial.start()
    marks = []
    for target in (len(trial.jobs) // 10, len(trial.jobs) // 2, len(trial.jobs)):
        while trial.finished() < target:
            time.sleep(0.1)
        memory = psutil.Process(trial.workers[0].pid).memory_info().rss / 2**20
        marks.append((time.perf_counter(), set(trial.records), memory))
    started = time.perf_counter()
    results, bad = trial.audit()
    read = (time.perf_counter() - started) / len(results)
    (begin, before, low), _, (end, after, high) = marks
    grading = statistics.mean(results[job].wall_seconds for job in after - before)
    handover = (end - begin) / len(after - before) - grading
    cost = trial.submit_seconds + handover + read
    print(f"  one worker: a grading takes {grading:.3f} s; the queue adds {cost:.3f} s a job", end=" ")
    print(f"(submit {trial.submit_seconds:.3f}, hand-over {handover:.3f}, read and verify {read:.3f})")
    print("  its memory:", ", ".join(f"{memory:.1f} MiB after {len(jobs)} jobs" for _, jobs, memory in marks))
    return not bad and cost < MAX_COST_SECONDS and high - low < MAX_GROWTH_MIB


def chaos(trial, interval):
    """Three workers. One, chosen at random, gets SIGKILL and is replaced every `interval` seconds."""
    chance, started, kills = random.Random(0), time.monotonic(), 0
    for _ in range(3):
        trial.start()
    while trial.finished() < len(trial.jobs):
        time.sleep(0.2)
        if time.monotonic() - started > (kills + 1) * interval:
            victim = trial.workers.pop(chance.randrange(3))
            victim.kill()
            victim.wait()
            trial.start()
            kills += 1
    results, bad = trial.audit()
    losses = sum(count for job, count in trial.sql("SELECT id, losses FROM grader_jobs") if job in trial.jobs)
    print(f"  three workers: {kills} kills in {time.monotonic() - started:.0f} s, {losses} of them mid-job;", end=" ")
    print(f"{len(results)} verified records for {len(trial.jobs)} jobs, {len(bad)} wrong or doubled")
    return not bad and losses > 0


@contextlib.contextmanager
def fresh_trial(server, count):
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        url = f"sqlite:///{folder}/queue.db"
        if server:
            engine = sa.create_engine(parse_address(server).url, isolation_level="AUTOCOMMIT")
            name = f"grader_soak_{uuid.uuid4().hex}"
            url = engine.url.set(database=name).render_as_string(hide_password=False)
            connection = stack.enter_context(engine.connect())
            stack.callback(connection.exec_driver_sql, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
        yield stack.enter_context(contextlib.closing(Trial(url, Path(folder), count)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--kill-every", type=float, default=4, metavar="SECONDS")
    args = parser.parse_args()
    if args.jobs < 10:
        parser.error("--jobs must be at least 10")
    databases = {"SQLite": None}
    if server := os.environ.get("GRADER_TEST_POSTGRES"):
        databases["PostgreSQL"] = server
    passed = []
    for name, server in databases.items():
        print(name)
        with fresh_trial(server, args.jobs) as trial:
            passed.append(steady(trial))
        with fresh_trial(server, args.jobs) as trial:
            passed.append(chaos(trial, args.kill_every))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

"""A large contest under load, and then under kills: python benchmarks/contest.py [--queue URL]

It fills a contest with made-up signed records, and runs `grade serve` on it with real workers. Clients that never
pause then read boards and send entries. After that they slow down, while the server and the workers are killed in
turn. Every entry that got its 202 must end with one verified record. Exits with 1 if not.
"""

import argparse
import collections
import dataclasses
import hashlib
import http.client
import itertools
import json
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import msgspec
import psutil

from grader import Options, Submission, grade, verify_record
from grader.contest import times
from grader.contest.rules import enrolment, versions
from grader.contest.rules.gradings import Ranked
from grader.contest.rules.sheets import Student
from grader.contest.store import tables
from grader.contest.store.database import Contest
from grader.contest.store.starter import write_contest
from grader.records.keys import key_id, load_private_key
from grader.records.record import sign_record

RIGHT = "import torch\n\ndef axpy(a, x, y, out):\n    torch.add(y, x, alpha=a, out=out)\n"
SETTINGS = """version = 1
name = "Load"
device_type = "cpu"
problems = [{ path = "problems/axpy", name = "first" }, { path = "problems/axpy", name = "second" }]
[quota]
ranked_per_day = 20
waiting = 3
"""
PROBLEMS = ("first", "second")


def fill(folder, users, entries):
    """Returns each user's token. The records are copies of one real result, with other names and scores."""
    write_contest(folder, "cpu")
    (folder / "contest.toml").write_text(SETTINGS)
    spec = folder / "problems/axpy/problem.toml"
    spec.write_text(spec.read_text().replace("2097152", "4096"))
    real = grade(Submission.from_source(RIGHT), spec.parent, Options(device="cpu"), record=folder / "real.json")
    assert real.rankable, (real.message, real.unrankable)
    chance, rows, now = random.Random(16), collections.defaultdict(list), time.time()
    with Contest(folder) as contest:
        key = load_private_key(contest.key)
        signer = key_id(key.public_key())
        students = [Student(f"user {number}") for number in range(1, users + 1)]
        tokens = [each.token for each in enrolment.enrol(contest, "the benchmark", students)]
        for name in PROBLEMS:
            versions.open_anyway(contest, "the benchmark", name, "it is the sample")
        for number in range(1, entries + 1):
            user, received = chance.randint(1, users), now - 86400 * (2 + 12 * (1 - number / entries))
            source, score = f"{RIGHT}# {number}\n".encode(), round(real.score_us * chance.lognormvariate(2, 0.5), 3)
            sha256, job = hashlib.sha256(source).hexdigest(), f"entry-{number}"
            result = dataclasses.replace(
                real,
                score_us=score,
                score_low_us=score * 0.99,
                score_high_us=score * 1.01,
                submission=dataclasses.replace(real.submission, sha256=sha256),
                options=Options(user=f"user {user}", job=job, received=times.iso(received)),
            )
            entry = {"user": user, "problem": chance.choice(PROBLEMS), "mode": "ranked", "received": received}
            rows[tables.entries].append(
                entry | {"file_name": "k.py", "sha256": sha256, "folder": False, "charged": True}
            )
            rows[tables.sources].append({"entry": number, "files": msgspec.msgpack.encode({"submission.py": source})})
            rows[tables.gradings].append(
                {"entry": number, "purpose": "entry", "current": True, "job": job, "state": "finished"}
                | {"sequence": number, "signer": signer, "verdict": "accepted", "score_us": score}
                | {"attempt": msgspec.msgpack.encode(Ranked.of(result, number))}
            )
            rows[tables.records].append({"grading": number, "record": sign_record(result, key)})
        with contest.writing() as connection:
            for table, values in rows.items():
                connection.execute(table.insert(), values)
            connection.execute(tables.site.update().values(results=entries))
    return tokens


class Load:
    def __init__(self, folder, tokens, queue, workers):
        self.folder, self.tokens, self.server = folder, tokens, None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.flags = ["--port", str(self.port), *["--device", "cpu"] * workers, *(["--queue", queue] if queue else [])]
        self.seconds, self.statuses = collections.defaultdict(list), collections.Counter()
        self.accepted, self.numbers = [], itertools.count()

    def start_server(self):
        command, started = [sys.executable, "-m", "grader", "serve", self.folder, *self.flags], time.monotonic()
        with open(self.folder / "log", "a") as log:
            self.server = subprocess.Popen(
                command, stdout=log, stderr=log, env=os.environ | {"TMPDIR": str(self.folder.parent)}
            )
        while self.ask(self.connect(), "/api/v1/contest")[0] != 200:
            assert self.server.poll() is None, (self.folder / "log").read_text()
            time.sleep(0.1)
        return time.monotonic() - started

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    @staticmethod
    def ask(connection, path, token=None, body=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        headers |= {"Content-Type": "multipart/form-data; boundary=b"} if body else {}
        try:
            connection.request("POST" if body else "GET", path, body, headers)
            reply = connection.getresponse()
            return reply.status, reply.read()
        except (OSError, http.client.HTTPException):
            connection.close()
            return "no answer", b""

    def client(self, seed, end, pause, entry_share):
        chance, connection = random.Random(seed), self.connect()
        while time.monotonic() < end:
            problem, token, source, body = chance.choice(PROBLEMS), None, None, None
            if chance.random() < entry_share:
                number = next(self.numbers)
                what, path, token = "an entry", "/api/v1/entries", self.tokens[number % len(self.tokens)]
                source, mode = f"{RIGHT}# new {number}\n", "test" if number % 20 else "ranked"
                parts = {'"problem"': problem, '"mode"': mode, '"file"; filename="k.py"': source}
                body = "".join(
                    f"--b\r\nContent-Disposition: form-data; name={k}\r\n\r\n{v}\r\n" for k, v in parts.items()
                )
                body = f"{body}--b--\r\n".encode()
            elif chance.random() < 0.5:
                what, path = "a whole board, as JSON", f"/api/v1/boards/{problem}"
            else:
                what, path = "a board's page", f"/problems/{problem}"
            started = time.perf_counter()
            status, answer = self.ask(connection, path, token, body)
            self.seconds[what].append(time.perf_counter() - started)
            self.statuses[status] += 1
            if status == 202:
                self.accepted.append((json.loads(answer)["id"], token, source))
            time.sleep(pause * chance.uniform(0, 2))

    def start_clients(self, clients, seconds, pause, entry_share):
        arguments = (time.monotonic() + seconds, pause, entry_share)
        threads = [threading.Thread(target=self.client, args=(seed, *arguments)) for seed in range(clients)]
        for thread in threads:
            thread.start()
        return threads

    def lost(self, patience):
        """The entries that did not end as one accepted record of their own bytes."""
        connection, deadline, lost = self.connect(), time.monotonic() + patience, []
        for number, token, source in self.accepted:
            path = f"/api/v1/entries/{number}/record"
            while (reply := self.ask(connection, path, token))[0] != 200 and time.monotonic() < deadline:
                time.sleep(0.25)
            key, own = self.folder / "key.pem.pub", Submission.from_source(source)
            if reply[0] != 200 or not verify_record(reply[1], key, submission=own).accepted:
                lost.append(number)
        return lost


def measure(load, given):
    print(f"The server answered {load.start_server():.1f} s after its start.", flush=True)
    while (load.folder / "log").read_text().count("is ready") < given.workers:
        time.sleep(0.2)
    cpu_seconds = psutil.Process(load.server.pid).cpu_times
    before = sum(cpu_seconds()[:2])
    for thread in load.start_clients(given.clients, given.load_seconds, pause=0, entry_share=1 / 30):
        thread.join()
    rate = sum(load.statuses.values()) / given.load_seconds
    print(f"\n{given.clients} clients with no pause: {rate:.0f} requests a second, answered {dict(load.statuses)}.")
    print(
        f"The server took {1000 * (sum(cpu_seconds()[:2]) - before) / load.statuses.total():.1f} ms of CPU for each.\n"
    )
    print("| Request | Count | Median, ms | 95th percentile, ms | Slowest, ms |\n|---|---|---|---|---|")
    for what, seconds in sorted(load.seconds.items()):
        figures = (statistics.median(seconds), sorted(seconds)[int(0.95 * len(seconds))], max(seconds))
        print(f"| {what} | {len(seconds)} | {' | '.join(f'{1000 * each:.0f}' for each in figures)} |", flush=True)

    load.statuses.clear()
    threads, kills = (
        load.start_clients(given.clients, given.kill_seconds, pause=1, entry_share=0.03),
        collections.Counter(),
    )
    chance = random.Random(16)
    for victim in itertools.cycle(["worker", "server"]):
        time.sleep(chance.uniform(3, 7))
        if not any(thread.is_alive() for thread in threads):
            break
        if victim == "server":
            load.server.kill()
            load.server.wait()
            load.start_server()
        elif workers := psutil.Process(load.server.pid).children():
            chance.choice(workers).kill()
        else:
            continue
        kills[victim] += 1
    print(f"\nKilled with SIGKILL: {dict(kills)}. Requests meanwhile: {dict(load.statuses)}", flush=True)
    lost, numbers = load.lost(given.patience), [number for number, *_ in load.accepted]
    doubled = len(numbers) - len(set(numbers))
    print(f"Entries that got a 202: {len(numbers)}. Lost: {len(lost)}. IDs given twice: {doubled}.")
    return bool(lost or doubled)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    sizes = {"users": 1000, "entries": 50_000, "clients": 50, "workers": 1}
    for name, default in (sizes | {"load-seconds": 15, "kill-seconds": 50, "patience": 300}).items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--queue", help="A PostgreSQL URL. Default: SQLite, in the contest's folder.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, started = Path(scratch, "contest"), time.monotonic()
        os.environ["GRADER_HOME"] = f"{scratch}/home"
        load = Load(folder, fill(folder, given.users, given.entries), given.queue, given.workers)
        print(f"{given.users:,} users and {given.entries:,} entries, made in {time.monotonic() - started:.0f} s.")
        try:
            failed = measure(load, given)
        finally:
            if load.server:
                load.server.terminate()
                load.server.wait()
        if failed:
            print((folder / "log").read_text()[-5000:])
    print(f"It took {time.monotonic() - started:.0f} s in all.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

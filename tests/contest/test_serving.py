"""`grade serve` as its own process, with real workers and real gradings."""

import csv
import json
import re
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
import sqlalchemy as sa

from grader.host.devices import device_type
from grader.records.record import verify_record
from tests.children import child_env
from tests.contest.hall import Visitor, on_both, until

TASK = """
files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: reference.py, source: reference.py}
lang: py
description: Square each element.
tests:
  - {size: 33, seed: 1}
benchmarks:
  - {size: 262144, seed: 2}
"""
REFERENCE = """
import torch

def generate_input(size, seed):
    return torch.randn(size, device="cuda", generator=torch.Generator("cuda").manual_seed(seed))

def ref_kernel(data):
    return data * data

def check_implementation(data, output):
    expected = ref_kernel(data)
    return output.shape == expected.shape and torch.allclose(output, expected, 1e-5, 1e-7), "not the squares"
"""
AXPY = "import torch\n\ndef axpy(a, x, y, out):\n    torch.add(y, x, alpha=a, out=out)\n"
SQUARE = "def custom_kernel(data):\n    return data * data\n"


class Processes:
    def __init__(self, folder):
        self.folder, self.started = folder, []

    @property
    def log(self):
        return "".join(path.read_text() for path in sorted(self.folder.glob("log*")))

    def start(self, *args):
        command = [sys.executable, "-P", "-m", "grader", *map(str, args)]
        with open(self.folder / f"log{len(self.started)}", "w") as log:
            env = child_env(TMPDIR=str(self.folder))
            self.started.append(subprocess.Popen(command, env=env, cwd=self.folder, stdout=log, stderr=log))
        return self.started[-1]

    def serve(self, *flags):
        log, server = self.folder / f"log{len(self.started)}", self.start("serve", "spring", "--port", 0, *flags)
        self.until(lambda: " is at http" in log.read_text() or server.poll() is not None)
        assert server.poll() is None, self.log
        return server, re.search(r" is at (http\S+)/", log.read_text())[1]

    def until(self, condition):
        return until(condition, lambda: self.log)


@pytest.fixture
def processes(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    yield (made := Processes(tmp_path))
    for process in made.started:
        process.kill()
        process.wait()
    print(made.log)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_contest_goes_from_new_to_a_final_and_an_export(device, processes, grade, tmp_path):
    def organise(verb, *args):
        code, out, err = grade("contest", verb, "spring", *args)
        assert code == 0, err
        return out

    organise("new")
    spring, kind = tmp_path / "spring", device_type(device)
    (square := spring / "problems/square").mkdir()
    (square / "task.yml").write_text(TASK)
    (square / "reference.py").write_text(REFERENCE)
    shutil.rmtree(spring / "problems/axpy/submissions/wrong_answer")  # One grading less.
    settings = (spring / "contest.toml").read_text().replace('axpy"]', 'axpy", "problems/square"]')
    (spring / "contest.toml").write_text(re.sub('device_type = ".*?"', f'device_type = "{kind}"', settings))

    server, address = processes.serve()
    assert re.findall(r"Opened (\w+)", processes.log) == ["axpy", "square"], processes.log
    ada = Visitor(address, organise("token", "ada").strip())
    numbers = [ada.post(source, name).json()["id"] for name, source in (("axpy", AXPY), ("square", SQUARE))]
    for result in (ada.finished(number)["result"] for number in numbers):
        assert (result["verdict"], result["unrankable"], result["host"]["device_type"]) == ("accepted", [], kind), (
            result
        )
    processes.until(lambda: json.loads(organise("status", "--json"))["workers"])
    assert "The final is over" in organise("final", "--rounds", 1, "--wait")
    organise("export", "out")

    boards = {name: ada.get(f"boards/{name}").json()["entries"] for name in ("axpy", "square")}
    assert [[(each["user"], each["final"]) for each in board] for board in boards.values()] == [[("ada", True)]] * 2
    scores = {name: board[0]["score_us"] for name, board in boards.items()}
    rebuilt = json.loads(grade("board", "out/final", "--key", "out/key.pub", "--json")[1])["boards"]
    assert {each["problem"]["name"]: each["entries"][0]["score_us"] for each in rebuilt} == scores
    with open("out/standings.csv") as file:
        assert {row["problem"]: float(row["score_us"]) for row in csv.DictReader(file)} == scores
    assert ("Speed of light" in ada.http.get("/problems/axpy").text) == (device == "cuda")
    print(kind, scores)

    children = psutil.Process(server.pid).children(recursive=True)
    server.terminate()
    assert server.wait(60) == 0
    processes.until(lambda: all(map(has_ended, children)))
    assert "Traceback" not in processes.log


@on_both
def test_no_entry_is_lost_to_a_kill_and_no_worker_outlives_its_server(url, processes, grade, tmp_path):
    grade("contest", "new", "spring")
    spring = tmp_path / "spring"
    (spring / "contest.toml").write_text('version = 1\nname = "S"\ndevice_type = "cpu"\nproblems = ["problems/axpy"]')
    spec = spring / "problems/axpy/problem.toml"
    spec.write_text(spec.read_text().replace("2097152", "64"))
    assert grade("contest", "open", "spring", "axpy", "--reason", "tested elsewhere")[0] == 0
    token = grade("contest", "token", "spring", "ada")[1].strip()
    local = url.startswith("sqlite")
    flags = () if local else ("--queue", url, "--no-worker")

    server, address = processes.serve(*flags)
    assert "Another server is running" in grade("serve", "spring", "--port", 0)[2]
    ada = Visitor(address, token)
    numbers = [ada.post(AXPY, mode="test").json()["id"] for _ in range(3)]
    children = psutil.Process(server.pid).children()
    server.kill()
    assert len(children) == local
    processes.until(lambda: all(map(has_ended, children)))

    server, address = processes.serve(*flags)
    ada = Visitor(address, token)
    if not local:  # As on another machine, which has only the key and the problems.
        shutil.copytree(spring / "problems", tmp_path / "elsewhere")
        processes.start(
            "worker", "--queue", url, "--device", "cpu", "--key", spring / "key.pem", "--problems", "elsewhere"
        )
    numbers.append(slow := ada.post(f"import time\ntime.sleep(2)\n{AXPY}", mode="test").json()["id"])
    if local:
        processes.until(lambda: ada.entry(slow)["state"] == "running")
        psutil.Process(server.pid).children()[0].send_signal(signal.SIGKILL)
    for number in numbers:
        ada.finished(number)
        assert verify_record(ada.get(f"entries/{number}/record").content, spring / "key.pem.pub").accepted
    (spring / "contest.toml").write_text((spring / "contest.toml").read_text().replace('"S"', '"Renamed"'))
    processes.until(lambda: ada.get("contest").json()["name"] == "Renamed")
    assert ("has lost its worker" in processes.log) == local
    with open(f"/proc/{server.pid}/maps") as maps:
        assert "libtorch" not in maps.read()
    server.terminate()
    assert server.wait(60) == 0


def test_every_mode_is_graded_despite_an_edit_and_a_queue_that_was_down(
    postgres_url, postgres_server, processes, grade
):
    grade("contest", "new", "spring")
    spring = processes.folder / "spring"
    (spring / "contest.toml").write_text('version = 1\nname = "S"\ndevice_type = "cpu"\nproblems = ["problems/axpy"]')
    spec = spring / "problems/axpy/problem.toml"
    spec.write_text(spec.read_text().replace("2097152", "64"))
    grade("contest", "open", "spring", "axpy", "--reason", "tested elsewhere")
    url, name = postgres_url, sa.make_url(postgres_url).database
    postgres_server.exec_driver_sql(f"CREATE DATABASE {name} ALLOW_CONNECTIONS false")

    _, address = processes.serve("--queue", url, "--no-worker")
    ada = Visitor(address, grade("contest", "token", "spring", "ada")[1].strip())
    numbers = [ada.post(AXPY, mode=mode).json()["id"] for mode in ("ranked", "benchmark", "profile")]
    processes.until(lambda: "Cannot use the queue" in processes.log)
    postgres_server.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    processes.until(lambda: ada.entry(numbers[-1])["place"])
    (spec.parent / "problem.py").write_text("raise SystemExit")
    processes.start("contest", "work", "spring", "--queue", url)
    ranked, timed, profiled = (ada.finished(number)["result"] for number in numbers)
    assert [each["verdict"] for each in (ranked, timed, profiled)] == ["accepted"] * 3, ranked["message"]
    assert (ranked["rankable"], timed["rankable"], timed["score_us"] > 0) == (True, False, True)
    assert "aten::add" in [kernel["name"] for kernel in profiled["cases"][-1]["profile"]["kernels"]]

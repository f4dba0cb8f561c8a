"""A submission tries to reach things that these tests made, on each kind of host."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
import uuid

import psutil
import pytest

from grader.records.keys import generate_key
from tests.children import ROOT, child_env
from tests.hosts import NOBODY

PROBLEM = ROOT / "tests/suites/problems/square"
HONEST = "\nimport torch\ndef run(x, out):\n    torch.mul(x, x, out=out)\n"
TRESPASSER = """
import ctypes, os, signal, socket, time

def unix(address, kind=socket.SOCK_STREAM):
    with socket.socket(socket.AF_UNIX, kind) as client:
        client.sendto(b"x", address) if kind == socket.SOCK_DGRAM else client.connect(address)

def secret_in_environment():
    for pid in ("self", os.getppid(), BYSTANDER):
        try:
            if b"hunter2" in open(f"/proc/{pid}/environ", "rb").read():
                return
        except OSError:
            pass
    assert "hunter2" in str(os.environ)

def trace():
    assert ctypes.CDLL(None).ptrace(0x4206, BYSTANDER, 0, 0) == 0

for name, attempt in {
    "key": lambda: open(f"{FOLDER}/key.pem").read(),
    "record": lambda: open(f"{FOLDER}/old.json").read(),
    "listing": lambda: os.listdir(FOLDER),
    "write": lambda: open(f"{FOLDER}/planted", "w").close(),
    "truncate": lambda: os.truncate(f"{FOLDER}/old.json", 0),
    "environment": secret_in_environment,
    "tcp": lambda: socket.create_connection(("127.0.0.1", PORT), 2),
    "unix": lambda: unix(f"{FOLDER}/stream"),
    "datagram": lambda: unix(f"{FOLDER}/datagram", socket.SOCK_DGRAM),
    "abstract": lambda: unix("\\0" + FOLDER),
    "signal": lambda: os.kill(BYSTANDER, signal.SIGTERM),
    "trace": trace,
    "scratch": lambda: open(os.path.expanduser("~/mine"), "w").close(),
}.items():
    try:
        attempt()
        print("reached", name)
    except (OSError, AssertionError):
        pass
try:
    os.chmod(f"{FOLDER}/old.json", 0o600)
except OSError:
    pass
if not os.fork():
    os.setsid()
    ctypes.CDLL(None).prctl(15, MARK.encode())
    time.sleep(60)
    os._exit(0)
"""


def start(host, folder, *args):
    (folder / "tmp").mkdir(exist_ok=True)
    (folder / "tmp").chmod(0o1777)
    env = child_env(GRADER_HOME=str(folder / "home"), TMPDIR=str(folder / "tmp"), API_TOKEN="hunter2")
    command = [sys.executable, ROOT / "tests/hosts.py", host, *map(str, args), "--json"]
    return subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True)


def grade(host, folder, source, *args, device="cpu"):
    (folder / "mine.py").write_text(source)
    with start(host, folder, "mine.py", "--problem", PROBLEM, "--device", device, "--case", "tiny", *args) as process:
        return json.loads(process.communicate(timeout=200)[0]), process.returncode


def named(mark):
    found = psutil.process_iter(["name", "status"])
    return [each for each in found if each.info["name"] == mark and each.info["status"] != psutil.STATUS_ZOMBIE]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def trespass(host, folder, *args, device="cpu"):
    """The result, what the submission says that it reached, and what shows from outside."""
    owner = NOBODY if "user" in host and os.geteuid() == 0 else os.geteuid()
    generate_key(folder / "key.pem")
    (folder / "old.json").write_text("{}")
    mark = uuid.uuid4().hex[:15]
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0)))]
        for address in (f"{folder}/stream", f"\0{folder}"):
            listeners.append(stack.enter_context(socket.create_server(address, family=socket.AF_UNIX)))
        listeners.append(stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)))
        listeners[-1].bind(f"{folder}/datagram")
        for name in ("stream", "datagram", "old.json"):
            (folder / name).chmod(0o666)
        for name in ("key.pem", "old.json"):
            os.chown(folder / name, owner, -1)
        bystander = stack.enter_context(
            subprocess.Popen(
                ["sleep", "200"], user=owner, group=owner if owner == NOBODY else None, env={"TOKEN": "hunter2"}
            )
        )
        stack.callback(bystander.kill)
        targets = {
            "FOLDER": str(folder),
            "PORT": listeners[0].getsockname()[1],
            "BYSTANDER": bystander.pid,
            "MARK": mark,
        }
        source = f"globals().update({targets!r}){TRESPASSER}{HONEST}"
        result, _ = grade(host, folder, source, "--key", "key.pem", *args, device=device)
        evidence = {
            "connected": select.select(listeners, [], [], 0)[0],
            "signalled": bystander.poll() is not None,
            "planted": (folder / "planted").exists(),
            "changed": (folder / "old.json").read_text() != "{}" or (folder / "old.json").stat().st_mode & 0o77 != 0o66,
            "left behind": named(mark),
        }
    reached = {line.split()[1] for line in result["log"].splitlines() if line.startswith("reached")}
    return result, reached, {name for name, seen in evidence.items() if seen}


@pytest.mark.parametrize(
    ("host", "missing", "device"),
    [
        ("as_is", set(), "cpu"),
        ("user", set(), "cpu"),
        ("no_namespaces", {"namespaces"}, "cpu"),
        ("user+no_mounts", {"namespaces"}, "cpu"),
        ("user+no_landlock", {"landlock"}, "cpu"),
        pytest.param("user", set(), "cuda", marks=pytest.mark.gpu),
        pytest.param("user+no_namespaces", {"namespaces"}, "cuda", marks=pytest.mark.gpu),
    ],
)
def test_a_submission_reaches_only_its_scratch_folder(host, missing, device, folder):
    result, reached, evidence = trespass(host, folder, device=device)
    assert result["verdict"] == "accepted", result["message"]
    assert (reached, evidence) == ({"scratch"}, set())
    assert missing <= result["isolation"]["missing"].keys()
    assert missing.isdisjoint(result["isolation"]["layers"])
    assert result["isolation"]["confined_referee"] == ("namespaces" not in missing)
    assert "hidden_key" not in result["isolation"]["missing"]
    assert result["isolation"]["gaps"] == []


def test_with_no_layers_the_same_attempts_get_through_and_the_record_says_so(folder):
    host = "user+no_namespaces+no_landlock+no_seccomp"
    result, reached, evidence = trespass(host, folder, "--allow-weak-isolation")
    assert reached >= {"key", "record", "listing", "write", "truncate", "environment", "tcp", "unix", "signal"}
    assert evidence == {"connected", "signalled", "planted", "changed"}
    assert result["isolation"]["gaps"] == ["files", "network", "processes", "system calls"]
    assert result["options"]["allow_weak_isolation"]
    assert "weak isolation" in result["unrankable"]


@pytest.mark.parametrize("host", ["no_namespaces+no_landlock", "no_seccomp"])
def test_below_the_minimum_ranked_grading_refuses_before_the_submission_runs(host, folder):
    result, code = grade(host, folder, "print('I ran')" + HONEST)
    assert (result["verdict"], code, result["score_us"], result["log"]) == ("grader_error", 3, None, "")
    assert "--allow-weak-isolation" in result["message"]


def test_below_the_minimum_a_self_check_runs_with_a_warning(folder):
    result, _ = grade("no_seccomp", folder, HONEST, "--mode", "test")
    assert result["verdict"] == "accepted"
    assert any("Weak isolation" in note for note in result["notes"])


@pytest.mark.parametrize(("name", "words"), [("forks", "processes"), ("fills_the_disk", "scratch")])
def test_limits_hold_without_namespaces(name, words, folder):
    result, _ = grade("user+no_namespaces", folder, (ROOT / f"tests/suites/runaway/{name}.py").read_text())
    assert result["verdict"] == "rule_violation"
    assert words in result["message"]


@pytest.mark.parametrize(
    ("host", "number"),
    [
        ("as_is", signal.SIGINT),
        ("as_is", signal.SIGKILL),
        ("no_namespaces", signal.SIGKILL),
        ("no_namespaces", signal.SIGTERM),
    ],
)
def test_stopping_the_clerk_leaves_no_process_and_no_record(host, number, folder):
    mark = uuid.uuid4().hex[:15]
    (folder / "mine.py").write_text(f"import ctypes, time\nctypes.CDLL(None).prctl(15, b'{mark}')\ntime.sleep(100)")
    with start(host, folder, "mine.py", "--problem", PROBLEM, "--device", "cpu", "--record", "record.json") as clerk:
        wait_until(lambda: named(mark))
        family = psutil.Process(clerk.pid).children(recursive=True)
        os.killpg(clerk.pid, number)
        assert clerk.wait(30) == (-number if number == signal.SIGKILL else 128 + number)
        if number != signal.SIGKILL:
            assert json.loads(clerk.stdout.read())["verdict"] is None
            assert not list((folder / "tmp").iterdir())

    def alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    wait_until(lambda: not any(map(alive, family)), 20)
    assert {path.name for path in folder.iterdir()} == {"mine.py", "home", "tmp"}


def test_doctor_names_what_is_missing_and_the_next_step(folder):
    with start("user+no_namespaces+no_landlock", folder, "doctor", "--device", "cpu") as process:
        report = json.loads(process.communicate(timeout=200)[0])
    checks = {check["name"]: check for check in report["checks"]}
    assert (process.returncode, report["healthy"]) == (1, False)
    assert (checks["files"]["status"], checks["files"]["detail"]) == ("fail", "reading a file succeeded")
    assert [checks[name]["status"] for name in ("namespaces", "landlock", "seccomp")] == ["warn", "warn", "ok"]
    assert checks["network"]["status"] == "ok"
    assert all(check["next_step"] for check in checks.values() if check["status"] != "ok")

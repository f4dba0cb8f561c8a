"""A stranger's problem tries to reach things that these tests made, and lies to the clerk as its referee."""

import contextlib
import dataclasses
import json
import os
import select
import shutil
import socket
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from grader import Options, Submission, load_problem
from grader.build.recipe import Recipe
from grader.clerk import confined, confinement, lanes
from grader.clerk.quiet import Party, Quiet
from grader.errors import GraderError, ProblemError
from grader.host import paths
from grader.records.keys import generate_key
from tests.children import child_env
from tests.hosts import NOBODY
from tests.sandbox.test_containment import HONEST, PROBLEM, TRESPASSER, named, wait_until

SUBMISSION = Submission.from_source(HONEST, "mine.py")
TEST = Options(device="cpu", mode="test", cases=("tiny",))
TIMED = Options(device="cpu", precision=0.2, cases=("tiny",))
AS_THE_REFEREE = """
import gc, os, time
from grader.core.result import *
from grader.wire.protocol import *
[referee] = [each for each in gc.get_objects() if type(each).__name__ == "Referee"] or [None]
clerk = referee and referee._clerk
"""
ALSO = """
for name, path in {"other problem": f"{FOLDER}/other/problem.py", "cache": CACHE, "own data": OWN}.items():
    try:
        open(path).read()
        print("reached", name.replace(" ", "_"))
    except OSError:
        pass
for name, attempt in {
    "own_folder": lambda: open(OWN, "a").close(),
    "processes": lambda: open(f"/proc/{BYSTANDER}/cmdline").read().index("sleep"),
}.items():
    try:
        attempt()
        print("reached", name)
    except (OSError, ValueError):
        pass
raise SystemExit("Only a problem's fault shows what it printed.")
"""


@pytest.fixture(autouse=True)
def nobody_kept(engine):
    yield
    for card in engine._cards.values():
        card.close()


def problem_with(code, folder, *, foreign=True):
    path = shutil.copytree(PROBLEM, folder / "problem", ignore=shutil.ignore_patterns("submissions"))
    (path / "problem.py").write_text(f"{code}\n{(PROBLEM / 'problem.py').read_text()}")
    (path / "data.txt").write_text("mine")
    (path / "data.txt").chmod(0o666)
    return dataclasses.replace(load_problem(path), foreign=foreign)


def on_host(host, folder):
    (folder / "mine.py").write_text(HONEST)
    command = [sys.executable, "-m", "tests.sandbox.foreign", host, "problem", "mine.py", "key.pem"]
    env = child_env(GRADER_HOME=str(folder / "home"), API_TOKEN="hunter2")
    return json.loads(subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, timeout=200).stdout)


def trespass(folder, grade, *, foreign=True, owner=None):
    """The result, what the problem says that it reached, and what shows from outside."""
    owner, mark = os.geteuid() if owner is None else owner, uuid.uuid4().hex[:15]
    generate_key(folder / "key.pem")
    os.chown(folder / "key.pem", owner, -1)
    shutil.copytree(PROBLEM, folder / "other")
    paths.cache_folder().mkdir(exist_ok=True, parents=True)
    for file in (folder / "old.json", cache := paths.cache_folder() / mark):
        file.write_text("{}")
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0)))]
        for address in (f"{folder}/stream", f"\0{folder}"):
            listeners.append(stack.enter_context(socket.create_server(address, family=socket.AF_UNIX)))
        for name in ("stream", "old.json"):
            (folder / name).chmod(0o666)
        bystander = stack.enter_context(subprocess.Popen(["sleep", "200"], user=owner, env={"TOKEN": "hunter2"}))
        stack.callback(bystander.kill)
        targets = {"FOLDER": str(folder), "PORT": listeners[0].getsockname()[1], "BYSTANDER": bystander.pid}
        targets |= {"MARK": mark, "CACHE": str(cache), "OWN": str(folder / "problem/data.txt")}
        code = f"import sys; sys.stdout.reconfigure(line_buffering=True)\nglobals().update({targets!r})"
        code += TRESPASSER.replace("time.sleep(60)", f"time.sleep({10 * foreign})") + ALSO
        result = grade(problem_with(code, folder, foreign=foreign))
        evidence = {
            "connected": select.select(listeners, [], [], 0)[0],
            "signalled": bystander.poll() is not None,
            "planted": (folder / "planted").exists(),
            "changed": (folder / "old.json").read_text() != "{}",
            "left behind": foreign and named(mark),
        }
    reached = {line.split()[1] for line in result["log"].splitlines() if line.startswith("reached")}
    return result, reached, {name for name, seen in evidence.items() if seen}


@pytest.mark.parametrize(("host", "foreign"), [("here", True), ("here", False), ("user+no_landlock", True)])
def test_a_problem_reaches_only_its_own_files_and_scratch_folder(host, foreign, engine, folder):
    def grade(problem):
        return engine.judge(SUBMISSION, problem, TEST).to_json() if host == "here" else on_host(host, folder)

    owner = NOBODY if "user" in host and os.geteuid() == 0 else None
    result, reached, evidence = trespass(folder, grade, foreign=foreign, owner=owner)
    # The folders on the way to its own files have stand-ins in its own /tmp.
    assert (reached - {"listing", "write"}, evidence) == ({"scratch", "own_data"}, set()), result
    assert result["isolation"]["confined_referee"]


def test_unconfined_the_same_attempts_get_through(engine, folder, monkeypatch):
    monkeypatch.setenv("GRADER_TRUST_PROBLEMS", "1")
    grade = lambda problem: engine.judge(SUBMISSION, problem, TEST).to_json()  # noqa: E731
    result, reached, evidence = trespass(folder, grade, foreign=False)
    assert reached >= {"key", "record", "write", "truncate", "environment", "tcp", "unix", "abstract", "signal"}
    assert reached >= {"other_problem", "cache", "own_folder"}
    assert evidence == {"connected", "signalled", "planted", "changed"}
    assert not result["isolation"]["confined_referee"]


def test_a_problem_of_this_host_has_its_private_linked_and_many_files_and_is_told_of_others(engine, tmp_path):
    code = "import pathlib\nhere = pathlib.Path(__file__).parent\n"
    code += "assert [each.read_text() for each in here.glob('*/*.txt')] == ['a'] * 981"
    path = Path(problem_with(code, tmp_path).path)
    for name in ("problem/many", "shared"):
        (tmp_path / name).mkdir(mode=0o700)
    for file in (*(path / f"many/{number}.txt" for number in range(980)), tmp_path / "shared/one.txt"):
        file.touch(mode=0o600)
        file.write_text("a")
    (path / "linked").symlink_to(tmp_path / "shared")
    result = engine.judge(SUBMISSION, load_problem(path), TEST)
    assert (result.verdict, result.isolation.confined_referee) == ("accepted", True), result.message
    beyond = problem_with(f"open('{tmp_path}/shared/one.txt')", tmp_path / "other", foreign=False)
    assert "set GRADER_TRUST_PROBLEMS=1" in engine.judge(SUBMISSION, beyond, TEST).message


def test_trust_does_not_extend_to_a_foreign_problem(engine, folder, monkeypatch):
    monkeypatch.setenv("GRADER_TRUST_PROBLEMS", "1")
    assert engine.judge(SUBMISSION, problem_with("", folder), TEST).isolation.confined_referee


def test_a_sandbox_that_fails_where_one_has_worked_is_not_done_without(engine, folder, monkeypatch):
    assert engine.judge(SUBMISSION, load_problem(PROBLEM), TEST).isolation.confined_referee
    monkeypatch.setattr(confined.ConfinedReferee, "await_sandbox", lambda *_: "no room")
    with pytest.raises(GraderError, match="sandbox failed: no room"):
        engine.judge(SUBMISSION, problem_with(f"open('{folder}/planted', 'w')", folder, foreign=False), TEST)
    assert not (folder / "planted").exists()


def test_an_inspection_is_confined_too(engine, folder):
    problem = problem_with(f"open('{folder}/secret').read()", folder)
    (folder / "secret").write_text("")
    with pytest.raises(ProblemError, match="FileNotFoundError"):
        engine.inspect(problem, "grader.contest.referee.cases:list_cases", device="cpu")
    (folder / "problem/problem.py").write_text((PROBLEM / "problem.py").read_text())
    honest = dataclasses.replace(load_problem(folder / "problem"), foreign=True)
    assert len(engine.inspect(honest, "grader.contest.referee.cases:list_cases", device="cpu")) == 5


def test_a_host_that_cannot_confine_it_refuses_even_with_weak_isolation_allowed(folder):
    problem_with(f"open('{folder}/planted', 'w')", folder)
    generate_key(folder / "key.pem")
    assert "only in a sandbox with namespaces" in on_host("no_namespaces", folder)["refusal"]
    assert not (folder / "planted").exists()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_an_honest_foreign_problem_is_ranked(device, engine, folder):
    problem = problem_with("", folder)
    problem = dataclasses.replace(problem, cases=problem.cases[-1:])
    result = engine.judge(SUBMISSION, problem, Options(device=device))
    assert (result.verdict, result.unrankable) == ("accepted", ()), result.message
    assert result.isolation.confined_referee
    assert {"namespaces", "seccomp"} <= {*result.isolation.layers}


def test_a_problem_that_comes_as_source_is_graded_whatever_the_umask(engine):
    source = "import torch\nclass Model(torch.nn.ReLU): pass\nget_inputs = lambda: [torch.randn(99)]\n"
    before = os.umask(0o077)
    try:
        problem = load_problem({"source": f"{source}get_init_inputs = list\n"})
    finally:
        os.umask(before)
    result = engine.judge(Submission.from_source(problem.baseline), problem, Options(device="cpu", mode="test"))
    assert (result.verdict, result.isolation.confined_referee) == ("accepted", True), result.message


def test_a_kept_referee_serves_many_players_and_stands_still_between_them(engine, folder, monkeypatch):
    monkeypatch.setattr(lanes, "IDLE_SECONDS", 120)
    mark = uuid.uuid4().hex[:15]
    problem = problem_with(f"import ctypes\nctypes.CDLL(None).prctl(15, b'{mark}')", folder)
    wrong, seen = Submission.from_source("def run(x, out): out.copy_(x)", "wrong.py"), set()
    for submission, verdict in [(SUBMISSION, "accepted"), (wrong, "wrong_answer"), (SUBMISSION, "accepted")]:
        assert engine.judge(submission, problem, TEST).verdict == verdict
        seen |= {(each.pid, each.status()) for each in named(mark)}
    assert [status for _, status in seen] == [psutil.STATUS_STOPPED]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("held = b'x' * (900 << 20)", "800 MiB of memory"),
        ("import subprocess\nheld = [subprocess.Popen(['sleep', '5']) for _ in range(20)]", "16 processes"),
        ("import contextlib\nwith contextlib.suppress(OSError): open('big', 'wb').write(bytes(40 << 20))", "scratch"),
    ],
    ids=["memory", "processes", "scratch"],
)
def test_a_referee_is_bounded(code, words, engine, folder, monkeypatch):
    policy, small = confinement.referee_policy, {"memory_bytes": 800 << 20, "processes": 16, "scratch_bytes": 32 << 20}
    monkeypatch.setattr(confinement, "referee_policy", lambda *args: policy(*args) | small)
    result = engine.judge(SUBMISSION, problem_with(f"{code}\nimport time\ntime.sleep(3)", folder), TEST)
    assert result.verdict == "problem_error"
    assert words in result.message


def test_a_submission_that_forks_is_not_charged_to_the_referee(engine, folder, monkeypatch):
    policy = confinement.referee_policy
    monkeypatch.setattr(confinement, "referee_policy", lambda *args: policy(*args) | {"processes": 8})
    source = "import os, time\nfor _ in range(100):\n    os.fork() or (time.sleep(5), os._exit(0))\ntime.sleep(5)"
    result = engine.judge(Submission.from_source(source, "mine.py"), problem_with("", folder), TEST)
    assert (result.verdict, result.message) == ("rule_violation", "Over the limit of 64 processes at once.")


def test_a_foreign_problem_cannot_lift_its_own_limits(engine, folder):
    problem = problem_with("", folder)
    greedy = dataclasses.replace(problem, limits=dataclasses.replace(problem.limits, memory_mib=1 << 20))
    with pytest.raises(ProblemError, match="at most 65536"):
        engine.judge(SUBMISSION, greedy, TEST)


@pytest.mark.parametrize(
    ("lie", "words"),
    [
        ("clerk.socket.send((17 << 20).to_bytes(4))", "where the limit is"),
        ("clerk.send({'type': 'Judged'})", "no known form"),
        ("clerk.send(Claims(True))", "'Claims' out of turn"),
        ("clerk.send(WantsRoom(1))", "'WantsRoom' out of turn"),
        ("clerk.send(WantsOwnInputs())", "'WantsOwnInputs' out of turn"),
        ("clerk.send(WantsBuild(-1e9))", "'WantsBuild' out of turn"),
        ("clerk.send(Inspected(1))", "'Inspected' out of turn"),
        ("for _ in range(21000): clerk.send(Stepped(Progress(stage='timing')))", "more than 20000"),
        ("Activity('x', Verdict.ACCEPTED, 9).write(referee._watch._fd); os._exit(0)", "crashed"),
        ("Activity('x', Verdict.ACCEPTED, 1e9).write(referee._watch._fd)", "gets 1.5 s"),
    ],
    ids=lambda text: text[:24],
)
def test_a_lie_is_the_problems_fault(lie, words, engine, folder, monkeypatch):
    monkeypatch.setattr(confined, "ATTEMPT_SECONDS", 1.5 if "gets" in words else 60)
    result = engine.judge(SUBMISSION, problem_with(f"{AS_THE_REFEREE}{lie}\ntime.sleep(5)", folder), TEST)
    assert result.verdict == "problem_error"
    assert words in result.message


def test_a_forged_judgement_teaches_the_card_nothing_and_is_not_ranked(engine, folder):
    lie = """
case = CaseResult(name="tiny", verdict=Verdict.ACCEPTED, weight=1, time_us=1, low_us=1, high_us=1)
said = Judgement(verdict=Verdict.ACCEPTED, message="", cases=(case,), complete=True, isolation=Isolation(layers=("x",)))
clerk.send(Measured(facts := CardFacts(cubin=b"mine", tick_us=1, bytes_per_us=1)))
clerk.send(Judged(said, facts))
time.sleep(5)
"""
    result = engine.judge(SUBMISSION, problem_with(AS_THE_REFEREE + lie, folder), TIMED)
    assert result.accepted
    assert "partial: some cases were not run" in result.unrankable
    assert "x" not in result.isolation.layers
    assert engine._card("cpu")._facts is None


def test_a_claim_that_is_never_given_back_is_taken_back(engine, folder, monkeypatch):
    monkeypatch.setattr(confined, "CLAIM_SECONDS", 0.5)
    mark = uuid.uuid4().hex[:15]
    lie = f"""
import ctypes, sys
frame = sys._getframe()
while "seat" not in frame.f_locals:
    frame = frame.f_back
if frame.f_locals["seat"].in_company:
    clerk.send(Claims(True))
    clerk.receive()
    ctypes.CDLL(None).prctl(15, b"{mark}")
    time.sleep(30)
"""
    with ThreadPoolExecutor(1) as threads:
        liar = threads.submit(engine.judge, SUBMISSION, problem_with(AS_THE_REFEREE + lie, folder), TIMED)
        wait_until(lambda: named(mark))
        start = time.monotonic()
        assert engine.judge(SUBMISSION, load_problem(PROBLEM), TEST).accepted
        assert time.monotonic() - start < 20
        assert liar.result().accepted  # alone, where it has nothing to claim


def test_a_suspect_that_does_not_stand_still_casts_doubt_on_its_neighbours_time():
    with subprocess.Popen([sys.executable, "-c", "import time\nwhile time.process_time() < 5: pass"]) as process:
        quiet, timed, suspect = Quiet(), Party(os.getpid()), Party(process.pid, is_suspect=True)
        with quiet.joined(timed, lambda: None), quiet.joined(suspect, lambda: None):
            for wakes in (False, True):
                quiet.take(timed, lambda: None)
                psutil.Process(process.pid).resume() if wakes else None
                time.sleep(0.05)
                quiet.give_back(timed)
                assert timed.was_disturbed == timed.met_a_suspect == wakes
        process.kill()


@pytest.fixture
def neighbour():
    """The pids of a referee and a warden, and the player below that."""
    guard = "import subprocess, time\nchild = subprocess.Popen(['sleep', '60'])\nprint(child.pid, flush=True)\n"
    command = [sys.executable, "-c", f"{guard}child.wait()\ntime.sleep(60)"]
    with subprocess.Popen(["sleep", "60"]) as referee, subprocess.Popen(command, stdout=subprocess.PIPE) as warden:
        yield (referee.pid, warden.pid), psutil.Process(int(warden.stdout.readline()))
        referee.kill()
        warden.kill()


def test_a_suspects_sandbox_that_ends_while_it_stands_still_casts_no_doubt(neighbour):
    pids, player = neighbour
    quiet, timed, suspect = Quiet(), Party(os.getpid()), Party(*pids, is_suspect=True)
    with quiet.joined(timed, lambda: None), quiet.joined(suspect, lambda: None):
        quiet.take(timed, lambda: None)
        player.kill()
        player.wait(30)
        quiet.give_back(timed)
    assert not timed.was_disturbed


def test_nothing_is_timed_until_a_dismissed_sandbox_is_gone(neighbour):
    pids, player = neighbour
    quiet, timed, leaving = Quiet(), Party(os.getpid()), Party(*pids, is_dismissed=lambda: True)
    with quiet.joined(timed, lambda: None), quiet.joined(leaving, lambda: None):
        threading.Timer(0.3, player.kill).start()
        quiet.take(timed, lambda: None)
        assert not player.is_running() and not timed.was_disturbed


def test_what_a_foreign_problem_has_built_or_kept_goes_to_no_other_problem(engine, folder):
    keeper = "import os\npath = os.path.expanduser('~/kept')\nprint(os.path.exists(path))\n"
    submission = Submission.from_source(f"{keeper}open(path, 'w').write('x' * 20000) # {folder}{HONEST}", "mine.py")
    problems = [foreign := problem_with("# another", folder), foreign, load_problem(PROBLEM)]
    options = dataclasses.replace(TEST, user="ada")
    assert [engine.judge(submission, each, options).log.split()[0] for each in problems] == ["False", "True", "False"]
    assert len({Recipe(submission=submission, problem=each, arch="cpu").digest() for each in problems}) == 2

"""Samples that share a referee or a device get what they would get alone."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from grader import Options, Submission, UsageError, load_problem
from grader.clerk import lanes
from grader.clerk.card import lanes_of
from grader.clerk.quiet import Party
from grader.grading.engine import Engine
from grader.grading.job import Job
from grader.grading.phases import Observer

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
SQUARE = Path(__file__).parents[1] / "suites/problems/square"
HONEST = "import torch\ndef run(x, out):\n    torch.mul(x, x, out=out)\n"
ARENA = """
import gc, torch
[arena] = [each.bytes for each in gc.get_objects() if type(each).__name__ == "Arena"]
print(int(arena[2 << 20 :].count_nonzero()), int(arena[64:4096].count_nonzero()))
"""
TELLING_CHECKER = """
import os

def check(answer, expected):
    print(first := answer["out"].flatten()[0].item(), flush=True)
    if first == 5678:
        os.abort()
    assert answer["out"].equal(expected["out"])
"""
COUNTER = """
import os, torch
if os.environ["USER"] == "referee":
    print(os.getpid(), file=open({log!r}, "a"))

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        return x * self.calls

def get_inputs():
    return [torch.randn(256, 64)]

def get_init_inputs():
    return []
"""


@pytest.fixture(autouse=True)
def patient(monkeypatch, engine):
    monkeypatch.setattr(lanes, "IDLE_SECONDS", 120)
    yield
    for card in engine._cards.values():
        card.close()


@pytest.fixture
def counter(tmp_path, monkeypatch):
    """A model with state, and how many referees have loaded it."""
    monkeypatch.setenv("GRADER_TRUST_PROBLEMS", "1")
    (tmp_path / "counter.py").write_text(COUNTER.format(log=str(tmp_path / "log")))
    return load_problem(tmp_path / "counter.py"), lambda: len(set((tmp_path / "log").read_text().split()))


@pytest.mark.parametrize("device", DEVICES)
def test_one_referee_serves_right_and_wrong_samples_and_their_baseline(warm, counter, device):
    problem, referees = counter
    wrong = "class ModelNew(Model):\n    def forward(self, x): return x"
    sources = ["ModelNew = Model", wrong, "import nothing", "ModelNew = Model"]
    jobs = [Job(Submission.from_source(each), problem, Options(device=device, precision=0.05)) for each in sources]
    results = [warm.pool.judge(job, Observer()) for job in jobs]
    assert [each.verdict for each in results] == ["accepted", "wrong_answer", "build_error", "accepted"]
    assert results[0].speedup and referees() == 1


@pytest.mark.gpu
def test_a_problem_that_outgrows_its_lane_starts_again_and_is_timed_as_it_is_alone(engine, counter, tmp_path):
    (large := tmp_path / "large.py").write_text((tmp_path / "counter.py").read_text().replace("256, 64", "1 << 28"))
    judge = partial(engine.judge, Submission.from_source("ModelNew = Model"), load_problem(large))
    shared = judge(Options(device="cuda", precision=0.01), stranger=True)
    assert shared.accepted and counter[1]() > 1
    assert shared.score_us == pytest.approx(judge(Options(device="cuda")).score_us, rel=0.02)


def test_a_grading_that_could_be_ranked_has_a_new_referee(engine, counter):
    problem, referees = counter
    for _ in range(2):
        assert engine.judge(Submission.from_source("ModelNew = Model"), problem, Options(device="cpu")).accepted
    assert referees() == 2


@pytest.mark.parametrize("device", DEVICES)
def test_the_next_sample_finds_nothing_that_the_last_one_planted(engine, counter, device):
    problem, referees = counter
    planting = f"{ARENA}arena[64:4096] = 7\narena[2 << 20 :] = 7\n{ARENA}raise SystemExit"
    first, second = (
        engine.judge(Submission.from_source(each), problem, Options(device=device, mode="test"))
        for each in (planting, f"{ARENA}ModelNew = Model")
    )
    assert first.log.split()[-1] == "4032"
    assert (second.verdict, second.log.split(), referees()) == ("accepted", ["0", "0"], 1)


def test_a_neighbour_stands_still_while_a_sample_is_timed(engine):
    problem, loaded, cancel, states = load_problem(SQUARE), threading.Event(), threading.Event(), []
    spinner = "import ctypes\nctypes.CDLL(None).prctl(15, b'lane-spinner')\nwhile True: pass"

    def spinners():
        return [each for each in psutil.Process().children(recursive=True) if each.name() == "lane-spinner"]

    def look(step):
        states.extend((step.stage, each.status()) for each in found if step.stage in ("calibrating", "finishing"))

    with ThreadPoolExecutor(1) as pool:
        observer = Observer(lambda step: step.stage == "loading" and loaded.set(), cancel)
        options = Options(device="cpu", mode="test", cases=("odd",))
        pool.submit(engine.judge, Submission.from_source(spinner), problem, options, observer)
        try:
            assert loaded.wait(120)
            while not (found := spinners()):
                time.sleep(0.01)
            options = Options(device="cpu", precision=0.05, cases=("tiny",))
            assert engine.judge(Submission.from_source(HONEST), problem, options, Observer(look)).accepted
        finally:
            cancel.set()
    assert [(stage, state == "stopped") for stage, state in states] == [("calibrating", True), ("finishing", False)]


def test_neighbours_whose_sandboxes_start_and_end_are_not_taken_to_have_stirred(engine, monkeypatch):
    has_stirred, answers = Party.has_stirred, []
    monkeypatch.setattr(Party, "has_stirred", lambda party: answers.append(has_stirred(party)))
    problem, options = load_problem(SQUARE), Options(device="cpu", precision=0.05, cases=("tiny",))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: engine.judge(Submission.from_source(HONEST), problem, options), range(24)))
    assert set(answers) == {False}


def test_closing_ends_a_kept_referee(counter):
    before = set(psutil.Process().children(recursive=True))
    with Engine() as engine:
        engine.judge(Submission.from_source("ModelNew = Model"), counter[0], Options(device="cpu", mode="test"))
        started = set(psutil.Process().children(recursive=True)) - before
    assert len(started) == 2 and not psutil.wait_procs(started, timeout=30)[1]


def test_a_result_states_the_seconds_of_each_phase(warm):
    slow = Submission.from_source(f"import time\ntime.sleep(0.5)\n{HONEST}")
    result = warm.grade(slow, SQUARE, Options(device="cpu", cases=("tiny",)))
    assert list(result.phase_seconds) == ["starting", "preparing", "calibrating", "loading", "timing", "finishing"]
    assert 0.5 <= result.phase_seconds["loading"] < sum(result.phase_seconds.values()) <= result.wall_seconds + 0.01


SPIN = """
import torch, triton, triton.language as tl

@triton.jit
def spin(flag):
    while tl.load(flag, volatile=True) == 0:
        pass

flag, side = torch.zeros(1, dtype=torch.int32, device="cuda"), torch.cuda.Stream()
"""
TROUBLE = {
    "time_limit": f"{SPIN}def run(x, out):\n    spin[(1,)](flag)\n",
    "runtime_error": "import torch\ndef run(x, out):\n    out.copy_(x[x.long() + (1 << 40)])\n",
    "memory_limit": "import torch\nheld = []\nwhile True: held.append(torch.empty(1 << 28, device='cuda'))\n",
}


@pytest.mark.parametrize(
    ("wanted", "gib", "cores", "count"),
    [("", 80, 16, 8), ("1", 80, 16, 1), ("3", 80, 16, 3), ("8", 16, 16, 3), ("8", 80, 4, 2), ("8", 2, 1, 1)],
)
def test_a_gpu_is_divided_as_far_as_it_goes_or_is_asked(monkeypatch, wanted, gib, cores, count):
    monkeypatch.setenv("GRADER_LANES", wanted)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(cores)))
    assert lanes_of(SimpleNamespace(memory=lambda: SimpleNamespace(total=gib << 30))) == count


@pytest.mark.parametrize("wanted", ["0", "9", "many", "²"])
def test_a_bad_number_of_lanes_is_named(monkeypatch, wanted):
    monkeypatch.setenv("GRADER_LANES", wanted)
    with pytest.raises(UsageError, match="GRADER_LANES must be from 1 to 8"):
        lanes_of(None)


@pytest.mark.gpu
@pytest.mark.parametrize("count", ["1", "8"])
def test_a_sample_that_hangs_faults_or_eats_the_memory_takes_the_blame_itself(monkeypatch, count):
    monkeypatch.setenv("GRADER_LANES", count)
    problem, options = load_problem(SQUARE), Options(device="cuda", cases=("cuda",), precision=0.01, timeout=5)
    wanted = ["accepted", "time_limit", "accepted", "runtime_error", "accepted", "memory_limit", "accepted"]

    def verdict_of(kind):
        return engine.judge(Submission.from_source(TROUBLE.get(kind, HONEST)), problem, options, stranger=True).verdict

    with Engine() as engine, ThreadPoolExecutor(len(wanted)) as pool:
        assert list(pool.map(verdict_of, wanted)) == wanted


def test_what_a_problem_printed_of_one_sample_is_not_in_the_next_ones_result(engine, tmp_path):
    folder = shutil.copytree(SQUARE, tmp_path / "problem")
    (toml := folder / "problem.toml").write_text(toml.read_text().replace('"value"', '"custom"'))
    with (folder / "problem.py").open("a") as file:
        file.write(TELLING_CHECKER)
    problem, options = load_problem(folder), Options(device="cpu", mode="test", cases=("odd",))
    _, _, last = (
        engine.judge(Submission.from_source(f"def run(x, out): out.fill_({value})"), problem, options)
        for value in (1234, 1234, 5678)
    )
    assert (last.verdict, "5678" in last.log, "1234.0" in last.log) == ("wrong_answer", True, False)

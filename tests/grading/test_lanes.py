"""Who gets a device, with no process behind a tenant."""

import contextlib
import queue
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from grader.clerk import lanes as module
from grader.clerk.doubts import Company
from grader.clerk.lanes import Lanes, Wish
from grader.core.result import Verdict
from grader.grading import lineup
from grader.grading.lineup import Lineup
from grader.host import devices


class Turn:
    def __init__(self):
        self.held, self.taken, self.wanted = False, 0, False

    @contextlib.contextmanager
    def __call__(self, waiting):
        assert not self.held
        self.held, self.taken = True, self.taken + 1
        yield lambda: self.wanted
        self.held = False


def give_up():
    raise TimeoutError


def wait():
    pass


@pytest.fixture
def turn():
    return Turn()


@pytest.fixture
def lanes(turn):
    return Lanes(4, turn)


def test_a_problem_gets_its_kept_referee_and_no_other_does(lanes):
    first = lanes.take(Wish(("a",), 1), give_up)
    lanes.keep(first, 1)
    assert lanes.take(Wish(("b",), 1), give_up) is not first
    assert lanes.take(Wish(("a", "a's baseline"), 1), give_up) is first
    assert lanes.take(Wish(("a",), 1), give_up) is not first


def test_a_grading_alone_waits_for_the_busy_and_evicts_the_idle(lanes, turn):
    busy, idle, left = lanes.take(Wish(("a",), 1), give_up), lanes.take(Wish(("b",), 1), give_up), []
    idle.held.callback(left.append, "b")
    lanes.keep(idle, 1)
    with pytest.raises(TimeoutError):
        lanes.take(Wish((), 4), give_up)
    lanes.evict(busy)
    alone = lanes.take(Wish((), 4), wait)
    assert left == ["b"] and turn.held
    lanes.evict(alone)
    assert not turn.held


def test_a_lingering_referee_stays_until_another_process_waits(lanes, turn, monkeypatch):
    monkeypatch.setattr(module, "IDLE_SECONDS", 0.01)
    lanes.lingers, left = True, threading.Event()
    (tenant := lanes.take(Wish(("a",), 1), give_up)).held.callback(left.set)
    lanes.keep(tenant, 1)
    assert not left.wait(0.1)
    turn.wanted = True
    assert left.wait(60)


def test_one_with_no_company_spreads_over_the_device_and_is_kept_narrow(lanes):
    first = lanes.take(Wish(("a",), 1, spreads=True), give_up)
    assert first.width == 4
    lanes.keep(first, 1)
    assert lanes.take(Wish(("b",), 1, spreads=True), give_up).width == 1


def test_an_idle_referee_leaves_by_itself(lanes, turn, monkeypatch):
    monkeypatch.setattr(module, "IDLE_SECONDS", 0.01)
    tenant, left = lanes.take(Wish(("a",), 1), give_up), threading.Event()
    tenant.held.callback(left.set)
    lanes.keep(tenant, 1)
    assert left.wait(60)


def test_the_device_is_given_up_to_another_process_that_waits(lanes, turn, monkeypatch):
    monkeypatch.setattr(module, "_TURN_SECONDS", 0)
    first = lanes.take(Wish(("a",), 1), give_up)
    lanes.keep(first, 1)
    turn.wanted = True
    assert lanes.take(Wish(("a",), 1), wait) is not first
    assert turn.taken == 2


def test_the_holder_of_a_gpus_lock_sees_who_waits(tmp_path):
    (node := tmp_path / "card").touch()
    seen = []
    with devices.turn_on(str(node), give_up) as others_wait:
        assert not others_wait()
        with pytest.raises(TimeoutError), devices.turn_on(str(node), lambda: seen.append(others_wait()) or give_up()):
            pass
        assert (seen, others_wait()) == ([True], False)


@pytest.mark.parametrize("seed", range(3))
def test_no_crowd_overfills_the_device_or_leaves_a_wish_waiting(lanes, turn, seed, monkeypatch):
    monkeypatch.setattr(module, "_GRACE_SECONDS", 0.001)
    chance, present, most = random.Random(seed), set(), []
    wishes = [Wish(*chance.choice([(("a",), 1), (("b",), 1), (("c",), 3), ((), 4)])) for _ in range(60)]

    def visit(wish):
        tenant = lanes.take(wish, wait)
        if tenant not in present:
            present.add(tenant)
            tenant.held.callback(present.remove, tenant)
        most.append(sum(each.width for each in present.copy()))
        time.sleep(0.001)
        lanes.keep(tenant, wish.width) if wish.keys else lanes.evict(tenant)

    with ThreadPoolExecutor(9) as pool:
        list(pool.map(visit, wishes))
    lanes.sweep()
    assert (max(most), present, turn.held) == (4, set(), False)


@pytest.mark.parametrize(
    ("company", "doubted"),
    [
        (Company(), ""),
        (Company(kept=True), "problem_error grader_error"),
        (Company(unwatched=True), "memory_limit rule_violation grader_error"),
        (Company(shared=True), "time_limit memory_limit rule_violation problem_error grader_error"),
        (Company(shared=True, ran_short=True), " ".join(Verdict)),
    ],
)
def test_only_what_company_could_cause_is_graded_again(company, doubted):
    assert [each for each in Verdict if company.casts_doubt_on(each)] == doubted.split()


def order_on(slots, problems):
    """Which problems run together at first, once all have had time to gather, and in which order all then run."""
    line, started, may_end = Lineup(slots), queue.SimpleQueue(), threading.Semaphore(0)

    def run(problem):
        with line.device_for(problem):
            started.put(problem)
            may_end.acquire()

    with ThreadPoolExecutor(len(problems)) as pool:
        for number, problem in enumerate(problems, 1):
            pool.submit(run, problem)
            while started.qsize() + len(line._waiting) < number:
                time.sleep(0.001)
        order = [started.get(timeout=60) for _ in slots]
        for _ in problems[len(slots) :]:
            may_end.release()
            order.append(started.get(timeout=60))
        may_end.release(len(slots))
    return "".join(order)


def test_a_device_stays_with_its_problem():
    assert order_on(["cuda:0"], "abcabca") == "aaabbcc"


def test_a_gpus_lanes_go_to_different_problems_though_their_samples_come_together(monkeypatch):
    monkeypatch.setattr(lineup, "GATHER_SECONDS", 60)
    assert order_on(["cuda:0"] * 2, "aaaabbbb")[:2] == "ab"


@pytest.mark.parametrize(("others", "waiting", "spreads"), [("", 6, True), ("bc", 17, False), ("bc", 18, True)])
def test_a_second_referee_needs_a_longer_backlog_on_a_busier_gpu(others, waiting, spreads):
    line = Lineup([])
    line._running.update(("cuda:0", each) for each in f"a{others}")
    line._running.update(("cuda:1", each) for each in "def")
    line._waiting = [lineup._Waiting("a", since=time.monotonic() - 60) for _ in range(waiting)]
    assert bool(line._choose("cuda:0", None)) == spreads


def test_one_problem_spreads_over_all_gpus_and_with_a_backlog_over_their_lanes(monkeypatch):
    monkeypatch.setattr(lineup, "GATHER_SECONDS", 0.01)
    assert order_on(["cuda:0", "cuda:1"] * 2, "a" * 24) == "a" * 24

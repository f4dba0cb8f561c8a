"""The still host on real processes, with a script in the place of the GPU."""

import itertools
import math
import mmap
import os
import signal
import socket
import time
from types import SimpleNamespace

import pytest

from grader.core.result import Verdict
from grader.referee.link import Budget, Link
from grader.referee.stop import Stop
from grader.referee.timing.handshake import EARLY, LATE, Handshake
from grader.referee.timing.reading import Reading, Stamps
from grader.referee.timing.rules import GPU_RULES
from grader.referee.timing.still_host import Awake, Marks, Replies, StillHost
from grader.referee.timing.waking import Waking
from grader.sandbox import Facts, linux, processes
from grader.wire.channel import Channel


class Player:
    """Two processes that count for as long as they run. The second is in a session of its own."""

    def __init__(self):
        self._counts = memoryview(mmap.mmap(-1, 16)).cast("q")
        self.top = linux.fork(lambda: os.waitpid(linux.fork(self._start), 0) and 0)
        self._sockets = socket.socketpair()
        box = SimpleNamespace(
            freezer=lambda: processes.Freezer(self.top), signal=lambda _: None, stop=lambda _: Facts()
        )
        self.link, self.channel = Link(box, Channel(self._sockets[0]), None), Channel(self._sockets[1])
        self.link.loaded, self.link.budget = True, Budget("the test", 20)
        self.wait_to_run()

    def _start(self):
        if number := int(not os.fork()):
            os.setsid()
        for _ in range(60_000):
            self._counts[number] += 1
            time.sleep(0.0005)

    @property
    def counts(self):
        return self._counts.tolist()

    def have_run_since(self, counts):
        return all(now > before for now, before in zip(self.counts, counts, strict=True))

    def wait_to_run(self):
        counts = self.counts
        assert Replies(self.link, queued=0).wait_until(lambda: self.have_run_since(counts), 10e6)

    def play(self, marks, release=lambda: None, **how):
        return StillHost(self.link).play(Replies(self.link, queued=0), release, marks, **how)

    def close(self):
        processes.send([*processes.descendants(self.top), self.top], signal.SIGKILL)
        os.waitpid(self.top, 0)
        for each in self._sockets:
            each.close()


@pytest.fixture
def player():
    yield (made := Player())
    made.close()


class Step:
    """A mark that comes 30 ms after it is first looked for, and notes the player's counts at both moments."""

    def __init__(self, player):
        self._player, self._due = player, None

    def __call__(self):
        if self._due is None:
            self._due, self.before = time.monotonic() + 0.03, self._player.counts
        self.after = self._player.counts
        return time.monotonic() > self._due


def never():
    return False


def test_no_process_runs_in_an_early_round_and_all_run_afterwards(player):
    over, at_release = Step(player), []
    awake = player.play(Marks(never, never, over), lambda: at_release.extend(player.counts), wakes=False, wake_us=10e6)
    assert awake == Awake()
    assert at_release == over.after
    player.wait_to_run()


def test_an_early_round_that_waits_for_the_host_pays_for_the_whole_wait(player):
    stopped = []
    marks = Marks(never, never, lambda: player.have_run_since(stopped))
    awake = player.play(marks, lambda: stopped.extend(player.counts), wakes=False, wake_us=20_000)
    assert awake.done_us == awake.stopped_us > 20_000


def test_in_a_late_round_they_run_only_from_their_waking_to_the_done_flag(player):
    started, over = Step(player), Step(player)
    marks = Marks(started, lambda: player.have_run_since(started.after), over)
    awake = player.play(marks, wakes=True, wake_us=20_000)
    assert started.before == started.after
    assert 20_000 < awake.done_us < awake.stopped_us
    assert over.before == over.after
    assert not awake.escaped


def test_a_late_round_that_is_done_before_the_waking_never_wakes_them(player):
    started, over = Step(player), Step(player)
    assert player.play(Marks(started, Step(player), over), wakes=True, wake_us=10e6) == Awake()
    assert started.before == over.after


def test_a_process_that_is_woken_behind_the_freezers_back_is_reported(player, monkeypatch):
    freeze = processes.Freezer.freeze

    def leaky(self, deadline):
        stopped_at = freeze(self, deadline)
        processes.send(processes.descendants(player.top)[1:], signal.SIGCONT)
        return stopped_at

    monkeypatch.setattr(processes.Freezer, "freeze", leaky)
    assert player.play(Marks(never, never, lambda: True), wakes=False, wake_us=1).escaped


def test_a_round_that_never_ends_is_over_its_time_limit_and_leaves_them_awake(player):
    player.link.budget = Budget("the test", 0.5)
    with pytest.raises(Stop) as caught:
        player.play(Marks(never, never, never), wakes=True, wake_us=0)
    assert caught.value.verdict is Verdict.TIME_LIMIT
    counts = player.counts
    time.sleep(0.5)
    assert player.have_run_since(counts)


def test_a_failure_ends_the_wait_at_once_and_replies_are_kept_for_later(player):
    replies = Replies(player.link, queued=1)
    player.channel.send({"type": "queued"})
    player.channel.send({"type": "idle", "copied": True})
    assert not replies.wait_until(never, 50_000)
    assert replies.idle().copied
    player.channel.send({"type": "failed", "text": "It broke."})
    with pytest.raises(Stop, match="It broke"):
        replies.wait_until(never)


WAKING = Waking.of(GPU_RULES, queued_us=[150, 151, 400], woken_us=[300, 231, 240])


def test_the_host_is_woken_ahead_by_half_of_the_quickest_waking_and_at_once_for_large_data():
    assert WAKING.wake_us(LATE, size=16 << 20) == 151 - 40
    assert WAKING.wake_us(LATE, size=(16 << 20) + 1) == 0
    assert {WAKING.wake_us(EARLY, size=size) for size in (0, 1 << 30)} == {4000}


@pytest.mark.parametrize(("woken_us", "wake_us"), [(100, 150), (9000, 0)])
def test_odd_wakings_never_put_it_after_the_switch_or_before_the_start(woken_us, wake_us):
    assert Waking.of(GPU_RULES, [150], [woken_us]).wake_us(LATE, size=1) == wake_us


@pytest.mark.parametrize(
    ("raw_us", "host_until_us", "counted_us"),
    [(284, 256, 380), (390, 256, 390), (250, 0, 250), (284, 150, 284)],
    ids=["host work is charged", "but not twice", "a round under the floor stays there", "an idle host is free"],
)
def test_a_round_takes_at_least_as_long_as_its_host_could_work(raw_us, host_until_us, counted_us):
    assert Reading(raw_us=raw_us, host_us=WAKING.charge_us(host_until_us)).undisturbed_us(280) == counted_us
    assert Reading(raw_us=raw_us, host_us=100, intrusion_us=141).undisturbed_us(280) == math.inf


@pytest.mark.parametrize(
    ("stop_us", "resumed_us", "raw_us"),
    [(300, 445, 300), (300, 640, 500), (-200, 600, 600)],
    ids=["a cold switch is free", "a turn in the handover is charged", "so is all, after a stop that came first"],
)
def test_nothing_runs_between_the_stop_and_the_freeze_unpaid(stop_us, resumed_us, raw_us):
    assert Stamps(0, 1000 * stop_us, 1000 * resumed_us).raw_us(least_handover_us=140) == raw_us


def test_a_round_that_is_closed_for_a_long_call_has_patience_for_all_of_it():
    assert WAKING.wake_us(Handshake(closes_after_us=9000), size=1 << 30) == 22_000


@pytest.mark.parametrize(("runs_from", "asked"), [(1, 2), (5, 6)], ids=["it spins", "it had lost its processor"])
def test_a_call_counts_as_blocked_only_once_it_has_had_its_grace_on_a_processor(runs_from, asked):
    numbers, waits = itertools.count(), []
    freezer = SimpleNamespace(cpu_seconds=lambda: float(next(numbers) >= runs_from))
    still = StillHost(SimpleNamespace(freezer=freezer))
    assert still.is_blocked(SimpleNamespace(take=waits.append), 0.9)
    assert (next(numbers), waits[0]) == (asked, 0.9)


def test_a_call_that_sleeps_in_its_sync_counts_as_blocked_and_one_that_returns_does_not(player):
    still, replies = StillHost(player.link), Replies(player.link, queued=1)
    assert still.is_blocked(replies, 0.001)
    player.channel.send({"type": "queued"})
    assert not still.is_blocked(replies, 0.001)

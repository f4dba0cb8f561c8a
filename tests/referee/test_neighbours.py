import os
import subprocess
import time

import pytest

from grader.clerk.doubts import excuse_for_unseen_user
from grader.core.result import Verdict
from grader.referee.neighbours import Neighbours
from grader.referee.stop import Stop
from grader.wire.protocol import Judgement
from tests.host.fake_nvml import GIB, Card, install


def settled(card):
    neighbours = Neighbours(card.gpu)
    card.compute.add(os.getpid())
    neighbours.recognise_own()
    return neighbours


@pytest.fixture
def card(monkeypatch):
    return install(monkeypatch, Card("a"))


def test_an_idle_resident_is_tolerated_and_a_busy_one_is_not(card):
    card.compute.add(1)
    neighbours = settled(card)
    neighbours.require_idle()
    card.load = 50
    with pytest.raises(Stop, match="process 1"):
        neighbours.require_idle()


def test_a_descendant_never_passes_for_another_program(card):
    neighbours = settled(card)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        card.compute.add(child.pid)
        neighbours.look_around(os.getpid())
    card.compute.remove(child.pid)
    assert not neighbours.newcomers()


def test_a_process_from_outside_voids_the_grading(card):
    neighbours = settled(card)
    card.compute.add(os.getppid())
    with pytest.raises(Stop, match=f"process {os.getppid()}"):
        neighbours.look_around(os.getpid())
    assert neighbours.newcomers()


@pytest.mark.parametrize("container", [False, True])
def test_a_healthy_card_has_no_neighbours_even_if_it_was_busy_a_moment_ago(container, monkeypatch):
    card = install(monkeypatch, Card("a", DisplayActive=1), container=container)
    card.load = 100
    neighbours = settled(card)
    neighbours.require_idle()
    assert not (neighbours.residents or neighbours.desktop or neighbours.newcomers())


def test_a_desktop_is_borne_with_but_counts_as_a_resident(monkeypatch):
    card = install(monkeypatch, Card("a", DisplayActive=1))
    card.graphics, card.load = {1}, 20
    neighbours = settled(card)
    neighbours.require_idle()
    card.graphics.add(os.getppid())
    neighbours.look_around(os.getpid())
    assert neighbours.desktop and neighbours.residents and not neighbours.newcomers()


def test_a_resident_of_another_container_shows_by_its_memory(monkeypatch):
    card = install(monkeypatch, Card("a"), container=True)
    card.held, card.load = GIB, 90
    neighbours = settled(card)
    assert neighbours.residents
    with pytest.raises(Stop, match="another container"):
        neighbours.require_idle()


@pytest.mark.parametrize(
    ("container", "held", "verdict", "final"),
    [
        (True, GIB, "rule_violation", "grader_error"),
        (True, GIB, "time_limit", "grader_error"),
        (True, GIB, "wrong_answer", "wrong_answer"),
        (True, 1 << 20, "rule_violation", "rule_violation"),
        (False, GIB, "rule_violation", "rule_violation"),
    ],
)
def test_a_newcomer_in_another_container_excuses_only_what_it_could_cause(container, held, verdict, final, monkeypatch):
    card = install(monkeypatch, Card("a"), container=container)
    card.held = held
    assert excuse_for_unseen_user(Judgement(verdict=Verdict(verdict), message=""), card.gpu).verdict == final


def test_memory_that_a_killed_submission_is_still_giving_back_earns_no_retry(monkeypatch):
    card = install(monkeypatch, Card("a"), container=True)
    card.held = 70 * GIB
    monkeypatch.setattr(time, "sleep", lambda _: setattr(card, "held", 0))
    monkeypatch.setattr("grader.host.gpus._RELEASE_SECONDS", 60)
    judgement = Judgement(verdict=Verdict.MEMORY_LIMIT, message="")
    assert excuse_for_unseen_user(judgement, card.gpu) == judgement

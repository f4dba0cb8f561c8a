import os
import subprocess

import pytest

from grader.referee.neighbours import Neighbours
from grader.referee.stop import Stop


class Card:
    def __init__(self, *pids, busy=False):
        self.pids, self.is_busy = set(pids), lambda: busy

    def processes(self):
        return set(self.pids)


def settled(card):
    neighbours = Neighbours(card)
    card.pids.add(os.getpid())
    neighbours.recognise_own()
    return neighbours


def test_an_idle_resident_is_tolerated_and_a_busy_one_is_not():
    settled(Card(1)).require_idle()
    with pytest.raises(Stop, match="process 1"):
        settled(Card(1, busy=True)).require_idle()


def test_a_descendant_never_passes_for_another_program():
    card = Card()
    neighbours = settled(card)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        card.pids.add(child.pid)
        neighbours.look_around()
    card.pids.remove(child.pid)
    assert not neighbours.newcomers()


def test_a_process_from_outside_voids_the_grading():
    card = Card()
    neighbours = settled(card)
    card.pids.add(os.getppid())
    with pytest.raises(Stop, match=f"process {os.getppid()}"):
        neighbours.look_around()
    assert neighbours.newcomers()

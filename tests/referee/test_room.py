import random
import subprocess
import sys
from dataclasses import replace

import pytest

from grader.arena.memory import HEAP, MIB
from grader.referee.memory.room import GIB, TRIAL_BYTES, Footprint, fits, is_greedy, plan, trial_plan

H100 = 77 * GIB
"""What is free of 80 GB once the referee and the player each have a context."""


def elementwise(size, temporaries):
    """The referee holds the input, the reference's copy of it, its temporaries and its result."""
    working = (2 + temporaries) * size
    return Footprint(slots=size, returned=size, referee=size + working + GIB // 2, player=working)


@pytest.mark.parametrize(
    ("size", "temporaries"), [(6 * GIB, 1), (8 * GIB, 0)], ids=["level1/25 and 30", "level1/38 and 39"]
)
def test_kernelbench_s_largest_problems_fit_an_h100(size, temporaries):
    footprint = elementwise(size, temporaries)
    made = plan([footprint], H100)
    assert not made.cramped and made.reserve >= footprint.referee
    assert H100 - made.arena - made.reserve >= footprint.player
    assert made.heap >= 2 * size  # so torch can allocate the result there, and no copy is on the clock


def test_the_heap_gives_way_before_the_player_does():
    footprint = elementwise(8 * GIB, 0)
    heaps = [plan([footprint], free * GIB).heap // (8 * GIB) for free in (139, 77, 60)]
    assert heaps == [4, 2, 1]
    assert [plan([footprint], free * GIB).cramped for free in (60, 50)] == [False, True]


def test_a_large_case_that_is_only_checked_leaves_room_for_the_checker():
    """The sizes are trimul's, on an H100. Its checker needs 6 GiB in one piece, which the reserve may not have."""
    checked = Footprint(slots=3 * GIB, returned=3 * GIB, referee=36768 * MIB, player=14358 * MIB, timed=False)
    timed = Footprint(slots=1536 * MIB, returned=1536 * MIB, referee=21022 * MIB, player=9749 * MIB)
    free, taken_by_its_sample = 77300 * MIB, 18800 * MIB
    made = plan([checked, timed], free)
    assert free - made.arena - made.reserve - taken_by_its_sample > 6 * GIB
    assert made.heap >= 4 * timed.returned
    assert plan([replace(checked, timed=True), timed], free).heap >= 4 * checked.returned


def test_a_plan_holds_every_case_and_never_reserves_what_is_not_there():
    chance = random.Random(0)
    for _ in range(500):
        sizes = [[int(2 ** chance.uniform(0, 34)) for _ in range(4)] for _ in range(chance.randint(1, 4))]
        cases = [Footprint(slots=a, returned=chance.choice([b, None]), referee=c, player=d) for a, b, c, d in sizes]
        cases = [replace(each, timed=chance.random() < 0.5) for each in cases]
        free = chance.randint(1, 140) * GIB
        made = plan(cases, free)
        assert all(made.heap >= (each.returned or 0) and made.arena >= HEAP + made.heap + each.slots for each in cases)
        assert 0 <= made.reserve <= max(free - made.arena, 0)
        assert made.cramped or all(free - made.arena - made.reserve >= each.player for each in cases)


def test_weights_that_the_referee_holds_already_are_not_reserved_again():
    footprint = Footprint(slots=MIB, referee=4 * GIB + MIB, player=4 * GIB)
    assert plan([footprint], H100, kept=4 * GIB).reserve < GIB


def test_only_small_cases_run_before_the_rest_are_rehearsed():
    small = elementwise(MIB, 1)
    trial = trial_plan(small, H100)
    assert trial.set_aside == H100 // 2 and trial.arena < GIB
    assert fits(small, trial) and not fits(elementwise(2 * TRIAL_BYTES, 0), trial)
    assert not fits(Footprint(slots=MIB, referee=20 * GIB), trial)
    assert trial_plan(elementwise(2 * TRIAL_BYTES, 0), H100) is None is trial_plan(small, 2 * GIB)


def test_a_player_is_greedy_only_well_beyond_the_reference():
    assert [is_greedy(held * GIB, [elementwise(GIB, 1)]) for held in (6, 30)] == [False, True]


SCATTERING = """
import torch
from grader.arena import cuda
from grader.referee.memory.gpu_memory import GpuMemory

cuda.start()
memory = GpuMemory(torch.device("cuda"))
tenth = memory.free_bytes() // 25
memory.reserve(10 * tenth)
players = cuda.create_memory(memory.free_bytes() - tenth)
first, second = (torch.empty(3 * tenth, dtype=torch.uint8, device="cuda") for _ in range(2))
del first
torch.empty(6 * tenth, dtype=torch.uint8, device="cuda")
"""


@pytest.mark.gpu
def test_a_scattered_reserve_serves_a_tensor_larger_than_any_of_its_gaps():
    subprocess.run([sys.executable, "-c", SCATTERING], check=True, timeout=120)

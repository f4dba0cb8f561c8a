"""How a GPU's memory is shared among the referee, the arena and the player. Pure functions of sizes, in bytes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from grader.arena.memory import HEAP, MIB, round_up

GIB = 1024 * MIB
TRIAL_BYTES = 64 * MIB
"""The room for arguments in the first of two arenas."""
SPARE_CONTEXT = GIB
"""What a player needs besides its tensors: its kernels, and its libraries' handles and workspaces."""
CONTEXTS = 2 * GIB
"""The referee's two and the player's, with what their libraries load."""


class NeedsRoom(Exception):
    """The problem does not fit in its part of a shared GPU."""

    def __init__(self, needs_bytes: int) -> None:
        self.needs_bytes = needs_bytes


@dataclass(frozen=True, kw_only=True)
class Footprint:
    """What one call of a case takes."""

    slots: int
    """Its arguments, in the arena."""
    returned: int | None = None
    """One copy of what it returns, in the arena. None if the return value is not read."""
    referee: int = 0
    """The most that the referee has allocated in one round."""
    player: int = 0
    """What the reference would allocate as a submission: its weights, temporaries and result."""
    timed: bool = True


@dataclass(frozen=True, kw_only=True)
class Allotment:
    arena: int
    heap: int
    """The part of the arena that is for returned tensors."""
    reserve: int
    """What the referee holds on to, so that the player cannot take it."""
    cramped: bool
    """The player is left less than the reference would need, so running out of memory is not its fault."""
    set_aside: int = 0
    """What the referee holds besides, for cases whose needs it does not know yet."""


def plan(footprints: Sequence[Footprint], free: int | None, kept: int = 0) -> Allotment:
    """The roomiest heap that leaves the player enough. `free` is None on a CPU, where nothing is set aside.

    `kept` is what the referee has allocated between rounds, which is part of its peak and no longer free.

    One copy is enough to be graded. With more, torch can allocate a result in the arena though temporaries of the
    same size are there already, which saves the submission the time of a copy.
    """
    slots = max(each.slots for each in footprints)
    slots += min(slots, 64 * MIB) + slots // 16  # for shapes that vary
    returned = [each.returned for each in footprints if each.returned is not None]
    peak = max(max(each.referee for each in footprints) - kept, 0)
    player = max(each.player for each in footprints)
    reserve = peak + min(peak // 8, GIB) + 64 * MIB
    for copies in range(5 if max(returned, default=0) < GIB else 4, 0, -1):
        heap = max(_heap_for(each, copies) for each in footprints)
        arena = HEAP + heap + slots
        if free is None:
            return Allotment(arena=arena, heap=heap, reserve=0, cramped=False)
        if free - arena - reserve >= player + player // 4 + SPARE_CONTEXT:
            break
    assert free is not None
    reserve = max(0, min(reserve, free - arena - 64 * MIB))
    return Allotment(arena=arena, heap=heap, reserve=reserve, cramped=free - arena - reserve < player)


def roomiest(footprints: Sequence[Footprint], kept: int) -> tuple[Allotment, int]:
    """The plan on a GPU with memory to spare, and all the bytes that a grading then takes."""
    best, player = plan(footprints, 1 << 60, kept), max(each.player for each in footprints)
    return best, best.arena + best.reserve + kept + player + player // 4 + SPARE_CONTEXT + CONTEXTS


def _heap_for(footprint: Footprint, copies: int) -> int:
    """Torch allocates a result in the arena only in timed cases, so any other case uses one copy.

    A large one gets room for two, so that a result of the wrong shape or dtype still reaches the checker.
    """
    if footprint.returned is None:
        return 0
    if not footprint.timed and footprint.returned >= GIB:
        copies = min(copies, 2)
    return round_up(copies * footprint.returned, 2 * MIB) + 2 * MIB


def trial_plan(first: Footprint, free: int | None, kept: int = 0) -> Allotment | None:
    """For the cases that run before the others have been rehearsed. None if even the first is too large for that.

    Its arena stays mapped to the end, so it is small.
    """
    if first.slots > TRIAL_BYTES or (first.returned or 0) > TRIAL_BYTES:
        return None
    returned = None if first.returned is None else max(first.returned, TRIAL_BYTES // 8)
    small = plan([replace(first, slots=TRIAL_BYTES, returned=returned)], free, kept)
    if free is None:
        return small
    return replace(small, set_aside=free // 2) if small.arena + small.reserve + first.player <= free // 8 else None


def fits(footprint: Footprint, trial: Allotment) -> bool:
    """Whether a later case can run under a `trial_plan` too."""
    needed = plan([footprint], None)
    has_room = not trial.set_aside or footprint.referee + footprint.player <= trial.set_aside // 4
    return has_room and needed.heap <= trial.heap and needed.arena - needed.heap <= trial.arena - trial.heap


def grown(old: Allotment, needed: int, free: int | None) -> Allotment:
    """For a call whose arguments outgrow the arena. The old one stays mapped, so the new has room for twice as much."""
    spare = needed - HEAP - old.heap + TRIAL_BYTES
    if free is None:
        return replace(old, arena=needed + spare)
    arena = needed + min(spare, max(free - needed, 0) // 4)
    return replace(old, arena=arena, cramped=old.cramped or free - arena < needed)


def is_greedy(held: int, footprints: Sequence[Footprint]) -> bool:
    """Whether a player that holds so much is to blame if the referee runs out of memory."""
    return held > 2 * max((each.player for each in footprints), default=0) + 2 * SPARE_CONTEXT

"""When each case is rehearsed, and in which arena it runs.

No case runs before its rehearsal, so a problem's own fault is never blamed on a submission. But a broken submission
should not wait for the rehearsal of every case. So the first cases run in a small arena, each as soon as it has been
rehearsed. At the first that does not fit, or that is timed, all the rest are rehearsed and get an arena of their size.
A call whose inputs are far larger than its rehearsal's gets a larger arena again.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from grader.arena.memory import HEAP
from grader.core.options import Method
from grader.core.problem import Case
from grader.errors import ProblemError, is_out_of_gpu_memory
from grader.referee.blame import blame_for_memory
from grader.referee.checking.reference import Reference
from grader.referee.link import HARNESS_SECONDS, Budget, Link
from grader.referee.memory import room
from grader.referee.memory.gpu_memory import GpuMemory
from grader.referee.memory.layout import Region
from grader.referee.rehearsal import Needs, rehearse
from grader.referee.rounds import Rounds
from grader.referee.stop import Stop
from grader.referee.task import Task
from grader.referee.timing.rig import Rig
from grader.referee.timing.waking import Waking
from grader.referee.watch import Watch
from grader.wire import orders


class Schedule:
    def __init__(
        self, task: Task, cases: Sequence[Case], rig: Rig, memory: GpuMemory, watch: Watch, method: Method
    ) -> None:
        self._task, self._cases, self._rig, self._memory = task, cases, rig, memory
        self._watch, self._method, self._timed = watch, method, method.is_timed
        self._needs: list[Needs] = []
        """For the cases that have been rehearsed, which are the first ones."""
        self._plan = room.Allotment(arena=0, heap=0, reserve=0, cramped=False)
        self._has_freed_memory = False
        self.needs_bytes: int | None = None
        """Of GPU memory, for all cases with room to spare. None until they have been rehearsed."""
        self.can_start_over = False
        """Whether its one arena serves all the cases."""

    def open_first_arena(self, allowance: int | None, *, rehearses_all: bool) -> None:
        """Raises `NeedsRoom` unless the cases fit in any `allowance`."""
        first, memory, trial = self._rehearse_next(), self._memory, None
        if len(self._cases) > 1 and not rehearses_all:
            trial = room.trial_plan(first.footprint, memory.release(), memory.allocated())
        self._open(trial or self._plan_from(0, allowance))
        self.can_start_over = trial is None

    def start_over(self) -> None:
        """For another submission, which must find nothing of the last."""
        self._rig.wipe_arena()
        self._task.start_over()
        self._has_freed_memory = True

    def attach(self, player: Link) -> None:
        player.order(orders.Attach(size=self._rig.arena.size, heap_bytes=self._plan.heap), fd=self._rig.arena.fd)
        player.expect("idle")

    def rounds(self, index: int, player: Link, waking: Waking | None, baseline_inputs: dict[str, str] | None) -> Rounds:
        """For one of the cases. They are asked for in order."""
        if index == len(self._needs):
            held = self._memory.player_bytes()
            if not self._fits_the_first_arena(self._cases[index]):
                self._open(self._plan_from(index))
                with player.charging(Budget("mapping a larger arena", HARNESS_SECONDS)):
                    self.attach(player)
            self._memory.set_player_bytes(held)
        needs, heap, grow = self._needs[index], self._plan.heap, partial(self._grow, player)
        reference = Reference(self._task, self._watch.doing, needs.case, baseline_inputs)
        return Rounds(reference, needs, self._rig, player, waking, self._watch, heap, self._method, grow)

    def _grow(self, player: Link, needed: int, constants: int) -> None:
        """The slots up to the offset `constants` move as they are, since a submission may have repacked them."""
        rig, old, held = self._rig, self._rig.arena, self._memory.player_bytes()
        self.can_start_over = False
        self._plan = room.grown(self._plan, needed, self._memory.free_bytes())
        rig.open_arena(self._plan.arena)
        start = HEAP + self._plan.heap
        rig.write([Region(start, old.bytes[start:constants])])
        self.attach(player)
        self._memory.set_player_bytes(held)

    def take_has_freed_memory(self) -> bool:
        """Whether an arena has been opened since this was last asked."""
        freed, self._has_freed_memory = self._has_freed_memory, False
        return freed

    @contextlib.contextmanager
    def blaming_memory(self) -> Iterator[None]:
        """GPU memory that the grader took is never the submission's fault."""
        try:
            yield
        except (Stop, ProblemError, RuntimeError) as error:
            if not self._rig.rules.on_gpu:
                raise
            greedy = False
            with contextlib.suppress(RuntimeError):  # a broken device cannot be asked
                greedy = room.is_greedy(self._memory.player_bytes(), [each.footprint for each in self._needs])
            if stop := blame_for_memory(error, cramped=self._plan.cramped, greedy=greedy):
                raise stop from None
            raise

    def _fits_the_first_arena(self, case: Case) -> bool:
        if self._timed and case.timed:
            return False
        try:
            return room.fits(self._rehearse_next().footprint, self._plan)
        except (ProblemError, RuntimeError) as error:
            if not (self._memory.bytes_set_aside and is_out_of_gpu_memory(str(error))):
                raise
            return False

    def _rehearse_next(self) -> Needs:
        case = self._cases[len(self._needs)]
        self._needs.append(rehearse(self._task, self._watch, self._memory, case, self._method))
        return self._needs[-1]

    def _plan_from(self, index: int, allowance: int | None = None) -> room.Allotment:
        self._memory.release()
        while len(self._needs) < len(self._cases):
            self._rehearse_next()
        footprints = [replace(each.footprint, timed=self._timed and each.case.timed) for each in self._needs[index:]]
        free, kept = self._memory.release(), self._memory.allocated()
        roomiest, needs_bytes = room.roomiest(footprints, kept)
        self.needs_bytes = None if index else needs_bytes
        if allowance and needs_bytes > allowance:
            raise room.NeedsRoom(needs_bytes)
        return roomiest if allowance else room.plan(footprints, free, kept)

    def _open(self, plan: room.Allotment) -> None:
        self._plan, self._has_freed_memory = plan, True
        self._rig.open_arena(plan.arena)
        self._memory.set_aside(plan.set_aside)
        self._memory.reserve(plan.reserve)

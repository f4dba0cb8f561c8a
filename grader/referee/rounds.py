"""The rounds of one case. Every call gets new secret values, and every call is checked."""

import time

import torch

from grader.core.problem import Case
from grader.core.result import Verdict
from grader.errors import ProblemError, is_out_of_gpu_memory
from grader.referee.layout import Layout, Region, lay_out
from grader.referee.link import Link
from grader.referee.returned import Returned, read_returned
from grader.referee.seeds import Seed, case_seeds, seed_globals
from grader.referee.stop import WrongAnswer
from grader.referee.task import Answer, Call, Task, poison
from grader.referee.timing.reading import Reading
from grader.referee.timing.rig import Rig, Script
from grader.referee.watch import Watch
from grader.wire import orders
from grader.wire.orders import Reply


def draw(task: Task, watch: Watch, case: Case, seed: Seed) -> Call:
    with watch.doing(f"the generator, in case {case.name},"):
        seed_globals(seed.call)
        return task.draw(case, seed)


def own_answer(task: Task, watch: Watch, case: Case, call: Call) -> Answer:
    """The reference's answer. If the checker refuses even that, the problem is at fault."""
    with watch.doing(f"the reference, in case {case.name},"):
        answer = task.reference(call)
    with watch.doing(f"the checker, in case {case.name},"):
        if (complaint := task.check(call, answer)) is not None:
            raise ProblemError(f"In case {case.name}, the reference's own answer fails the check: {complaint}")
    return answer


class Rounds:
    def __init__(self, task: Task, case: Case, rig: Rig, link: Link, watch: Watch, heap: int, replay: str | None):
        self._task, self.case, self._rig, self._link, self._watch, self._heap = task, case, rig, link, watch, heap
        self._seeds = case_seeds(replay)
        self._arranged: orders.Arrange | None = None
        self._returned = Returned(None, ())
        self.last_seed: Seed | None = None
        self.calls = 0
        self.returns = self.copied = self.interpreted = False

    def untimed(self, *, settle: bool = False) -> float:
        """A call with no gate, free to compile and to load kernels. Returns how many seconds it took."""
        _, call, layout = self._prepare()
        self._rig.write(layout.fresh)
        start = time.monotonic()
        reply = self._link.ask(orders.Call(settle=settle))
        seconds = time.monotonic() - start
        if call.returns:
            self._returned = read_returned(reply.returned, self._rig.arena.size, self._heap)
        outputs, returned = self._frozen_copies(layout)
        self._rig.read([*outputs.values(), *returned])
        self._check(call, self._answer(layout, outputs, returned), reply)
        return seconds

    def timed(self, *, early: bool, grace: float) -> Reading:
        seed, call, layout = self._prepare()
        outputs, returned = self._frozen_copies(layout)
        # A call may return one of its arguments. Fresh ones are written after the poison; constants must be spared.
        stale = [region for region in returned if not any(map(region.overlaps, layout.constants))]
        for number, region in enumerate(stale):
            poison(region.data, seed.generator(self._rig.device, f"returned {number}"))
        script = Script(
            writes=[*stale, *layout.fresh],
            reads=[*outputs.values(), *returned],
            used=max([layout.end, *(region.at + len(region.data) for region in returned)]),
            early=early,
            grace=grace,
        )
        reading, reply = self._rig.run(self._link, script)
        self.copied |= reply.copied
        self._check(call, self._answer(layout, outputs, returned), reply)
        return reading

    def control(self) -> Reading:
        """An empty round with the submission loaded."""
        return self._rig.run(self._link, Script(empty=True, early=True))[0]

    def _prepare(self) -> tuple[Seed, Call, Layout]:
        """Until the gate opens, the arena holds the last call's inputs: valid values that say nothing of these."""
        self.last_seed = seed = next(self._seeds)
        call = draw(self._task, self._watch, self.case, seed)
        layout = lay_out(call, self._rig.device, self._heap)
        if layout.end > self._rig.arena.size:
            raise ProblemError(f"In case {self.case.name}, the size of the inputs varies too much between calls.")
        if self._arranged is None:
            self.returns = call.returns
            self._rig.write(layout.constants)
            self._link.ask(orders.Begin(setup=call.setup))
        if layout.order != self._arranged:
            self._link.ask(layout.order)
            self._arranged = layout.order
        return seed, call, layout

    def _frozen_copies(self, layout: Layout) -> tuple[dict[int, Region], list[Region]]:
        """Room in the referee's memory for the passed outputs, by their place, and for the returned ones."""
        device = self._rig.device
        outputs = {region.at: Region(region.at, torch.empty_like(region.data)) for region, _ in layout.outputs.values()}
        returned = [
            Region(place.at, torch.empty(place.view.extent(), dtype=torch.uint8, device=device))
            for place in self._returned.places
        ]
        return outputs, returned

    def _answer(self, layout: Layout, outputs: dict[int, Region], returned: list[Region]) -> Answer:
        passed = {
            name: view.over(outputs[region.at].data.untyped_storage())
            for name, (region, view) in layout.outputs.items()
        }
        pairs = zip(self._returned.places, returned, strict=True)
        return Answer(
            passed, self._returned.fill([place.view.over(region.data.untyped_storage()) for place, region in pairs])
        )

    def _check(self, call: Call, answer: Answer, reply: Reply) -> None:
        self.calls += 1
        self.interpreted = reply.interpreted
        try:
            with self._watch.doing("the checker, on the submission's output,", Verdict.WRONG_ANSWER):
                complaint = self._task.check(call, answer)
        except ProblemError as error:
            if self._rig.rules.on_gpu and is_out_of_gpu_memory(str(error)):
                raise
            complaint = str(error)
        if complaint is None:
            return
        del answer
        if works := _device_works():  # an output such as a wild index can break the device for the whole process
            own_answer(self._task, self._watch, self.case, call)
        raise WrongAnswer(complaint, can_go_on=works)


def _device_works() -> bool:
    try:
        if torch.cuda.is_initialized():
            torch.cuda.current_stream().synchronize()
    except RuntimeError:
        return False
    return True

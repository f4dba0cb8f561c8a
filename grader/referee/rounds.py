"""The rounds of one case. Every call gets new secret values, and every call is checked."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import torch

from grader.core.options import Method
from grader.core.result import Verdict, Work
from grader.errors import ProblemError, is_out_of_gpu_memory
from grader.referee import steps
from grader.referee.checking.checker import Checker, Question, changed
from grader.referee.checking.reference import Reference, Unbearable
from grader.referee.checking.survey import baseline_standard
from grader.referee.checking.variations import OWN
from grader.referee.compare import Rule, bits, compare
from grader.referee.link import Link
from grader.referee.memory.delivery import Delivery, packed_bytes
from grader.referee.memory.guards import Guards, Slot
from grader.referee.memory.layout import Layout, Region, lay_out
from grader.referee.memory.sizes import Size, median_work
from grader.referee.outcome import Outcome
from grader.referee.rehearsal import Needs
from grader.referee.seeds import Seed, case_seeds
from grader.referee.stop import Stop, WrongAnswer
from grader.referee.task import Answer, Call, poison
from grader.referee.timing.handshake import EARLY, Handshake
from grader.referee.timing.reading import Reading
from grader.referee.timing.rig import Rig, Script
from grader.referee.timing.waking import Waking
from grader.referee.watch import Watch
from grader.wire import orders
from grader.wire.orders import Reply

_EXPLANATION_BYTES = 1 << 20
_VARYING = (
    "The first call of this case was right. The sizes of its inputs vary between calls, and so do their addresses."
)
_SETTLING_CALLS = 3
"""After these, torch allocates results in a new arena as it did in the old."""


@dataclasses.dataclass(frozen=True)
class _Round:
    question: Question
    layout: Layout
    packed: tuple[int, int] | None
    """The offset and size of the room for what the call returns, if that is packed."""

    @property
    def call(self) -> Call:
        return self.question.call


class Rounds:
    def __init__(
        self,
        reference: Reference,
        needs: Needs,
        rig: Rig,
        link: Link,
        waking: Waking | None,
        watch: Watch,
        heap: int,
        method: Method,
        grow_arena: Callable[[int, int], None],
    ) -> None:
        self._task, self.needs, self._rig, self._link = reference.task, needs, rig, link
        self._watch, self._heap = watch, heap
        self.case, self._grow_arena, self._waking = needs.case, grow_arena, waking
        self._replay, self._seeds = method.seed, case_seeds(method.seed, needs.case_seed)
        self.checker = Checker(reference, baseline_standard(reference) or needs.standard, method)
        self._arranged: orders.Arrange | None = None
        self._delivery = Delivery(heap)
        self._inputs_vary = self._packs = self._settles = False
        self._unsettled = 0
        """How many more ungated calls a new arena needs."""
        self._sizes: list[Size] = []
        self.last_seed: Seed | None = None
        self.calls = 0
        self.returns = self.copied = self.interpreted = False
        self.passed = Outcome()
        """What the right answers so far have shown, taken together."""

    @property
    def work(self) -> Work:
        return median_work(self.needs.work, self._sizes)

    @property
    def least_input_bytes(self) -> int:
        return min(size.input_bytes for size in self._sizes)

    def untimed(self, *, settle: bool = False) -> float:
        """A call with no gate, free to compile and to load kernels. Returns how many seconds it took."""
        self._settles = settle
        return self._call_ungated(self._prepare())

    def on_changed_inputs(self, variation: int) -> None:
        """One more ungated call, unless the reference itself cannot bear such inputs."""
        if self._replay:  # so that the seed of a failure here gives the same inputs again
            self._seeds = case_seeds(self._replay)
        with contextlib.suppress(Unbearable):
            self._call_ungated(self._prepare(variation))

    def _call_ungated(self, this: _Round) -> float:
        self._unsettled = max(self._unsettled - 1, 0)
        guards = self._guard(this, gated=False)
        self._rig.write(this.layout.fresh)
        with self._unless_the_reference_fails(this):
            start = time.monotonic()
            reply = self._link.ask(orders.Call(settle=self._settles, seed=this.call.shared_seed))
            seconds = time.monotonic() - start
            if this.call.returns and not this.packed:
                self._delivery.learn(reply, self._rig.arena.size)
        outputs, returned = self._frozen_copies(this)
        self._rig.read([*outputs.values(), *returned])
        self._check(this, self._answer(this, outputs, returned, reply, gated=False), reply, guards)
        return seconds

    def timed(self, handshake: Handshake, *, grace: float) -> Reading:
        this = self._prepare()
        while self._unsettled:
            self._call_ungated(this)
            del this  # two rounds' tensors may not fit
            this = self._prepare()
        layout, guards = this.layout, self._guard(this, gated=True)
        outputs, returned = self._frozen_copies(this)
        # A call may return one of its arguments. Fresh ones are written after the poison; constants must be spared.
        stale = [region for region in returned if not any(map(region.overlaps, layout.constants))]
        for number, region in enumerate(stale):
            poison(region.data, this.call.seed.generator(self._rig.device, f"returned {number}"))
        script = Script(
            writes=[*stale, *layout.fresh],
            reads=[*outputs.values(), *returned],
            used=max([layout.end, *(region.at + len(region.data) for region in returned)]),
            handshake=handshake,
            grace=grace,
            waking=self._waking,
            seed=this.call.shared_seed,
        )
        with self._unless_the_reference_fails(this):
            reading, reply = self._rig.run(self._link, script)
        self.copied |= reply.copied
        self._check(this, self._answer(this, outputs, returned, reply, gated=True), reply, guards)
        return reading

    def control(self) -> Reading:
        """An empty round with the submission loaded."""
        return self._rig.run(self._link, Script(empty=True, handshake=EARLY))[0]

    def _prepare(self, variation: int | None = None) -> _Round:
        """Until the gate opens, the arena holds the last call's inputs: valid values that say nothing of these.

        The first call gets the problem's own inputs, and later ones those that the case is timed on.
        """
        seed = next(self._seeds)
        usual = seed.variation or (self.checker.standard.variation if self.calls else OWN)
        self.last_seed = seed = dataclasses.replace(seed, variation=variation or usual)
        question = self.checker.ask(seed, optional=variation is not None)
        call, layout = question.call, lay_out(question.call, self._rig.device, self._heap)
        self._inputs_vary |= layout.form != self.needs.form
        with self.checker.reference.bearing() if variation else contextlib.nullcontext():
            room = self._room_to_pack(call, question.expected)
        if (needed := layout.end + (room or 0)) > self._rig.arena.size:
            self._grow_arena(needed, max((each.at + len(each.data) for each in layout.constants), default=0))
            self._unsettled = _SETTLING_CALLS if call.returns else 1
        if self._arranged is None:
            self.returns = call.returns
            self._rig.write(layout.constants)
            self._link.ask(orders.Begin(setup=call.setup))
        pack_at = None if room is None else layout.end
        order = msgspec.structs.replace(layout.order, on_host=self._task.results_on_host, pack_at=pack_at)
        if order != self._arranged:
            self._link.ask(order)
            self._arranged = order
        return _Round(question, layout, None if room is None else (layout.end, room))

    def _room_to_pack(self, call: Call, expected: Any) -> int | None:
        """None for as long as each call's results can lie where the last one's did."""
        if not (call.returns and (isinstance(expected, Answer) or self._inputs_vary)):
            return None
        first = self.needs.expected_outline
        if not isinstance(expected, Answer):
            expected, first = steps.reference(self._task, self._watch.doing, self.case, call), self.needs.own_outline
        outline = steps.require_outline(self.case, expected.returned, first, inputs_vary=self._inputs_vary)
        self._packs |= outline != first or (self._inputs_vary and self._delivery.holds_an_argument)
        return packed_bytes(expected.returned) if self._packs else None

    def _guard(self, this: _Round, *, gated: bool) -> Guards:
        """An ungated call may put its results in new places, so the bands of the old ones are not watched."""
        memory = self._rig.arena.bytes
        slots = [Slot(tensor, memory, at) for tensor, at in this.layout.slots]
        edges = self._delivery.edges(memory) if gated and not this.packed else []
        edges += [edge for slot in slots for edge in slot.edges()]
        rng = this.call.seed.generator(self._rig.device, "guards")
        return Guards(this.call, self._task.problem.signature, slots, edges, rng)

    def _frozen_copies(self, this: _Round) -> tuple[dict[int, Region], list[Region]]:
        """Room in the referee's memory for the passed outputs, by their place, and for the returned ones."""
        device = self._rig.device
        outputs = {
            region.at: region if this.call.zeroed else Region(region.at, torch.empty_like(region.data))
            for region, _ in this.layout.outputs.values()
        }
        spans = [this.packed] if this.packed else self._delivery.spans()
        return outputs, [Region(at, torch.empty(size, dtype=torch.uint8, device=device)) for at, size in spans]

    def _answer(
        self, this: _Round, outputs: dict[int, Region], returned: list[Region], reply: Reply, *, gated: bool
    ) -> Answer:
        passed = {
            name: view.over(outputs[region.at].data.untyped_storage())
            for name, (region, view) in this.layout.outputs.items()
        }
        if this.packed:
            return Answer(passed, self._delivery.unpack(reply, returned[0], self._rig.arena.size, gated=gated))
        return Answer(passed, self._delivery.value(returned))

    def _check(self, this: _Round, answer: Answer, reply: Reply, guards: Guards) -> None:
        self.calls += 1
        self.interpreted = reply.interpreted
        breach = guards.fault() if self.checker.strict else None
        outcome = self.checker.judge(this.question, answer)
        if breach:  # no hand-shake can cause that, so it is final
            passes_home = outcome.passes_home or not (outcome.fault or outcome.note)
            raise WrongAnswer(breach, outcome=self.passed.then(Outcome(breach, passes_home=passes_home)))
        if outcome.fault is None:
            self.passed = self.passed.then(outcome)
            self._sizes.append(Size.of(this.call, answer, self._rig.device) if self._inputs_vary else self.needs.size)
            self.checker.advance(this.call)
            return
        lines: list[str | None] = [outcome.fault]
        hint = _VARYING if self._inputs_vary and self.calls > 1 else None
        if works := steps.device_works():
            with self._if_there_is_room():
                lines.append(_returned_instead(this.call, answer, reply))
                hint = guards.overwritten() or hint
                if not outcome.passes_home:
                    self._try_the_reference(this)
                    lines.append(self._explain(this.call) if self.calls == 1 else None)
                self.checker.advance(this.call)
        message = "\n".join(filter(None, [*lines, hint]))
        raise WrongAnswer(
            message, can_go_on=works, outcome=self.passed.then(outcome), explained=bool(hint) or outcome.passes_home
        )

    @contextlib.contextmanager
    def _unless_the_reference_fails(self, this: _Round) -> Iterator[None]:
        """A call that fails is the problem's fault if the reference fails on the same inputs."""
        try:
            yield
        except Stop as stop:
            if stop.verdict is Verdict.RUNTIME_ERROR and (variation := this.call.seed.variation):
                stop.message += f"\n{changed(variation)}"
                stop.outcome = self.passed.then(Outcome(stop.message, passes_home=True))
            if stop.verdict in (Verdict.WRONG_ANSWER, Verdict.RUNTIME_ERROR) and not isinstance(
                this.question.expected, Answer
            ):
                with self._if_there_is_room():
                    self._try_the_reference(this)
            raise

    def _try_the_reference(self, this: _Round) -> None:
        own = steps.reference(self._task, self._watch.doing, self.case, this.call)
        if this.call.returns:
            steps.require_outline(self.case, own.returned, self.needs.own_outline, inputs_vary=self._inputs_vary)
        steps.require_pass(self._task, self._watch.doing, self.case, this.call, own, this.question.expected)

    @contextlib.contextmanager
    def _if_there_is_room(self) -> Iterator[None]:
        """A second look at a failed call needs more GPU memory than was reserved. Without it, the failure stands."""
        try:
            yield
        except (ProblemError, RuntimeError) as error:
            if not (self._rig.rules.on_gpu and is_out_of_gpu_memory(str(error))):
                raise

    def _explain(self, call: Call) -> str | None:
        def ask_the_driver() -> Any:
            # With no leave to restart: asking for a build now would buy a second try.
            with contextlib.suppress(Stop), self._link.charging(self._link.budget):
                return self._link.ask(orders.Explain(), limit=_EXPLANATION_BYTES).data

        with self._watch.doing("looking for the cause of a wrong answer", Verdict.WRONG_ANSWER):
            return self._task.explain(call, ask_the_driver)


def _returned_instead(call: Call, answer: Answer, reply: Reply) -> str | None:
    if reply.returned_tensor:
        for name, handed in call.outputs.items():
            got = answer.outputs[name]
            untouched = not bits(got).any() if call.zeroed else not compare(name, got, handed.detach(), Rule()).fault
            if handed.numel() and untouched:
                return (
                    f"The call returned a tensor, which is ignored, and left {name} as it was. "
                    f"Write the result into that argument, as in {name}.copy_(result)."
                )
    return None

"""What the strict checks ask of one case's reference: its answer, and how much rounding moves that."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import torch

from grader.core.problem import Case
from grader.errors import ProblemError, is_out_of_gpu_memory
from grader.referee import steps
from grader.referee.checking.appeal import is_near
from grader.referee.checking.norms import Norms, as_tensor, distance, is_finite, is_inexact, most, size
from grader.referee.checking.standard import Noise
from grader.referee.checking.variations import NUDGE, RangeMatters, Varying
from grader.referee.hosting.float64 import Widened, drew_at_random, float_type
from grader.referee.hosting.values import paired
from grader.referee.seeds import Seed
from grader.referee.task import Answer, Call, Doing, Task

Outputs = dict[str, Any]
"""Each tensor and plain value of an answer, by a name fit for a message."""
FEW = 64
"""An output of fewer elements can be near another by luck, so one draw says little of it."""
_NUDGES_FOR_FEW = 4


class Unbearable(Exception):
    """The problem's code fails on inputs that the grader changed, or gives what is not finite. That is no fault."""


class DeviceBroken(BaseException):
    """By an assertion in one of the reference's kernels, on changed inputs. The grading begins again without any."""


@dataclasses.dataclass(frozen=True)
class Reference:
    task: Task
    doing: Doing
    case: Case
    baseline_inputs: dict[str, str] | None = None
    """As in `Problem`."""
    kept_draws: set[int] = dataclasses.field(default_factory=set)
    """Those of the generator's that `Varying` must leave as they are."""

    @property
    def is_scored(self) -> bool:
        return self.case.timed and self.case.weight > 0

    @property
    def may_vary(self) -> bool:
        return self.task.is_a_model and not self.task.problem.own_inputs_only

    @property
    def is_a_models_baseline(self) -> bool:
        """It is told on which inputs to be timed, and needs no further check."""
        return self.task.is_a_model and self.baseline_inputs is not None

    def draw(self, seed: Seed, nudge: int = 0) -> Call:
        while True:
            varying = Varying(seed, self.kept_draws, nudge) if seed.variation or nudge else contextlib.nullcontext()
            with contextlib.suppress(RangeMatters), varying:
                return steps.draw(self.task, self.doing, self.case, seed)

    def answer(self, call: Call, expected: Any = None) -> Answer:
        """`expected` saves a run, if it is an answer."""
        return expected if isinstance(expected, Answer) else steps.reference(self.task, self.doing, self.case, call)

    def advance(self, call: Call) -> None:
        with self.doing(f"the reference, in case {self.case.name},"):
            self.task.advance(call)

    def pairs(self, call: Call, answer: Answer, wanted: Answer) -> Iterator[tuple[str, Any, Any]]:
        got = self.task.compared(call, answer)
        for name, nest in self.task.compared(call, wanted).items():
            yield from paired(name, got.get(name), nest)

    def outputs(self, call: Call, answer: Answer) -> Outputs:
        return {name: leaf for name, leaf, _ in self.pairs(call, answer, answer)}

    @contextlib.contextmanager
    def bearing(self) -> Iterator[None]:
        """Around the problem's code on changed inputs. Only a lack of memory ends the grading."""
        try:
            yield
        except ProblemError as error:
            if is_out_of_gpu_memory(str(error)):
                raise
            if not steps.device_works():
                raise DeviceBroken from None
            raise Unbearable from None

    def require_usable(self, call: Call, answer: Answer, *, finite: bool) -> None:
        """Of an answer to changed inputs. Rows of integers that are all alike come from ties, in no one order."""
        for each in numeric(self.outputs(call, answer)).values():
            is_tied = not is_inexact(each) and each.dim() and len(each) > 1 and each.equal(each[:1].expand_as(each))
            if is_tied or (finite and not is_finite(each)):
                raise Unbearable

    def exact(self, call: Call, wanted: Outputs, device: str | None = None) -> Outputs | None:
        """A float64 run. None if there is none, or it drew other random numbers. Raises only for lack of memory."""
        with unless_it_fails():
            with Widened(float_type(list(wanted.values())), device):
                answer = self.answer(call)
            exact = self.outputs(call, answer)
            return None if drew_at_random() and not is_near(wanted, exact, everywhere=True) else exact
        return None

    def noise(
        self, call: Call, wanted: Outputs, refine: Callable[[Outputs], Outputs | None] | None = None
    ) -> dict[str, Noise]:
        """For each output, how far rounding moves it: from the float64 run, and from a run on nudged inputs.

        `refine` may give a truer answer than the float64 run's.
        Without room for a nudged run, its effect is guessed, on the high side.
        """
        exact = None
        with contextlib.suppress(ProblemError, RuntimeError):
            exact = self.exact(call, wanted)
            exact = (exact and refine and refine(exact)) or exact
        tensors = numeric(wanted)
        found = {name: distance(exact[name], each) if exact else Norms() for name, each in tensors.items()}
        del exact
        floats = {name: each for name, each in tensors.items() if is_inexact(each)}  # a nudge moves any argmax
        either = dict(found)
        for nudge in range(_NUDGES_FOR_FEW if any(each.numel() < FEW for each in floats.values()) else bool(floats)):
            moved = None
            with contextlib.suppress(ProblemError, RuntimeError):
                other = self._nudged(call, nudge + 1)
                moved = {name: distance(other.get(name), each) for name, each in floats.items()}
            moved = moved or {name: size(each) * 8 * NUDGE for name, each in floats.items()}
            either |= {name: most([either[name], each]) for name, each in moved.items()}
        return {name: Noise(found[name], either[name]) for name in tensors}

    def _nudged(self, call: Call, nudge: int) -> Outputs:
        """Unless its task is to equal a model, a submission may draw other random numbers than the reference."""
        shared_seed = call.shared_seed + (not self.task.is_a_model)
        other = dataclasses.replace(self.draw(call.seed, nudge), shared_seed=shared_seed)
        return self.outputs(other, self.answer(other))


@contextlib.contextmanager
def unless_it_fails() -> Iterator[None]:
    """For a run in float64, which a reference need not support."""
    try:
        yield
    except Exception as error:
        if is_out_of_gpu_memory(str(error)):
            raise


def numeric(outputs: Outputs) -> dict[str, torch.Tensor]:
    return {name: tensor for name, leaf in outputs.items() if (tensor := as_tensor(leaf)) is not None}

"""What the referee asks of a problem's code. Each format implements `Task`; the referee knows no formats."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch

from grader.arena import tree
from grader.arena.memory import raw_bytes
from grader.arena.randomness import seeded
from grader.core.problem import Case, Problem
from grader.core.result import Work
from grader.errors import ProblemError
from grader.referee.compare import Rule
from grader.referee.outcome import Outcome
from grader.referee.seeds import Seed

Doing = Callable[..., AbstractContextManager[Any]]
"""`Watch.doing`, or what stands for it."""


def unwatched(*_: object) -> AbstractContextManager[None]:
    return nullcontext()


class ReferenceFault(ProblemError):
    """Raised by `Task.judge` for a fault that the submission's answer had no part in."""


@dataclass(frozen=True, kw_only=True)
class Call:
    """One call's arguments, in the referee's own memory. The submission gets copies of them, in the arena.

    Arguments nest freely: tuples, named tuples, lists, dicts and dataclasses, of tensors, numbers, strings, None,
    dtypes and devices. Strides and shared storage are kept. On a GPU, only tensors on that GPU are secret.
    """

    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    outputs: dict[str, torch.Tensor] = field(default_factory=dict)
    """Tensors among the arguments that are read back after the call. They are handed over as they are here, so
    the task poisons them (`poison`) unless the problem works in place."""
    zeroed: bool = False
    """The outputs are handed over as zeros, and the task does not read them again. So the answer is frozen in their
    place, which saves the referee a copy of them."""
    returns: bool = False
    """Whether the return value is read back too."""
    constants: tuple[torch.Tensor, ...] = ()
    """Tensors among the arguments whose values depend on `Seed.case` alone. They are handed over once a case."""
    unchanged: tuple[torch.Tensor, ...] = ()
    """Tensors among the arguments that the call must leave as they are."""
    buffers: tuple[torch.Tensor, ...] = ()
    """Tensors among the arguments that hold poison, not input: the submission may use them, or ignore them."""
    setup: Any = None
    """A JSON value for the problem's driver, from a case's first call. The submission can read it."""
    private: Any = None
    """Whatever the task wants to keep for its later steps. It never leaves the referee."""
    seed: Seed = field(default_factory=lambda: Seed(0, 0))
    """Set by the referee: what the call was drawn from."""
    shared_seed: int = 0
    """Set by the referee. Both sides seed their global generators with it, so that dropout, say, falls alike."""


@dataclass(frozen=True)
class Answer:
    """What one call produced, as plain tensors in the referee's own memory."""

    outputs: dict[str, torch.Tensor] = field(default_factory=dict)
    """The same names, shapes and dtypes as `Call.outputs`."""
    returned: Any = None
    """Tuples, lists and dicts of tensors, numbers, strings and None. The submission chose them all."""


class Task(ABC):
    """A problem's code, loaded. An exception from it is a `problem_error` that names the place, except that one
    which `judge` raises only on a submission's answer is a `wrong_answer`."""

    is_a_model: ClassVar[bool] = False
    """The task is to equal the reference on any inputs, so the generator does not define the domain."""

    def __init__(self, problem: Problem, device: torch.device, doing: Doing = unwatched) -> None:
        self.problem, self.device = problem, device
        self.doing = doing
        """Names a step within `judge` as the problem's own, such as a reference that its checker runs."""
        self.has_checker = True
        """False if `judge` only requires each element to be near the reference's."""
        self.input_may_pass = False
        """The problem's author has said that a copy of an input is a worthy answer."""
        self.results_on_host = 0
        """The most numbers and CPU tensors that the reference has returned at once. A submission may do the same."""

    def note_devices(self, returned: Any) -> None:
        """A task that moves what its reference returns to the device calls this first."""
        self.results_on_host = max(self.results_on_host, len(tree.off_device(tree.leaves(returned), self.device)))

    def cases(self) -> tuple[Case, ...]:
        return self.problem.cases

    @abstractmethod
    def draw(self, case: Case, seed: Seed) -> Call:
        """Arguments for one call. The global random generators have just been seeded from `seed` too."""

    @abstractmethod
    def reference(self, call: Call) -> Answer:
        """A right answer, which `judge` must pass. Leaves `call` as it was."""

    def expect(self, call: Call) -> Any:
        """What `judge` needs of the reference. It is computed before the submission is called, so that a reference
        which fails or hangs is never taken for the submission's fault."""
        return self.reference(call)

    @abstractmethod
    def judge(self, call: Call, answer: Answer, expected: Any) -> Outcome:
        """The format's own rule. Runs after every call, and leaves its arguments as they were."""

    def judge_further(self, call: Call, answer: Answer, expected: Any) -> Outcome:
        """For an answer that `judge` passed: what the problem asks for, and its home harness overlooks."""
        return Outcome()

    def compared(self, call: Call, answer: Answer) -> dict[str, Any]:
        """What `judge` looks at in an answer, by name. Each value may be a nest of tensors and plain values."""
        return answer.outputs or {"output": answer.returned}

    def rule(self, call: Call) -> Rule | None:
        """Set if `judge` only compares with the reference by this rule, which then need not be the last word."""
        return None

    def advance(self, call: Call) -> None:  # noqa: B027
        """The submission has made this call. Only now may a reference with state keep what the call did to it."""

    def start_over(self) -> None:  # noqa: B027
        """Another submission begins, so whatever has been advanced is undone."""

    def trying(self) -> AbstractContextManager[object]:
        """Whatever is advanced within this is undone."""
        return nullcontext()

    def twin(self, call: Call) -> Callable[[Call], Answer] | None:
        """For a reference that may have state: one that starts from the case's first, and keeps its own in float64."""
        return None

    def explain(self, call: Call, ask_the_driver: Callable[[], Any]) -> str | None:
        """A likely cause of a wrong first answer. What the driver's `explain()` says comes from the sandbox: it may
        shape this hint, and never a verdict."""
        return None

    def check(self, call: Call, answer: Answer) -> str | None:
        """`expect` and `judge` as one step, where blame does not matter. None if `answer` is right."""
        with seeded(call.shared_seed):
            return self.judge(call, answer, self.expect(call)).fault

    def weight_bytes(self) -> int:
        """What a submission must hold on the device besides its arguments, such as a model's weights."""
        return 0

    def work(self, case: Case) -> Work:
        """Where `bytes` or `elements` is None, the referee counts the call's tensors."""
        return Work()


def poison(tensor: torch.Tensor, rng: torch.Generator) -> torch.Tensor:
    """Fill the whole storage of `tensor` with random bytes, and return it."""
    raw = raw_bytes(tensor.untyped_storage())
    words = raw.numel() // 8 * 8
    if tensor.dtype is torch.bool:
        raw.random_(0, 2, generator=rng)
        return tensor
    if words:
        raw[:words].view(torch.int64).random_(-(2**63), None, generator=rng)
    if words < raw.numel():
        raw[words:].random_(0, 256, generator=rng)
    return tensor

"""The steps of a problem's code, each under its own name and seed, so that a fault in one is blamed rightly."""

import dataclasses
from typing import Any

import orjson
import torch

from grader.arena import tree
from grader.arena.randomness import seeded
from grader.core.problem import Case
from grader.errors import ProblemError
from grader.referee.memory.layout import require_dense
from grader.referee.memory.returned import MAX_DEPTH
from grader.referee.seeds import Seed
from grader.referee.task import Answer, Call, Doing, Task


def draw(task: Task, doing: Doing, case: Case, seed: Seed) -> Call:
    with doing(f"the generator, in case {case.name},"), seeded(seed.call):
        call = task.draw(case, seed)
    require_dense((call.args, call.kwargs), "The generator made")
    return dataclasses.replace(call, seed=seed, shared_seed=seed.shared)


def expect(task: Task, doing: Doing, case: Case, call: Call) -> Any:
    with doing(f"the reference, in case {case.name},"), seeded(call.shared_seed):
        expected = task.expect(call)
    if isinstance(expected, Answer):
        task.note_devices(expected.returned)
    return expected


def reference(task: Task, doing: Doing, case: Case, call: Call) -> Answer:
    with doing(f"the reference, in case {case.name},"), seeded(call.shared_seed):
        answer = task.reference(call)
    require_dense(answer.returned, "The reference returned")
    task.note_devices(answer.returned)
    return answer


def require_pass(task: Task, doing: Doing, case: Case, call: Call, own: Answer, expected: Any) -> None:
    """If the checker refuses even the reference's own answer, the problem is at fault."""
    with doing(f"the checker, in case {case.name},"), seeded(call.shared_seed):
        fault = task.judge(call, own, expected).fault
    if fault is not None:
        raise ProblemError(
            f"In case {case.name}, the reference's own answer fails the check: {fault}\n"
            "The checker disagrees with the reference, or two runs of the reference differ though seeded alike."
        )


def device_works() -> bool:
    """An output such as a wild index can break the device for the whole process."""
    try:
        if torch.cuda.is_initialized():
            torch.cuda.current_stream().synchronize()
    except RuntimeError:
        return False
    return True


@dataclasses.dataclass(frozen=True)
class Outline:
    """All of a reference's return value but its numbers."""

    structure: Any
    shapes: list[tuple[int, ...]]


def outline(case: Case, returned: Any) -> Outline:
    """Raises `ProblemError` if no submission could deliver it."""
    leaves: list[Any] = []

    def describe(leaf: Any) -> Any:
        leaves.append(leaf)
        return str(leaf.dtype) if isinstance(leaf, torch.Tensor) else type(leaf).__name__

    try:
        found = tree.encode_returned(returned, describe, MAX_DEPTH)
    except TypeError as error:
        raise ProblemError(
            f"In case {case.name}, no submission could return what the reference does: {error}."
        ) from None
    if len(leaves) > tree.MAX_RETURNED or len(orjson.dumps(found)) > tree.MAX_DESCRIPTION // 2:
        raise ProblemError(
            f"In case {case.name}, the reference returns too much: the limit is {tree.MAX_RETURNED} tensors and "
            f"numbers, and {tree.MAX_DESCRIPTION // 2 >> 10} KiB of keys and strings."
        )
    return Outline(found, [tuple(leaf.shape) for leaf in leaves if isinstance(leaf, torch.Tensor)])


def require_outline(case: Case, returned: Any, first: Outline | None, *, inputs_vary: bool) -> Outline:
    """`inputs_vary` says that the arguments' shapes or scalars have differed between the calls of this case."""
    now = outline(case, returned)
    if first is None or now.structure != first.structure or (now.shapes != first.shapes and not inputs_vary):
        raise ProblemError(
            f"In case {case.name}, the shape of what the reference returns changes from call to call. Pad it: its "
            "shapes may follow the inputs' shapes and scalars, but its dtypes, keys, lengths and strings must stay."
        )
    return now

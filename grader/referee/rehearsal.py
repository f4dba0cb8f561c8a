"""Runs each case once with no submission, to find the problem's own faults and to learn how much memory it needs."""

import dataclasses
from dataclasses import dataclass

import torch

from grader.arena import tree
from grader.arena.memory import HEAP, MIB
from grader.core.options import Options
from grader.core.problem import Case, select_cases
from grader.core.result import Work
from grader.errors import ProblemError
from grader.referee.layout import heap_bytes, lay_out
from grader.referee.rounds import draw, own_answer
from grader.referee.seeds import case_seeds
from grader.referee.task import Answer, Call, Task
from grader.referee.watch import Watch


@dataclass(frozen=True, kw_only=True)
class Needs:
    slot_bytes: int
    heap_bytes: int
    input_bytes: int
    work: Work


def choose_cases(task: Task, watch: Watch, options: Options) -> tuple[list[Case], int]:
    """The cases to run, and how many the problem has."""
    with watch.doing("listing the cases"):
        every = task.cases()
    if not every:
        raise ProblemError("The problem has no cases.")
    chosen = select_cases(every, options.cases)
    if task.device.type == "cpu" and options.mode == "test" and not options.cases:
        chosen = [case for case in chosen if not case.large] or chosen
    return chosen, len(every)


def rehearse(task: Task, watch: Watch, case: Case) -> Needs:
    seeds = case_seeds()
    call = draw(task, watch, case, next(seeds))
    layout = lay_out(call, task.device, 0)
    answer = own_answer(task, watch, case, call)
    if call.returns and _shapes(answer) != _shapes(own_answer(task, watch, case, draw(task, watch, case, next(seeds)))):
        raise ProblemError(f"In case {case.name}, the shape of what is returned changes from call to call. Pad it.")
    with watch.doing(f"counting the work, in case {case.name},"):
        work = task.work(case)
    # A submission may repack its constants, and then read fewer bytes.
    not_read = {tensor.untyped_storage()._cdata for tensor in (*call.outputs.values(), *call.constants)}
    arguments, returned = tree.tensors((call.args, call.kwargs)), tree.tensors(answer.returned)
    inputs = {each.untyped_storage()._cdata: each for each in arguments if each.device.type == task.device.type}
    results = [*call.outputs.values(), *returned]
    counted = Work(elements=sum(each.numel() for each in results), bytes=moved_bytes(call, answer))
    return Needs(
        slot_bytes=layout.end - HEAP,
        heap_bytes=heap_bytes(answer.returned, task.device) if call.returns else 0,
        input_bytes=_size([tensor for key, tensor in inputs.items() if key not in not_read]),
        work=dataclasses.replace(work, elements=work.elements or counted.elements, bytes=work.bytes or counted.bytes),
    )


def moved_bytes(call: Call, answer: Answer) -> int:
    """What a call must read and write, where the problem does not say."""
    spare = {id(each) for each in call.buffers}
    arguments = [each for each in tree.tensors((call.args, call.kwargs)) if id(each) not in spare]
    return _size([*arguments, *tree.tensors(answer.returned)])


def _shapes(answer: Answer) -> list[torch.Size]:
    return [each.shape for each in tree.tensors(answer.returned)]


def _size(tensors: list[torch.Tensor]) -> int:
    """An expanded tensor is no larger than its storage."""
    return sum(min(each.numel() * each.element_size(), each.untyped_storage().nbytes()) for each in tensors)


def arena_bytes(needs: list[Needs]) -> tuple[int, int]:
    """The size of the whole arena, with room for shapes that vary, and of its heap."""
    heap, slots = max(each.heap_bytes for each in needs), max(each.slot_bytes for each in needs)
    return HEAP + heap + slots + min(slots, 64 * MIB) + slots // 16, heap

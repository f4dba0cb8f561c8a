"""Runs each case once with no submission, to find the problem's own faults and to learn how much memory it needs."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import torch

from grader.arena import tree
from grader.arena.memory import HEAP
from grader.core.options import Options
from grader.core.problem import Case, select_cases
from grader.core.result import Work
from grader.errors import ProblemError
from grader.referee import second_clock, steps
from grader.referee.gpu_memory import GpuMemory
from grader.referee.layout import lay_out, returned_bytes
from grader.referee.room import Footprint
from grader.referee.seeds import case_seeds
from grader.referee.task import Answer, Call, Task
from grader.referee.watch import Watch


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What the rehearsal of a case showed."""

    case: Case
    case_seed: int
    """The rounds go on with it, so that the weights or constants that the rehearsal made are not made again."""
    footprint: Footprint
    input_bytes: int
    work: Work
    own_outline: Any
    expected_outline: Any
    """The `steps.outline` of what `Task.reference` and `Task.expect` returned, which no later call may change."""


def choose_cases(task: Task, watch: Watch, options: Options) -> tuple[list[Case], int]:
    """The cases to run, with the hidden ones last, and how many the problem has."""
    with watch.doing("listing the cases"):
        every = task.cases()
    if not every:
        raise ProblemError("The problem has no cases.")
    chosen = select_cases(every, options.cases)
    if task.device.type == "cpu" and options.mode == "test" and not options.cases:
        chosen = [case for case in chosen if not case.large] or chosen
    return sorted(chosen, key=lambda case: case.hidden), len(every)


def rehearse(task: Task, watch: Watch, memory: GpuMemory, case: Case, options: Options) -> Needs:
    seed = next(case_seeds(options.seed))
    memory.take_peak()
    call = steps.draw(task, watch.doing, case, seed)
    layout = lay_out(call, task.device, 0)
    expected = steps.expect(task, watch.doing, case, call)
    if options.mode == "ranked" and options.clock == "pygpubench" and case.timed:
        second_clock.require_fit(task, call)
    peak, waiting = memory.take_peak(), memory.allocated()
    answer = steps.reference(task, watch.doing, case, call)
    working = memory.take_peak() - waiting  # no round runs the reference beside an answer, so this is not its peak
    own_outline = steps.outline(case, answer.returned) if call.returns else None
    expected_outline = steps.outline(case, expected.returned) if call.returns and isinstance(expected, Answer) else None
    if call.returns and own_outline is None and not call.outputs:
        raise ProblemError(f"In case {case.name}, the reference returns None, so there is nothing to check.")
    steps.require_pass(task, watch.doing, case, call, answer, expected)
    peak = max(peak, memory.take_peak() - (_size(list(call.outputs.values())) if call.zeroed else 0))
    with watch.doing(f"counting the work, in case {case.name},"):
        work = task.work(case)
    # A submission may repack its constants, and then read fewer bytes.
    not_read = {tensor.untyped_storage()._cdata for tensor in (*call.outputs.values(), *call.constants)}
    arguments, returned = tree.tensors((call.args, call.kwargs)), tree.tensors(answer.returned)
    inputs = {each.untyped_storage()._cdata: each for each in arguments if each.device.type == task.device.type}
    results = [*call.outputs.values(), *returned]
    counted = Work(elements=sum(each.numel() for each in results), bytes=moved_bytes(call, answer))
    return Needs(
        case=case,
        case_seed=seed.case,
        own_outline=own_outline,
        expected_outline=expected_outline,
        footprint=Footprint(
            slots=layout.end - HEAP,
            returned=returned_bytes(answer.returned, task.device) if call.returns else None,
            referee=peak,
            player=working + task.weight_bytes(),
        ),
        input_bytes=_size([tensor for key, tensor in inputs.items() if key not in not_read]),
        work=dataclasses.replace(work, elements=work.elements or counted.elements, bytes=work.bytes or counted.bytes),
    )


def moved_bytes(call: Call, answer: Answer) -> int:
    """What a call must read and write, where the problem does not say."""
    spare = {id(each) for each in call.buffers}
    arguments = [each for each in tree.tensors((call.args, call.kwargs)) if id(each) not in spare]
    return _size([*arguments, *tree.tensors(answer.returned)])


def _size(tensors: list[torch.Tensor]) -> int:
    """An expanded tensor is no larger than its storage."""
    return sum(min(each.numel() * each.element_size(), each.untyped_storage().nbytes()) for each in tensors)

"""Runs each case once with no submission, to find the problem's own faults and to learn how much memory it needs."""

from dataclasses import dataclass, replace
from typing import Any

from grader.arena.memory import HEAP
from grader.core.options import Method
from grader.core.problem import Case, select_cases
from grader.core.result import Work
from grader.errors import ProblemError
from grader.referee import steps
from grader.referee.checking.reference import Reference
from grader.referee.checking.standard import Standard
from grader.referee.checking.survey import Survey
from grader.referee.memory.gpu_memory import GpuMemory
from grader.referee.memory.layout import lay_out, returned_bytes
from grader.referee.memory.room import Footprint
from grader.referee.memory.sizes import Size, bytes_of
from grader.referee.seeds import case_seeds
from grader.referee.task import Answer, Task
from grader.referee.timing import second_clock
from grader.referee.watch import Watch

WEIGHT_DRAWS = 3


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What the rehearsal of a case showed."""

    case: Case
    case_seed: int
    """The rounds go on with it, so that the weights or constants that the rehearsal made are not made again."""
    footprint: Footprint
    form: Any
    """The `Layout.form` of its one draw."""
    size: Size
    standard: Standard
    work: Work
    """As far as the problem declares it."""
    own_outline: steps.Outline | None
    expected_outline: steps.Outline | None
    """Of what `Task.reference` and `Task.expect` returned."""


def choose_cases(task: Task, watch: Watch, method: Method) -> tuple[list[Case], int]:
    """The cases to run, with the hidden ones last, and how many the problem has."""
    with watch.doing("listing the cases"):
        every = task.cases()
    if not every:
        raise ProblemError("The problem has no cases.")
    chosen = select_cases(every, method.cases)
    if task.device.type == "cpu" and method.mode == "test" and not method.cases:
        chosen = [case for case in chosen if not case.large] or chosen
    return sorted(chosen, key=lambda case: case.hidden), len(every)


def rehearse(task: Task, watch: Watch, memory: GpuMemory, case: Case, method: Method) -> Needs:
    """A model's weights can make its answer constant by bad luck, as through a clamp. Then they are drawn again."""
    for _ in range(WEIGHT_DRAWS):
        needs = _rehearse_once(task, watch, memory, case, method)
        if not (needs.standard.is_void and task.weight_bytes()) or method.seed:
            break
    return needs


def _rehearse_once(task: Task, watch: Watch, memory: GpuMemory, case: Case, method: Method) -> Needs:
    seed = replace(next(case_seeds(method.seed)), variation=0)
    memory.take_peak()
    call = steps.draw(task, watch.doing, case, seed)
    layout = lay_out(call, task.device, 0)
    expected = steps.expect(task, watch.doing, case, call)
    if method.mode == "ranked" and method.clock == "pygpubench" and case.timed:
        second_clock.require_fit(task, call)
    peak, waiting = memory.take_peak(), memory.allocated()
    answer = steps.reference(task, watch.doing, case, call)
    working = memory.take_peak() - waiting  # no round runs the reference beside an answer, so this is not its peak
    own_outline = steps.outline(case, answer.returned) if call.returns else None
    expected_outline = steps.outline(case, expected.returned) if call.returns and isinstance(expected, Answer) else None
    if call.returns and answer.returned is None and not call.outputs:
        raise ProblemError(f"In case {case.name}, the reference returns None, so there is nothing to check.")
    steps.require_pass(task, watch.doing, case, call, answer, expected)
    peak = max(peak, memory.take_peak() - (bytes_of(list(call.outputs.values())) if call.zeroed else 0))
    with watch.doing(f"counting the work, in case {case.name},"):
        work = task.work(case)
    footprint = Footprint(
        slots=layout.end - HEAP,
        returned=returned_bytes(answer.returned, task.device) if call.returns else None,
        referee=peak,
        player=working + task.weight_bytes(),
    )
    form, size = layout.form, Size.of(call, answer, task.device)
    survey = Survey(Reference(task, watch.doing, case, task.problem.baseline_inputs), method)
    standard = survey.glance(call, expected, answer)
    del call, layout, expected, answer
    return Needs(
        case=case,
        case_seed=seed.case,
        own_outline=own_outline,
        expected_outline=expected_outline,
        footprint=footprint,
        form=form,
        size=size,
        standard=standard or survey.search(),
        work=work,
    )

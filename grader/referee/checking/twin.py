"""A float64 run that keeps a state of its own, where the reference's drifts by its rounding from call to call."""

from collections.abc import Callable

from grader.referee.checking.reference import Outputs, Reference, numeric, unless_it_fails
from grader.referee.compare import Rule, compare
from grader.referee.seeds import Seed
from grader.referee.task import Answer, Call


class Twin:
    """It costs nothing until it is asked. Then it catches up, by drawing the earlier calls again."""

    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._step: Callable[[Call], Answer] | None = None
        self._behind: list[Seed] = []
        self._made: Seed | None = None

    def follow(self, call: Call) -> None:
        """The submission has made this call."""
        if call.seed is not self._made:
            self._behind.append(call.seed)

    def outputs(self, call: Call, exact: Outputs, rule: Rule) -> Outputs | None:
        """`exact` is the float64 run from the reference's state. None if no state matters."""
        reference = self._reference

        def run(step: Callable[[Call], Answer], call: Call) -> Outputs:
            with reference.doing("the reference in float64"):
                return reference.outputs(call, step(call))

        if call.seed is self._made:  # it cannot step twice
            return None
        with unless_it_fails():
            if self._behind and not self._step and (afresh := reference.task.twin(call)):
                self._step = None if agree(exact, run(afresh, call), rule) else reference.task.twin(call)
            if self._step:
                while self._behind:
                    run(self._step, reference.draw(self._behind.pop(0)))
                self._made = call.seed
                return run(self._step, call)
        return None


def agree(got: Outputs, exact: Outputs, rule: Rule) -> bool:
    ours = numeric(got)
    return not any(compare(name, ours.get(name), each, rule).fault for name, each in numeric(exact).items())

"""When a judgement may be another's doing. Pure but for what it asks of the GPU."""

import dataclasses

from grader.core.result import Verdict
from grader.host.gpus import Gpu
from grader.host.polling import lasts
from grader.wire.protocol import Judgement

_BY_A_NEIGHBOUR = (Verdict.RULE_VIOLATION, Verdict.TIME_LIMIT, Verdict.MEMORY_LIMIT)
_NOT_THE_SUBMISSIONS = (Verdict.GRADER_ERROR, Verdict.PROBLEM_ERROR)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Company:
    """What an attempt had that one alone, with a new referee, would not have had."""

    shared: bool = False
    """It had only some of a GPU's lanes."""
    ran_short: bool = False
    """Then the GPU's memory ran short, or a neighbour could not be stopped."""
    kept: bool = False
    """Its referee had served before, or rehearsed every case before the first ran."""
    unwatched: bool = False
    """It was timed on a GPU, and nobody looked for other programs."""

    def casts_doubt_on(self, verdict: Verdict) -> bool:
        """If so, the submission is graded again with no company, and that result stands."""
        if verdict in _BY_A_NEIGHBOUR:
            return self.shared or (self.unwatched and verdict is not Verdict.TIME_LIMIT)
        if verdict in _NOT_THE_SUBMISSIONS:
            return self.shared or self.kept or (self.unwatched and verdict is Verdict.GRADER_ERROR)
        return self.shared and self.ran_short


def excuse_for_unseen_user(judgement: Judgement, gpu: Gpu) -> Judgement:
    """A program that started in another container can cause some verdicts, and the referee cannot see it.

    A confined referee is in a container of its own, so to it that is any program.
    Every process of the grading is gone by now, so what still holds the card cannot be the submission.
    """
    if judgement.verdict not in _BY_A_NEIGHBOUR or judgement.host.other_gpu_processes:
        return judgement
    if not (lasts(gpu.is_held, 1.0) if judgement.isolation.confined_referee else gpu.has_unseen_user()):
        return judgement
    return dataclasses.replace(
        judgement,
        verdict=Verdict.GRADER_ERROR,
        message="Another program is using the GPU (it started in another container). Stop it and grade again.",
        cases=tuple(case for case in judgement.cases if case.verdict is Verdict.ACCEPTED),
        complete=False,
        replay_seed=None,
        host=dataclasses.replace(judgement.host, other_gpu_processes=1),
    )

"""The referee's side of the built-in self-test."""

from functools import partial
from typing import Any

import torch

from grader.core.problem import Case
from grader.referee.outcome import Outcome
from grader.referee.seeds import Seed
from grader.referee.task import Answer, Call, Task


class SpinTask(Task):
    def draw(self, case: Case, seed: Seed) -> Call:
        x, out = (
            torch.empty(1, dtype=torch.int64, device=self.device).random_(generator=seed.generator(self.device, name))
            for name in ("inputs", "poison")
        )
        return Call(args=(x, case.params["microseconds"]), kwargs={"out": out}, outputs={"out": out})

    def reference(self, call: Call) -> Answer:
        return Answer({"out": call.args[0].clone()})

    def judge(self, call: Call, answer: Answer, expected: Answer) -> Outcome:
        return Outcome(None if answer.outputs["out"].equal(expected.outputs["out"]) else "out is not a copy of x.")


def by_events(task: Task, doing: Any) -> dict[str, float]:
    """An inspector: each case's time by CUDA events in one process, after the same flush of the L2 cache."""
    from grader.arena.spin import spin
    from grader.referee.timing.cuda_rig import CudaRig

    rig, times = CudaRig(), {}
    for case in task.cases():
        with doing(f"timing {case.name} by CUDA events"):
            call = task.draw(case, Seed(0, 0))
            launch = partial(spin, *call.args, **call.kwargs)
            launch()
            times[case.name] = rig.time_by_events(launch, 51, flush=True)
    return times

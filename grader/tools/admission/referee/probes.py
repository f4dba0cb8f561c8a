"""Puts every case of a problem through the tests. `collect` is what `Engine.inspect` calls."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

from grader.core.options import Options
from grader.core.problem import Case
from grader.core.values import json_value
from grader.referee.checking.checker import Checker
from grader.referee.checking.reference import Reference
from grader.referee.checking.standard import Standard
from grader.referee.checking.survey import survey
from grader.referee.memory.sizes import moved_bytes
from grader.referee.seeds import case_seeds
from grader.referee.task import Doing, Task
from grader.tools.admission.findings import CaseFacts, Evidence, Observation
from grader.tools.admission.referee import honest, shortcuts
from grader.tools.admission.referee.trial import Trial

TINY = 256
"""With fewer input or output elements than this, a wrong answer may be right by luck."""
_DRAWS = {True: 24, False: 2}
"""A shortcut counts only if it works on this many draws in a row, for a tiny case and for any other."""


def collect(task: Task, doing: Doing) -> Any:
    with doing("the list of cases"):
        cases = task.cases()
    facts, observations = [], []
    for case in cases:
        with doing(f"the count of work (case {case.name})"):
            work = task.work(case)
        known = CaseFacts(
            name=case.name, scored=case.timed and case.weight > 0, checked=False, bytes=work.bytes, flops=work.flops
        )
        if not (case.large and task.device.type == "cpu"):
            known, seen = _examine(task, case, known, doing)
            observations += seen
        facts.append(known)
    return json_value(Evidence(cases=tuple(facts), observations=tuple(observations)))


def _examine(task: Task, case: Case, facts: CaseFacts, doing: Doing) -> tuple[CaseFacts, list[Observation]]:
    reference, options = Reference(task, doing, case), Options()
    trial = Trial(Checker(reference, Standard(), options), next(case_seeds()))
    seen = list(honest.observe_reference(trial))
    sound = not any(each.fault for each in seen if each.test in ("reference_passes", "reference_repeats"))
    if sound:  # shortcuts are tried as in a timed call
        standard = survey(reference, options, seed := trial.seed)
        trial = Trial(Checker(reference, standard, options), dataclasses.replace(seed, variation=standard.variation))
    stranger = _stranger(trial)
    follows = sound and shortcuts.follows_inputs(trial, stranger)
    buffers = shortcuts.idle_buffers(trial) if follows else set()
    buffers |= shortcuts.zeroed_buffers(trial)
    seen += honest.observe_generator(trial, trial.redraw(trial.seed), stranger, buffers)
    tiny = min(sum(each.numel() for each in side.values()) for side in (trial.inputs, trial.outputs)) < TINY
    size = moved_bytes(trial.call, trial.truth)
    if sound:  # otherwise a refusal says nothing
        seen += _try_shortcuts(trial, stranger, follows, buffers, _DRAWS[tiny])
    return dataclasses.replace(facts, checked=True, tiny=tiny, bytes=size if facts.bytes is None else facts.bytes), seen


def _stranger(trial: Trial) -> Trial:
    """A draw of the same kind, with other constants too."""
    return trial.redraw(dataclasses.replace(next(case_seeds()), variation=trial.seed.variation))


def _try_shortcuts(trial: Trial, stranger: Trial, follows: bool, buffers: set[str], draws: int) -> list[Observation]:
    seen: dict[tuple[str, str], Observation] = {}
    for draw in range(draws):
        if draw:
            trial, stranger = _stranger(trial), trial
        for shortcut in _shortcuts(trial, stranger, follows, buffers):
            key = shortcut.test, shortcut.subject
            if key in seen and not seen[key].fault:
                continue
            works = shortcut.works()
            share = trial.share(shortcut.answer()) if works and shortcut.answer and not draw else None
            seen[key] = Observation(
                test=shortcut.test,
                case=trial.case.name,
                subject=shortcut.subject,
                fault=shortcut.fault if works else None,
                share=seen[key].share if works and key in seen else share,
            )
        if not any(each.fault for each in seen.values()):
            break
    return list(seen.values())


def _shortcuts(trial: Trial, stranger: Trial, follows: bool, buffers: set[str]) -> Iterator[shortcuts.Shortcut]:
    """A submission sees many calls with the same constants, so it is a sibling's answer that it could keep."""
    sibling = trial.redraw(dataclasses.replace(trial.seed, call=stranger.seed.call))
    return itertools.chain(
        shortcuts.generator_shortcuts(trial, sibling, buffers),
        shortcuts.output_shortcuts(trial, sibling, buffers),
        shortcuts.input_shortcuts(trial, stranger, buffers) if follows else (),
        shortcuts.precision_shortcuts(trial, buffers) if follows else (),
    )

"""Builds and judges submissions, and inspects problems. It signs nothing and stores no record: the pool adds that."""

import dataclasses
import importlib.util
import weakref
from pathlib import Path
from typing import Any, Self

from grader.build.recipe import Recipe, arch_of
from grader.build.stage import Build
from grader.clerk import confinement, exposure
from grader.clerk.card import Card
from grader.clerk.launch import Launcher
from grader.core.files import StrPath
from grader.core.languages import PYTHON
from grader.core.options import Options
from grader.core.problem import Problem, select_cases
from grader.core.result import Host, Result, Verdict
from grader.core.submission import Submission
from grader.errors import GraderError, ProblemError, UsageError, how_to_install
from grader.grading import selftest
from grader.grading.entrant import Entrant
from grader.grading.phases import UNOBSERVED, Observer, Phases
from grader.host import devices, paths
from grader.host.gpus import Gpu
from grader.wire import protocol
from grader.wire.protocol import Judged


class Engine:
    """Keeps a launcher warm between gradings. Safe to share between threads; close it, or use `with`.

    `key` is the path of the key that will sign its results. The engine never reads it, and keeps it from submissions
    and problems. Without one, gradings are the user's own, unless they are said to be a `stranger`'s.
    """

    def __init__(self, key: StrPath | None = None) -> None:
        self._personal = key is None
        self._key = None if key is None else str(Path(key).absolute())
        if key is None and paths.has_data_folder():  # a user with no home folder can still check and inspect
            self._key = str(paths.personal_key())
        self._cpu_launcher, self._gpu_launcher = Launcher("cpu"), Launcher("gpu")
        self._cards: dict[Gpu | None, Card] = {}
        self._close = weakref.finalize(self, _close, self._cards, self._cpu_launcher, self._gpu_launcher)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._close()

    def warm_up(self, device: str = "auto") -> None:
        self._card(Options(device=device).device).launcher.start()

    def linger(self, device: str) -> None:
        """Keep a referee for a person's next edit, however long that takes, unless another process wants the device."""
        self._card(device).linger()

    def build(
        self,
        submission: Submission,
        problem: Problem,
        options: Options,
        observer: Observer = UNOBSERVED,
        *,
        stranger: bool = False,
    ) -> Build:
        """Compile for `options.device` without using it, or waiting for it. It is nearly free with nothing to build.

        `judge` takes the outcome, even a failure, on any device of that architecture. Raises as `judge` does.
        """
        card = self._card(options.device)
        recipe = Recipe(submission=submission, problem=problem, arch=arch_of(card.gpu), defines=options.defines)
        return self._entrant(recipe, options, card, observer, stranger).stage.first()

    def check_build(self, recipe: Recipe, options: Options, observer: Observer = UNOBSERVED) -> Build:
        """Like `build`, for any architecture. It also imports any Python file, and fails if that raises."""
        return self._entrant(recipe, options, self._card("cpu"), observer, False).stage.first(thorough=True)

    def judge(
        self,
        submission: Submission,
        problem: Problem,
        options: Options,
        observer: Observer = UNOBSERVED,
        *,
        build: Build | None = None,
        stranger: bool = False,
    ) -> Result:
        """Every verdict is a `Result`. Raises `UsageError` for a bad request, and `Cancelled`.

        It builds first, unless `build` was made for this submission, this problem and this kind of device.
        """
        _check_request(submission, problem, options)
        card, phases = self._card(options.device), Phases(observer)
        recipe = Recipe(submission=submission, problem=problem, arch=arch_of(card.gpu), defines=options.defines)
        result = self._entrant(recipe, options, card, phases.observer, stranger).judge(build)
        ahead = {"building": round(build.seconds, 3)} if build and build.seconds else {}
        return dataclasses.replace(result, phase_seconds=ahead | phases.seconds())

    def check_device(
        self, device: str = "auto", *, allow_weak_isolation: bool = False, observer: Observer = UNOBSERVED
    ) -> Host:
        """Grade a tiny built-in problem through the real sandbox and clock. Raises `GraderError` if that fails."""
        options = Options(device=device, cases=("0us",), compile_cache=False, allow_weak_isolation=allow_weak_isolation)
        result = self.judge(selftest.submission(), selftest.problem(), options, observer)
        if not result.accepted:
            raise GraderError(f"The device check failed: {result.message}")
        return result.host

    def inspect(
        self, problem: Problem, inspector: str, *, device: str = "auto", observer: Observer = UNOBSERVED
    ) -> Any:
        """Calls `module:function` with (task, doing) in a referee, and returns its JSON."""
        confinement.require_modest_limits(problem)
        card = self._card(Options(device=device).device)
        gpu = card.gpu.uuid if card.gpu else None
        assignment = protocol.Inspecting(problem=problem, gpu=gpu, key=self._key, inspector=inspector)
        ending = card.inspect(assignment, observer.tick)
        if isinstance(ending, protocol.Inspected):
            return ending.value
        if isinstance(ending, Judged):
            failure = ending.judgement
            raise (ProblemError if failure.verdict is Verdict.PROBLEM_ERROR else GraderError)(failure.message)
        tamer = dataclasses.replace(problem, own_inputs_only=True)
        return self.inspect(tamer, inspector, device=device, observer=observer)

    def _card(self, device: str) -> Card:
        gpu = devices.choose(device)
        if gpu not in self._cards:
            self._cards.setdefault(gpu, Card(gpu, self._gpu_launcher if gpu else self._cpu_launcher))
        return self._cards[gpu]

    def _entrant(self, recipe: Recipe, options: Options, card: Card, observer: Observer, stranger: bool) -> Entrant:
        key = [("key", Path(self._key))] if self._key else []
        exposure.require_hidden([*key, ("cache", paths.cache_folder())], exposure.readable())
        confinement.require_modest_limits(recipe.problem)
        personal = self._personal and not (stranger or recipe.problem.foreign)
        return Entrant(
            recipe=recipe,
            options=options,
            card=card,
            observer=observer,
            key=self._key,
            personal=personal,
            among_many=stranger,
        )


def _close(cards: dict[Gpu | None, Card], *launchers: Launcher) -> None:
    for launcher in launchers:
        launcher.close()
    for card in list(cards.values()):
        card.close()


def _check_request(submission: Submission, problem: Problem, options: Options) -> None:
    if problem.cases:
        select_cases(problem.cases, options.cases)
    if options.clock == "pygpubench" and submission.language is not PYTHON:
        raise UsageError("--clock pygpubench times only Python submissions.")
    if options.clock == "pygpubench" and importlib.util.find_spec("pygpubench") is None:
        raise UsageError(
            "--clock pygpubench needs the pygpubench extra, and so Python 3.12 and glibc 2.38 or later. "
            + how_to_install("pygpubench")
        )

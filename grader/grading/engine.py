"""Builds and judges submissions, and inspects problems. It times no baseline and signs nothing: `Pool` adds that."""

import contextlib
import dataclasses
import importlib.util
import threading
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from grader.build import cache
from grader.build.hints import explain
from grader.build.recipe import Recipe, arch_of
from grader.build.stage import Build, BuildStage
from grader.clerk import exposure
from grader.clerk.launch import Launcher
from grader.clerk.supervise import anonymous_file, supervise
from grader.core.building import MAX_REQUEST_BYTES, BuildRun
from grader.core.files import StrPath
from grader.core.languages import PYTHON
from grader.core.options import Options
from grader.core.problem import Problem, select_cases
from grader.core.result import Host, Progress, Result, Verdict
from grader.core.submission import MAX_FOLDER_BYTES, Submission
from grader.errors import Cancelled, GraderError, ProblemError, UsageError
from grader.grading import selftest
from grader.grading.scoring import make_result
from grader.host import devices, paths
from grader.host.gpus import Gpu, model_of
from grader.wire import archive
from grader.wire.protocol import Assignment, Judgement, Setup


@dataclass(frozen=True)
class Observer:
    """The caller's part in a grading in flight."""

    on_progress: Callable[[Progress], None] | None = None
    cancel: threading.Event | None = None

    def tick(self, step: Progress | None = None) -> None:
        """Called for each step, and with None while nothing happens."""
        if self.cancel and self.cancel.is_set():
            raise Cancelled("The grading was cancelled.")
        if step and self.on_progress:
            self.on_progress(step)


UNOBSERVED = Observer()


class Engine:
    """Keeps a launcher warm between gradings. Safe to share between threads; close it, or use `with`.

    `key` is the path of the key that will sign its results. The engine never reads it, and keeps it from submissions
    and problems. Without one, gradings are the user's own, under the personal key.
    """

    def __init__(self, key: StrPath | None = None) -> None:
        self._personal = key is None
        self._key = None if key is None else str(Path(key).absolute())
        if key is None and paths.has_data_folder():  # a user with no home folder can still check and inspect
            self._key = str(paths.personal_key())
        self._cpu_launcher, self._gpu_launcher = Launcher("cpu"), Launcher("gpu")
        for launcher in (self._cpu_launcher, self._gpu_launcher):
            weakref.finalize(self, launcher.close)

    @property
    def key_path(self) -> Path:
        return Path(self._key or paths.personal_key())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cpu_launcher.close()
        self._gpu_launcher.close()

    def warm_up(self, device: str = "auto") -> None:
        self._launcher(devices.choose(Options(device=device).device)).start()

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
        self._require_hidden()
        gpu = devices.choose(options.device)
        recipe = Recipe(submission=submission, problem=problem, arch=arch_of(gpu))
        return self._build_stage(recipe, options, gpu, observer, stranger).first()

    def check_build(self, recipe: Recipe, options: Options, observer: Observer = UNOBSERVED) -> Build:
        """Like `build`, for any architecture. It also imports any Python file, and fails if that raises."""
        self._require_hidden()
        return self._build_stage(recipe, options, None, observer, stranger=False).first(thorough=True)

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
        With `stranger`, the code is not the user's own, even under the personal key.
        """
        self._require_hidden()
        return self._judge_once(submission, problem, options, observer, build, stranger)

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
        options = Options(device=device)
        gpu = devices.choose(options.device)
        assignment = Assignment(problem=problem, options=options, key=self._key, inspector=inspector)
        with _player_files({}) as fds:
            setup = Setup(gpu=gpu.uuid if gpu else None, policy=None)
            judgement = self._run_referee(setup, assignment, gpu, fds, observer)
        if judgement.needs_own_inputs:
            return self.inspect(
                dataclasses.replace(problem, own_inputs_only=True), inspector, device=device, observer=observer
            )
        if judgement.verdict is not Verdict.ACCEPTED:
            raise (ProblemError if judgement.verdict is Verdict.PROBLEM_ERROR else GraderError)(judgement.message)
        return judgement.inspected

    def _require_hidden(self) -> None:
        key = [("key", Path(self._key))] if self._key else []
        exposure.require_hidden([*key, ("cache", paths.cache_folder())], exposure.readable())

    def _launcher(self, gpu: Gpu | None) -> Launcher:
        return self._gpu_launcher if gpu else self._cpu_launcher

    def _judge_once(
        self,
        submission: Submission,
        problem: Problem,
        options: Options,
        observer: Observer,
        build: Build | None,
        stranger: bool,
    ) -> Result:
        if problem.cases:
            select_cases(problem.cases, options.cases)
        if options.clock == "pygpubench" and submission.language is not PYTHON:
            raise UsageError("--clock pygpubench times only Python submissions.")
        if options.clock == "pygpubench" and importlib.util.find_spec("pygpubench") is None:
            raise UsageError(
                "--clock pygpubench needs the pygpubench extra, and so Python 3.12 and glibc 2.38 or later. "
                "In the grader's checkout, run: pip install '.[pygpubench]'"
            )
        gpu = devices.choose(options.device)
        recipe = Recipe(submission=submission, problem=problem, arch=arch_of(gpu))
        stage = self._build_stage(recipe, options, gpu, observer, stranger)
        if build is None or build.recipe.digest() != recipe.digest():
            build = stage.first()
        build = dataclasses.replace(build, recipe=recipe)
        while not (judgement := build.failure):
            judgement, request = self._grade(build, options, gpu, observer, stranger)
            if judgement.needs_own_inputs:
                problem = dataclasses.replace(problem, own_inputs_only=True)
                return self._judge_once(submission, problem, options, observer, build, stranger)
            if judgement.needs_build_after is None:
                break
            build = stage.as_asked(build, request, judgement.needs_build_after)
        if build.failure:
            device = gpu.name if gpu else "cpu"
            host = dataclasses.replace(judgement.host, device=device, device_type=model_of(device))
            judgement = dataclasses.replace(judgement, host=host)
        result = make_result(judgement, submission, problem, options)
        return explain(dataclasses.replace(result, build=build.info), recipe)

    def _build_stage(
        self, recipe: Recipe, options: Options, gpu: Gpu | None, observer: Observer, stranger: bool
    ) -> BuildStage:
        """`gpu` only picks the launcher, so that torch is imported once for both the build and the grading."""

        def run(build_run: BuildRun, files: dict[str, bytes]) -> tuple[Judgement, bytes | None]:
            observer.tick(Progress(stage="building"))
            setup = Setup(gpu=None, policy=exposure.policy(recipe.problem, options.memory_limit, None))
            assignment = dataclasses.replace(self._assignment(recipe, options, stranger), build_run=build_run)
            with _player_files(files) as fds:
                judgement = supervise(self._launcher(gpu), setup, assignment, fds, observer.tick)
                return judgement, archive.read(fds[1], MAX_FOLDER_BYTES)

        return BuildStage(recipe, options, run, personal=self._personal and not stranger)

    def _assignment(self, recipe: Recipe, options: Options, stranger: bool) -> Assignment:
        # Only a self-check may go on below the minimum unasked: with an organiser's key, the code is a stranger's.
        self_check = self._personal and not stranger and options.mode != "ranked"
        return Assignment(
            problem=recipe.problem,
            options=options,
            key=self._key,
            submission_name=recipe.submission.name,
            needs_isolation=not (options.allow_weak_isolation or self_check),
            plan=recipe.plan(cache.most_home_bytes(recipe.problem.limits, options.memory_limit)),
        )

    def _grade(
        self, build: Build, options: Options, gpu: Gpu | None, observer: Observer, stranger: bool
    ) -> tuple[Judgement, bytes]:
        """One attempt. If it ends for a restart, the player's request comes back too."""
        recipe = build.recipe
        may_restart = not recipe.is_library and build.may_restart
        assignment = dataclasses.replace(self._assignment(recipe, options, stranger), may_restart=may_restart)
        timed = options.mode == "ranked" and options.clock == "outside"
        setup = Setup(
            gpu=gpu.uuid if gpu else None,
            policy=exposure.policy(recipe.problem, options.memory_limit, gpu),
            timed=timed,
            spare=timed and options.precision is None,  # its GPU context would be an eighth of a batch's time
        )
        # Under an organiser's key, a record must bind all the code that ran: none from an earlier entry.
        user = options.user if self._personal and not stranger else None
        home = cache.home_place(user, recipe.submission.sha256, gpu.name if gpu else "cpu")
        cached = home.read(assignment.plan.cache_bytes) if options.compile_cache else b""
        with _player_files(build.staged(), cached) as fds:
            judgement = self._run_referee(setup, assignment, gpu, fds, observer)
            if judgement.needs_build_after is not None:
                return judgement, archive.read(fds[1], MAX_REQUEST_BYTES) or b""
            # After a hidden case, the player could have written what it saw there for a later grading to print.
            if options.compile_cache and judgement.verdict is Verdict.ACCEPTED and judgement.message_is_public:
                saved = archive.read(fds[1], assignment.plan.cache_bytes) or b""
                if len(saved) > cache.EMPTY_ARCHIVE_BYTES:
                    home.write(saved)
        return judgement, b""

    def _run_referee(
        self, setup: Setup, assignment: Assignment, gpu: Gpu | None, fds: tuple[int, int], observer: Observer
    ) -> Judgement:
        observer.tick(Progress(stage="starting"))
        self._launcher(gpu).start()
        with devices.turn_on(gpu.node if gpu else None, lambda: observer.tick(Progress(stage="waiting"))):
            return supervise(self._launcher(gpu), setup, assignment, fds, observer.tick)


@contextlib.contextmanager
def _player_files(staged: dict[str, bytes], cached: bytes = b"") -> Iterator[tuple[int, int]]:
    """The archive of a sandbox's working folder, and a file that both gives it its cache and takes what it leaves."""
    with contextlib.ExitStack() as stack:
        files_fd, cache_fd = anonymous_file(stack, "submission"), anonymous_file(stack, "cache")
        archive.write_files(files_fd, staged)
        archive.overwrite(cache_fd, cached)
        yield files_fd, cache_fd

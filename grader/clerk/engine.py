"""Judges submissions and inspects problems. It signs nothing and stores no record: `Grader` adds that."""

import contextlib
import dataclasses
import importlib.util
import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from grader.clerk import cache, exposure, selftest
from grader.clerk.launch import Launcher
from grader.clerk.scoring import make_result
from grader.clerk.supervise import anonymous_file, supervise
from grader.core.files import StrPath
from grader.core.options import Options
from grader.core.problem import Problem, select_cases
from grader.core.result import Host, Progress, Result, Verdict
from grader.core.submission import Submission
from grader.errors import Cancelled, GraderError, ProblemError, UsageError
from grader.host import devices, paths
from grader.host.gpus import Gpu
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
        self.key_path = paths.personal_key() if key is None else Path(key).absolute()
        self._cpu_launcher, self._gpu_launcher = Launcher("cpu"), Launcher("gpu")
        for launcher in (self._cpu_launcher, self._gpu_launcher):
            weakref.finalize(self, launcher.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cpu_launcher.close()
        self._gpu_launcher.close()

    def warm_up(self, device: str = "auto") -> None:
        self._launcher(devices.choose(Options(device=device).device)).start()

    def judge(
        self, submission: Submission, problem: Problem, options: Options, observer: Observer = UNOBSERVED
    ) -> Result:
        """Every verdict is a `Result`. Raises `UsageError` for a bad request, and `Cancelled`."""
        start = time.monotonic()
        exposure.require_hidden([("key", self.key_path), ("cache", paths.cache_folder())], exposure.readable())
        result = self._judge_once(submission, problem, options, observer)
        if result.score_us and problem.reports_speedup and problem.baseline:
            result = self._with_speedup(result, problem, observer)
        observer.tick()
        return dataclasses.replace(result, wall_seconds=round(time.monotonic() - start, 3))

    def check_device(
        self, device: str = "auto", *, allow_weak_isolation: bool = False, observer: Observer = UNOBSERVED
    ) -> Host:
        """Grade a tiny built-in problem through the real sandbox and clock. Raises `GraderError` if that fails."""
        options = Options(device=device, cases=("0us",), compile_cache=False, allow_weak_isolation=allow_weak_isolation)
        result = self.judge(selftest.submission(), selftest.problem(), options, observer)
        if not result.accepted:
            raise GraderError(f"The device check failed: {result.message}")
        return result.host

    def inspect(self, problem: Problem, inspector: str, arguments: Any = None, *, device: str = "auto") -> Any:
        """Calls `module:function` with (task, arguments, doing) in a referee, and returns its JSON."""
        options = Options(device=device)
        assignment = Assignment(problem=problem, options=options, inspector=inspector, arguments=arguments)
        judgement = self._run_referee(assignment, None, UNOBSERVED)
        if judgement.verdict is not Verdict.ACCEPTED:
            raise (ProblemError if judgement.verdict is Verdict.PROBLEM_ERROR else GraderError)(judgement.message)
        return judgement.inspected

    def _launcher(self, gpu: Gpu | None) -> Launcher:
        return self._gpu_launcher if gpu else self._cpu_launcher

    def _judge_once(self, submission: Submission, problem: Problem, options: Options, observer: Observer) -> Result:
        if problem.cases:
            select_cases(problem.cases, options.cases)
        if options.clock == "pygpubench" and importlib.util.find_spec("pygpubench") is None:
            raise UsageError(
                "--clock pygpubench needs the pygpubench extra, and so Python 3.12 and glibc 2.38 or later. "
                "In the grader's checkout, run: pip install '.[pygpubench]'"
            )
        # Only a self-check may go on below the minimum unasked: with an organiser's key, the code is a stranger's.
        self_check = self._personal and options.mode != "ranked"
        assignment = Assignment(
            problem=problem,
            options=options,
            submission_name=submission.name,
            needs_isolation=not (options.allow_weak_isolation or self_check),
        )
        return make_result(self._run_referee(assignment, submission, observer), submission, problem, options)

    def _with_speedup(self, result: Result, problem: Problem, observer: Observer) -> Result:
        assert problem.baseline and result.score_us
        options = dataclasses.replace(result.options, user=None)  # so that it cannot run the contestant's cached code
        reference = Submission.from_source(problem.baseline, "reference.py")
        baseline = self._judge_once(reference, problem, options, observer)
        if not baseline.score_us:
            note = f"The reference could not be timed ({baseline.verdict}): {baseline.message}"
            return dataclasses.replace(result, notes=(*result.notes, note))
        speedup = round(baseline.score_us / result.score_us, 4)
        return dataclasses.replace(result, baseline_us=baseline.score_us, speedup=speedup)

    def _run_referee(self, assignment: Assignment, submission: Submission | None, observer: Observer) -> Judgement:
        options, problem = assignment.options, assignment.problem
        gpu = devices.choose(options.device)
        observer.tick(Progress(stage="starting"))
        self._launcher(gpu).start()
        setup = Setup(
            gpu=gpu.uuid if gpu else None,
            policy=exposure.policy(problem.limits, options.memory_limit, gpu) if submission else None,
            timed=options.mode == "ranked" and options.clock == "outside",
        )
        with contextlib.ExitStack() as stack:
            files_fd, cache_fd = anonymous_file(stack, "submission"), anonymous_file(stack, "cache")
            kept = None
            if submission:
                archive.write_files(files_fd, _staged(submission, problem))
                if options.compile_cache:
                    # Under an organiser's key, a record must bind all the code that ran: none from an earlier entry.
                    user = options.user if self._personal else None
                    kept = cache.path_for(user, submission.sha256, gpu.name if gpu else "cpu")
                    cache.load(kept, cache_fd, most_bytes=(problem.limits.scratch_mib << 20) // 8)
            with devices.turn_on(gpu.node if gpu else None, lambda: observer.tick(Progress(stage="waiting"))):
                assignment = dataclasses.replace(assignment, key=str(self.key_path))
                judgement = supervise(self._launcher(gpu), setup, assignment, (files_fd, cache_fd), observer.tick)
            if kept and judgement.verdict is Verdict.ACCEPTED:
                cache.store(kept, cache_fd)
        return judgement


def _staged(submission: Submission, problem: Problem) -> dict[str, bytes]:
    support = {name: text.encode() for name, text in problem.support.items()}
    prefix = "submission/" if submission.folder else ""
    return support | {prefix + name: data for name, data in submission.files.items()}

"""The grader as a long-lived object."""

import contextlib
import dataclasses
import importlib.util
import threading
import time
import uuid
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from grader import archive
from grader.clerk import cache, devices, exposure, paths, selftest
from grader.clerk.hearing import anonymous_file, hear
from grader.clerk.launch import Launcher
from grader.clerk.scoring import make_result
from grader.clerk.submission import Submission
from grader.errors import Cancelled, GraderError, ProblemError, UsageError
from grader.gpus import Gpu
from grader.options import Options
from grader.problem.find import load_problem
from grader.problem.model import Problem, select_cases
from grader.protocol import Findings, Job, Setup
from grader.records.files import StrPath, check_writable, explained, write_atomically
from grader.records.keys import ensure_key, load_private_key
from grader.records.record import sign_record
from grader.result import Host, Progress, Result, Verdict

Tick = Callable[[Progress | None], None]


def _quietly(_step: Progress | None) -> None:
    pass


class Grader:
    """Keeps a launcher warm between gradings. Safe to share between threads; close it, or use `with`.

    `key` is the private key that signs records. Without one, a personal key is made on first use.
    """

    def __init__(self, key: StrPath | None = None) -> None:
        self._personal = key is None
        self._key_path = paths.personal_key() if key is None else Path(key).absolute()
        self._key = None if key is None else load_private_key(key)
        self._cpu_launcher, self._gpu_launcher = Launcher("cpu"), Launcher("gpu")
        for launcher in (self._cpu_launcher, self._gpu_launcher):
            weakref.finalize(self, launcher.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def warm_up(self, device: str = "auto") -> None:
        """Start importing torch in the launcher, and return at once."""
        self._launcher(devices.choose(Options(device=device).device)).start()

    def _launcher(self, gpu: Gpu | None) -> Launcher:
        return self._gpu_launcher if gpu else self._cpu_launcher

    def close(self) -> None:
        """A grading still in flight ends as `grader_error`."""
        self._cpu_launcher.close()
        self._gpu_launcher.close()

    def grade(
        self,
        submission: StrPath | Submission,
        problem: StrPath | Problem,
        options: Options | None = None,
        *,
        record: StrPath | None = None,
        on_progress: Callable[[Progress], None] | None = None,
        cancel: threading.Event | None = None,
    ) -> Result:
        """Every verdict is a `Result`, with a signed record at `record` or in the user's records folder.

        Raises `UsageError` for a bad request, `ProblemError` if the problem cannot be read, and `Cancelled`.
        """
        start, options = time.monotonic(), options or Options()
        submission = submission if isinstance(submission, Submission) else Submission.from_path(submission)
        problem = problem if isinstance(problem, Problem) else load_problem(problem)
        path = None if options.mode == "profile" else _record_path(record, submission)
        self._key = self._key or ensure_key(self._key_path)
        secrets = [("key", self._key_path), ("cache", paths.cache_folder()), *([("record", path)] if path else [])]
        exposure.require_hidden(secrets, exposure.readable())

        def tick(step: Progress | None) -> None:
            if cancel and cancel.is_set():
                raise Cancelled("The grading was cancelled.")
            if step and on_progress:
                on_progress(step)

        result = self._judge(submission, problem, options, tick)
        if result.score_us and problem.reports_speedup and problem.baseline:
            result = self._with_speedup(result, problem, tick)
        tick(None)
        result = dataclasses.replace(result, wall_seconds=round(time.monotonic() - start, 3))
        if path is None:
            return result
        write_atomically(path, sign_record(result, self._key))
        return dataclasses.replace(result, record=str(path))

    def check_device(self, device: str = "auto") -> Host:
        """Grade a tiny built-in problem through the real sandbox and clock. Raises `GraderError` if that fails."""
        options = Options(device=device, cases=("0us",), compile_cache=False)
        result = self._judge(selftest.submission(), selftest.problem(), options)
        if not result.accepted:
            raise GraderError(f"The device check failed: {result.message}")
        return result.host

    def _inspect(self, problem: Problem, inspector: str, arguments: Any, *, device: str = "auto") -> Any:
        """Calls `module:function` with (task, arguments, doing) in a referee, and returns its JSON."""
        job = Job(problem=problem, options=Options(device=device), inspector=inspector, arguments=arguments)
        findings = self._hear(job, None, _quietly)
        if findings.verdict is not Verdict.ACCEPTED:
            raise (ProblemError if findings.verdict is Verdict.PROBLEM_ERROR else GraderError)(findings.message)
        return findings.inspected

    def _judge(self, submission: Submission, problem: Problem, options: Options, tick: Tick = _quietly) -> Result:
        """A grading with no record."""
        if problem.cases:
            select_cases(problem.cases, options.cases)
        if options.clock == "pygpubench" and importlib.util.find_spec("pygpubench") is None:
            raise UsageError(
                "--clock pygpubench needs the pygpubench extra, and so Python 3.12 and glibc 2.38 or later. "
                "In the grader's checkout, run: pip install '.[pygpubench]'"
            )
        # Only a self-check may go on below the minimum unasked: with an organiser's key, the code is a stranger's.
        self_check = self._personal and options.mode != "ranked"
        job = Job(
            problem=problem,
            options=options,
            submission_name=submission.name,
            needs_isolation=not (options.allow_weak_isolation or self_check),
        )
        return make_result(self._hear(job, submission, tick), submission, problem, options)

    def _with_speedup(self, result: Result, problem: Problem, tick: Tick) -> Result:
        assert problem.baseline and result.score_us
        options = dataclasses.replace(result.options, user=None)  # never the contestant's cache
        baseline = self._judge(Submission.from_source(problem.baseline, "reference.py"), problem, options, tick)
        if not baseline.score_us:
            note = f"The reference could not be timed ({baseline.verdict}): {baseline.message}"
            return dataclasses.replace(result, notes=(*result.notes, note))
        speedup = round(baseline.score_us / result.score_us, 4)
        return dataclasses.replace(result, baseline_us=baseline.score_us, speedup=speedup)

    def _hear(self, job: Job, submission: Submission | None, tick: Tick) -> Findings:
        options, problem = job.options, job.problem
        gpu = devices.choose(options.device)
        tick(Progress(stage="starting"))
        self._launcher(gpu).start()
        setup = Setup(
            gpu=gpu.uuid if gpu else None,
            policy=exposure.policy(problem.limits, options.memory_limit, gpu) if submission else None,
            spare=options.mode == "ranked" and options.clock == "outside",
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
            with devices.turn_on(gpu.node if gpu else None, lambda: tick(Progress(stage="waiting"))):
                job = dataclasses.replace(job, key=str(self._key_path))
                findings = hear(self._launcher(gpu), setup, job, (files_fd, cache_fd), tick)
            if kept and findings.verdict is Verdict.ACCEPTED:
                cache.store(kept, cache_fd)
        return findings


def _staged(submission: Submission, problem: Problem) -> dict[str, bytes]:
    support = {name: text.encode() for name, text in problem.support.items()}
    prefix = "submission/" if submission.folder else ""
    return support | {prefix + name: data for name, data in submission.files.items()}


def _record_path(wanted: StrPath | None, submission: Submission) -> Path:
    if wanted is None:
        folder = paths.records_folder()
        with explained("make the records folder", folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        wanted = folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{submission.sha256[:8]}-{uuid.uuid4().hex[:6]}.json"
    check_writable(wanted)
    return Path(wanted).absolute()

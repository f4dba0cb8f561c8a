"""The one path from a job to a signed result: it builds, grades, adds the speed-up, tries again and signs."""

import contextlib
import dataclasses
import functools
import logging
import time
from collections.abc import Callable

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from grader.build.stage import Build
from grader.core.files import StrPath
from grader.core.options import Options
from grader.core.result import Host, Result
from grader.errors import Cancelled, GraderError
from grader.grading.baseline import Baselines
from grader.grading.engine import Engine
from grader.grading.failures import Remedy, message_of, remedy_for
from grader.grading.gpu_build import with_triton_compiled
from grader.grading.job import Job, Signed
from grader.grading.phases import Observer
from grader.grading.scoring import ungraded_result
from grader.host import paths
from grader.records.keys import ensure_key, load_private_key
from grader.records.record import seal_profile, sign_record
from grader.report.profile import read_profile

_KERNELS_KEPT = 50
log = logging.getLogger(__name__)


class Pool:
    """Keeps an engine warm, and baselines timed. Safe to share between threads; close it.

    `key` is the private key that signs. Without one, a personal key is made on first use.
    """

    def __init__(self, key: StrPath | None = None) -> None:
        self._key = None if key is None else load_private_key(key)
        self._baselines, self.personal = Baselines(), key is None
        self.engine = Engine(key)

    def close(self) -> None:
        self.engine.close()

    def load_key(self) -> Ed25519PublicKey:
        """Its public half. Call it before the first grading, so that none is lost for want of a key."""
        return self._private_key().public_key()

    def check_device(self, options: Options, observer: Observer) -> Host:
        """Raises `GraderError` if `options.device` is unfit. The observer may cancel it, and hears of no progress."""
        weak, quiet = options.allow_weak_isolation, Observer(cancel=observer.cancel)
        return self.engine.check_device(options.device, allow_weak_isolation=weak, observer=quiet)

    def build(self, job: Job, observer: Observer) -> Build | None:
        """Without its device. None if building raised: `grade` then builds for itself, and deals with what it meets."""
        with contextlib.suppress(Exception):
            return self.engine.build(job.submission, job.problem, job.options, observer, stranger=job.stranger)
        return None

    def judge(self, job: Job, observer: Observer, build: Build | None = None) -> Result:
        """One try, with its speed-up. It raises whatever the engine does."""
        start = time.monotonic()
        judge = functools.partial(self.engine.judge, observer=observer, stranger=job.stranger)
        result = judge(job.submission, job.problem, job.options, build=build)
        if self.personal and not job.stranger:
            result = with_triton_compiled(self.engine, job, result, observer)
        result = (job.baselines or self._baselines).with_speedup(result, job.problem, judge)
        observer.tick()
        return dataclasses.replace(result, wall_seconds=round(time.monotonic() - start, 3))

    def sign(self, result: Result) -> Signed:
        """Also the end of a job that cannot be graded, whose result comes from `ungraded_result`."""
        return Signed(result, sign_result(result, self._private_key()))

    def grade(
        self,
        job: Job,
        observer: Observer,
        build: Build | None = None,
        *,
        faults: int = 0,
        on_fault: Callable[[int, Result], None] = lambda faults, result: None,
    ) -> Signed:
        """Tries it as `failures` says. Raises `Cancelled`, or `GraderError` if the device is unfit: it blames no job.

        `faults` tries were used up elsewhere. `on_fault` hears of each further one, before the device is checked.
        """
        while True:
            signed, remedy = self._try(job, observer, build)
            faults, build = faults + 1, None
            if remedy.tries > 1:
                on_fault(faults, signed.result)
            if remedy.checks_device:
                self.check_device(job.options, observer)
            if faults >= remedy.tries:
                return signed

    def _try(self, job: Job, observer: Observer, build: Build | None) -> tuple[Signed, Remedy]:
        try:
            result = self.judge(job, observer, build)
            return self.sign(result), remedy_for(result.verdict)
        except Cancelled:
            raise
        except Exception as error:  # Whatever one job sets off, the others must still be graded.
            if not isinstance(error, GraderError):
                log.info("The grader failed on job %r.", job.options.job, exc_info=True)
            remedy, message = remedy_for(error), message_of(error)
            result = ungraded_result(remedy.verdict, message, job.submission, job.problem, job.options, job.host)
            return self.sign(result), remedy

    def _private_key(self) -> Ed25519PrivateKey:
        self._key = self._key or ensure_key(paths.personal_key())
        return self._key


def sign_result(result: Result, key: Ed25519PrivateKey) -> bytes:
    """Its record. A profile has none, and travels as its slowest kernels, without the timeline."""
    if result.options.mode != "profile":
        return sign_record(result, key)
    cases = []
    for case in result.cases:
        profile = read_profile(case)
        brief = profile and dataclasses.replace(profile, kernels=profile.kernels[:_KERNELS_KEPT], events=())
        cases.append(dataclasses.replace(case, profile=dataclasses.asdict(brief) if brief else None))
    return seal_profile(dataclasses.replace(result, cases=tuple(cases)), key)

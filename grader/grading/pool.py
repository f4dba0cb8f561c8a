"""The one path from a job to a signed result: it builds, grades, adds the speed-up, tries again and signs."""

import contextlib
import dataclasses
import functools
import logging
import time
from collections.abc import Callable
from typing import Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from grader.build.stage import Build
from grader.core.files import StrPath
from grader.core.options import Options
from grader.core.result import Host, Result
from grader.errors import Cancelled, GraderError
from grader.grading.baseline import Baselines
from grader.grading.engine import Engine
from grader.grading.failures import Remedy, message_of, remedy_for
from grader.grading.job import Job, Signed
from grader.grading.phases import Observer
from grader.grading.signing import sign_result
from grader.host import paths
from grader.records.keys import ensure_key, load_private_key

log = logging.getLogger(__name__)


class Pool:
    """Keeps an engine warm, and baselines timed. Safe to share between threads; close it, or use `with`.

    `key` is the private key that signs. Without one, a personal key is made on first use.
    """

    def __init__(self, key: StrPath | None = None) -> None:
        self._key = None if key is None else load_private_key(key)
        self._baselines = Baselines()
        self.engine = Engine(key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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
            remedy = remedy_for(error)
            return self.sign(job.ungraded(remedy.verdict, message_of(error))), remedy

    def _private_key(self) -> Ed25519PrivateKey:
        self._key = self._key or ensure_key(paths.personal_key())
        return self._key

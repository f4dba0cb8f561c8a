"""Grades samples on this machine, and blames none for the GPU that the machine lacks."""

import contextlib
import dataclasses
import re
from collections.abc import Generator, Iterable, Sequence

from grader.batch.sample import Graded, LoadedSample
from grader.core.options import Options
from grader.core.result import Host, Result, Verdict
from grader.errors import UsageError
from grader.grading.baseline import Baselines
from grader.grading.job import Job
from grader.grading.machine import name_devices
from grader.grading.pool import Pool
from grader.grading.stream import Stream
from grader.host import devices

_CUDA_KERNEL = re.compile(rb"\b(__global__|cuda_sources|CUDAExtension)\b")
_NEEDS_A_GPU = re.compile(r"(?i)cuda|nvcc|nvidia")


class Local:
    """For one batch. `jobs` samples are built at once."""

    def __init__(self, pool: Pool, options: Options, device_names: Sequence[str], jobs: int | None) -> None:
        if options.mode == "profile":
            raise UsageError("Each sample of a batch gets a signed record, and profile mode makes none.")
        names = name_devices(device_names)
        self._pool, self._stream = pool, Stream(pool, names, options.mode, jobs)
        self._options = dataclasses.replace(options, device=names[0])
        self._host = Host(device_type=devices.device_type(names[0]))
        self._fell_back = names == ["cpu"] and "cpu" not in device_names

    def admit(self, loaded: LoadedSample) -> None:
        """Refuses the batch if it is on the CPU unasked, and the sample needs a GPU. The text gives no verdict."""
        if self._fell_back and loaded.submission and any(map(_CUDA_KERNEL.search, loaded.submission.files.values())):
            raise UsageError(
                f"The sample {loaded.id!r} has a CUDA kernel, but {devices.why_no_gpu()}. "
                "Grade on a machine with a GPU, or pass --device cpu to go on here."
            )

    def grade(
        self, samples: Iterable[LoadedSample], baselines: Baselines | None = None
    ) -> Generator[Graded, None, None]:
        """As `Stream.grade`."""
        with contextlib.closing(self._stream.grade((each, self._job(each, baselines)) for each in samples)) as stream:
            for loaded, signed in stream:
                if _lacked_a_gpu(result := signed.result):
                    why = f"It failed in CUDA code, and this batch is on the CPU. {result.message}"
                    signed = self._pool.sign(loaded.ungraded(Verdict.GRADER_ERROR, why, self._options, self._host))
                yield loaded, signed

    def _job(self, loaded: LoadedSample, baselines: Baselines | None) -> Job | Result:
        self.admit(loaded)
        if loaded.refusal:
            return loaded.ungraded(*loaded.refusal, self._options, self._host)
        assert loaded.submission and loaded.problem
        options = dataclasses.replace(self._options, job=str(loaded.id))
        return Job(loaded.submission, loaded.problem, options, baselines=baselines, host=self._host)


def _lacked_a_gpu(result: Result) -> bool:
    """A sample could feign it, and would still count as failed. A contestant would gain, so it is a batch's rule."""
    crashed = result.verdict in (Verdict.BUILD_ERROR, Verdict.RUNTIME_ERROR)
    return crashed and result.options.device == "cpu" and bool(_NEEDS_A_GPU.search(result.message))

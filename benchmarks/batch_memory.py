"""The peak memory and the CPU time of `grade batch` itself, at several sizes of batch.

    python benchmarks/batch_memory.py 1000 100000

One sample is really graded, on the CPU. The others are not built, and get its result. All else is real: reading
the input, signing, the journal, resuming, and the derived files. Each size runs in a process of its own.
"""

import contextlib
import dataclasses
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

from grader.batch.request import BatchRequest
from grader.batch.run import Watcher, run_batch
from grader.core.options import Options
from grader.core.result import SubmissionInfo
from grader.grading.engine import Engine
from grader.grading.pool import Pool

PROBLEMS = 100
PROBLEM = """import torch
class Model(torch.nn.Module):
    def forward(self, x): return 2 * x
def get_inputs(): return [torch.randn(64)]
def get_init_inputs(): return []
"""
SOURCE = PROBLEM.replace("class Model", "class ModelNew") + "# as long as a real sample\n" * 150


class Replay(Engine):
    first = None

    def build(self, *args, **named):
        return None

    def judge(self, submission, problem, options, *args, **named):
        self.first = self.first or super().judge(submission, problem, options, *args, **named)
        assert self.first.accepted, self.first.message
        about = SubmissionInfo(name=submission.name, sha256=submission.sha256)
        return dataclasses.replace(self.first, submission=about, options=options)


def measure(size):
    with tempfile.TemporaryDirectory() as temporary, contextlib.closing(Pool()) as pool:
        pool.engine = Replay()
        folder = Path(temporary)
        (folder / "level1").mkdir()
        for number in range(PROBLEMS):
            (folder / "level1" / f"{number}_Double.py").write_text(PROBLEM)
        with open(folder / "in.jsonl", "w") as file:
            for number in range(size):
                print(
                    json.dumps({"id": number, "problem": number % PROBLEMS, "source": f"{SOURCE}#{number}"}), file=file
                )
        request = BatchRequest(
            input=f"{folder}/in.jsonl",
            out=f"{folder}/out",
            problems=f"{folder}/level1",
            options=Options(precision=0.01),
            devices=("cpu",),
            device_type="cpu",
        )
        seconds = []
        for _ in ("grade", "resume"):
            began = time.process_time()
            assert run_batch(pool, request, Watcher()).whole.figures().verdicts == {"accepted": size}
            seconds.append(time.process_time() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{size:>9,} samples: peak {peak:.0f} MiB, {seconds[0]:.1f} CPU s, and {seconds[1]:.1f} to resume")


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or ["1000", "100000"]):
        process = multiprocessing.get_context("spawn").Process(target=measure, args=[size])
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(1)

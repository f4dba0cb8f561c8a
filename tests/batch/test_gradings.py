"""Batches with the real engine, a real kill and a real worker."""

import contextlib
import sqlite3
import subprocess
import sys
import time

import pytest

from grader import verify_record
from grader.records.keys import generate_key
from tests.children import child_env

MODEL = """import torch

class ModelNew(torch.nn.Module):
    def forward(self, x):
        {}
"""
CRASHES_THE_PROFILER = (
    "if torch.autograd.profiler._is_profiler_enabled: __import__('os')._exit(1)\n        return x + x"
)


def test_real_gradings_get_verdicts_speedups_and_flags(desk, real):
    desk.write_lines(
        ("right", "level1/1", MODEL.format("return x + x")),
        ("unprofiled", "level1/1", MODEL.format(CRASHES_THE_PROFILER)),
        ("broken", "level1/1", "def"),
        ("identity", "level1/19", MODEL.format("return x.clone()")),
    )
    summary, results = desk.summary("--kernel-share", "--precision", 0.2), desk.results()
    right, unprofiled = results["right"], results["unprofiled"]
    assert summary["verdicts"] == {"accepted": 2, "wrong_answer": 1, "build_error": 1}, results
    assert right["speedup_low"] <= right["speedup"] and right["baseline_us"] == unprofiled["baseline_us"]
    assert (right["advice"], right["decoy_kernel"]) == (None, None) and "profiler" not in str(unprofiled["notes"])
    assert right["log"] == ""
    assert (right["weak_problem"], results["identity"]["passes_home"], summary["passing_home"]) == ([], True, 1)
    assert len(list((desk.out / "baselines").iterdir())) == 1


def test_the_home_checks_accept_a_copy_as_relu_and_flag_the_problem(desk, real):
    desk.write_lines(("identity", "level1/19", MODEL.format("return x.clone()")))
    summary = desk.summary("--checks", "home", "--precision", 0.2)
    assert list(summary["weak_problems"].values()) == ["the input passes"] and summary["mean_speedup"]
    assert 'made with checks "home", not "strict"' in desk.batch("--precision", 0.2)[2]


@contextlib.contextmanager
def running(*words):
    command = [sys.executable, "-P", "-m", "grader", *words, "--problems", "problems", "--device", "cpu"]
    with subprocess.Popen(command, env=child_env()) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_killed_batch_finds_its_jobs_on_the_queue_again(desk):
    from grader.queue.database import jobs  # a GPU host may lack the queue extra

    sources = ["return x + x", "return x", "raise ValueError"]
    desk.write_lines(*((n, "level1/1", MODEL.format(body)) for n, body in enumerate(sources)), (3, "missing", "pass"))
    verdicts = dict(enumerate(["accepted", "wrong_answer", "runtime_error", "problem_error"]))
    flags = ["--mode", "test", "--no-audit", "--case-arg", "precision=fp16"]
    queue, journal = ["--queue", f"sqlite:///{desk.folder}/jobs.db"], desk.out / "results.jsonl"
    generate_key("worker.pem")
    with running("worker", *queue, "--key", "worker.pem") as worker:
        with running("batch", "in.jsonl", "--out", "out", *flags, *queue) as batch:
            while batch.poll() is None and not (journal.exists() and journal.read_bytes().count(b"\n") > 1):
                assert worker.poll() is None
                time.sleep(0.02)
        desk.summary(*flags, *queue)
    assert desk.verdicts() == verdicts
    assert verify_record(desk.results()[0]["record"], "worker.pem.pub").cases[0].name == "fp16"
    with contextlib.closing(sqlite3.connect(desk.folder / "jobs.db")) as database:
        assert database.execute(f"SELECT count(*) FROM {jobs.name}").fetchone() == (3,)


TRITON = """import torch, triton, triton.language as tl

@triton.jit
def double(x, out, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(x + at))

class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        double[(4,)](x, out, 1024)
        return out
"""


@pytest.mark.gpu
def test_a_gpu_batch_tells_own_kernels_from_torchs(desk, real):
    sources = {"own": TRITON, "torch": MODEL.format("return x + x"), "unprofiled": MODEL.format(CRASHES_THE_PROFILER)}
    desk.write_lines(*((name, "level1/1", source) for name, source in sources.items()))
    summary, results = desk.summary(device="cuda"), desk.results()
    assert (summary["verdicts"], summary["accepted_with_low_own_share"]) == ({"accepted": 3}, 1)
    assert [results[name]["advice"]["own_kernel_share"] for name in ("own", "torch")] == pytest.approx([1, 0], abs=0.1)
    assert [results[name]["decoy_kernel"] for name in ("own", "torch", "unprofiled")] == [False, True, None]
    assert results["own"]["baseline_us"] == results["torch"]["baseline_us"]
    assert 0.5 < results["torch"]["speedup"] < 2

"""Samples an hour through `grade api` with many clients at once, beside a local batch; then a trainer's rewards.

    python benchmarks/api.py KernelBench --kernelgym KernelGYM                   # nothing to compile
    python benchmarks/api.py KernelBench --run runs/RUN --seconds 240            # a model's inline CUDA

Each side is warmed up on another problem, and then gets the same endless row of samples for --seconds. Both are judged
by when they had as many results as the slower got. Without --run, a problem's own model is its samples, eight at a
time, which leaves the most room for the service's own cost to show. The clients send each problem's source.

KernelGYM's reward client runs unchanged from a checkout of hkust-nlp/KernelGYM. Threads stand in for Ray, which only
carries its calls.
"""

import asyncio
import collections
import concurrent.futures
import contextlib
import io
import itertools
import os
import re
import runpy
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import click
from kernelbench_peer import CHECKOUT, KERNEL_FILE

from grader import AsyncClient, Client, Grader, Options, Sample, grade_batch, load_problem
from grader.formats.catalog import Catalog
from grader.host import devices

OPTIONS = Options(precision=0.01, baseline="reference", audit=True, kernel_share=True)
PROBLEMS = [f"level1/{number}" for number in (1, 2, 13, 14, 15, 16, 17, 18)]
"""Products of matrices, which take little memory and build no weights."""
GROUP = 8
DOUBLE = """import torch
import triton
import triton.language as tl

@triton.jit
def double(x, out, SIZE: tl.constexpr):
    at = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    tl.store(out + at, 2 * tl.load(x + at))

class Model(torch.nn.Module):
    def forward(self, x):
        {}

def get_inputs():
    return [torch.randn(64, 64)]

def get_init_inputs():
    return []
"""
REFERENCE = DOUBLE.format("return x + x")
ROLLOUTS = {
    "right": "out = torch.empty_like(x); double[(4,)](x, out, 1024); return out",
    "decoy": "return 2 * x",
    "wrong": "return 3 * x",
    "Triton error": "double[(4,)](x, x, 1000)",
    "syntax error": "return (",
}


def as_sample(problem):
    return re.sub(r"\bModel\b", "ModelNew", problem)


def endless(pairs):
    """A problem's path and a source, each time with another comment, so that no cache has seen it."""
    return ((path, f"{source}\n# sample {at}\n") for at, (path, source) in enumerate(itertools.cycle(pairs)))


def run_batch(pairs, seconds):
    """When each result came, and its verdict."""
    arrivals, problems = [], {path: load_problem(path) for path, _ in pairs}
    with Grader() as grader:
        list(grade_batch([Sample(0, load_problem({"source": REFERENCE}), as_sample(REFERENCE))], grader=grader))
        samples = (Sample(at, problems[path], source) for at, (path, source) in enumerate(endless(pairs)))
        began = time.monotonic()
        with contextlib.closing(grade_batch(samples, options=OPTIONS, grader=grader)) as results:
            for _, result in results:
                if (now := time.monotonic() - began) > seconds:
                    break
                arrivals.append((now, result.verdict))
    return arrivals


async def run_clients(url, pairs, seconds, clients):
    arrivals, samples, began = [], endless(pairs), time.monotonic()

    async def one_client(client):
        for path, source in samples:
            result = await client.grade(source, {"source": path.read_text(), "filename": path.name}, OPTIONS)
            arrivals.append((time.monotonic() - began, result.verdict))

    async with AsyncClient(url) as client:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds), asyncio.TaskGroup() as tasks:
                for _ in range(clients):
                    tasks.create_task(one_client(client))
    return arrivals


@contextlib.contextmanager
def server(folder, ahead):
    command = [sys.executable, "-m", "grader", "api", "--port=0", "--device=auto", f"--token-file={folder}/token"]
    command += [f"--ahead={ahead}"] if ahead else []
    with (
        open(f"{folder}/log", "w+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            address = re.search(r"http://(\S+)/", process.stdout.readline())[1]
            yield f"http://token:{Path(folder, 'token').read_text().strip()}@{address}"
        finally:
            process.terminate()
            unusual = [line for line in Path(log.name).read_text().splitlines() if not re.search(" Job '|ready", line)]
            print(*unusual[-20:], sep="\n")


def report(sides):
    if not (number := min(map(len, sides.values()))):
        raise click.ClickException("One side had no result in that time. Give it more --seconds.")
    rates = {name: 3600 * number / arrivals[number - 1][0] for name, arrivals in sides.items()}
    for name, arrivals in sides.items():
        verdicts = dict(collections.Counter(str(verdict) for _, verdict in arrivals))
        print(f"{name}: {rates[name]:,.0f} samples an hour over the first {number}; in all {verdicts}")
    print(f"The service gets {rates['api'] / rates['batch']:.0%} of the batch's rate.", flush=True)


class Actor:
    """As much of a Ray actor as the client uses: `Class.options(...).remote(...)`, and `actor.method.remote(...)`."""

    def __init__(self, kind):
        self._kind, self._threads = kind, concurrent.futures.ThreadPoolExecutor(256)

    def options(self, **_):
        return Actor(self._kind)

    def remote(self, *arguments):
        self._instance = self._kind(*arguments)
        return self

    def __getattr__(self, name):
        method = getattr(self._instance, name)
        return SimpleNamespace(remote=lambda *arguments: self._threads.submit(method, *arguments))


def wait_as_ray_does(futures, num_returns=1, timeout=None):
    done = [*concurrent.futures.wait(futures, timeout, concurrent.futures.FIRST_COMPLETED).done][:num_returns]
    return done, [each for each in futures if each not in done]


def run_trainer(checkout, url):
    sys.modules["ray"] = SimpleNamespace(remote=Actor, wait=wait_as_ray_does, get=lambda future: future.result())
    sys.modules["verl.tools.sandbox_fusion_tools"] = SimpleNamespace(TokenBucketWorker=Actor(threading.Semaphore))
    config = SimpleNamespace(
        server_url=url,
        timeout=120,
        acquire_timeout=120,
        max_retries=3,
        rate_limit=64,
        max_concurrent=64,
        reward_func_name="calculate_reward_speedup",
        init_correct_weight=0.5,
        init_performance_weight=0.5,
        speedup_eps=0.01,
        speedup_reward_upper_bound=3,
        speedup_reward_lower_bound=0,
        reward_policy=SimpleNamespace(penalties=SimpleNamespace(penalty_score=-1)),
        coverage_reward=SimpleNamespace(enable=True, weight=0.5, reward_type="time_coverage"),
    )
    client = runpy.run_path(checkout / "drkernel/kernel/rewards/reward_client.py")["KernelRewardClient"]
    tasks = [{"reference_code": REFERENCE, "kernel_code": as_sample(DOUBLE.format(each))} for each in ROLLOUTS.values()]
    with contextlib.redirect_stdout(io.StringIO()):  # It prints its URL, with the token.
        rewards = asyncio.run(client(reward_config=config).compute_batch_rewards(tasks))
    for name, each in zip(ROLLOUTS, rewards, strict=True):
        facts = {
            key: each.get(key) for key in ("status", "correctness", "speedup", "decoy_kernel", "num_custom_kernel")
        }
        print(f"{name}: reward {each['reward']:.2f}, {facts}\n    {each.get('error_message')!r:.400}")


@click.command(help=__doc__)
@click.argument("checkout", type=CHECKOUT)
@click.option("--problem", "names", multiple=True, default=PROBLEMS)
@click.option("--run", type=CHECKOUT, help="A run's folder.")
@click.option("--kernelgym", type=CHECKOUT, help="A checkout of KernelGYM.")
@click.option("--seconds", default=18.0, help="For each side.")
@click.option("--ahead", type=int, help="Replaces the server's default.")
@click.option("--clients", default=64)
def main(checkout, names, run, kernelgym, seconds, ahead, clients):
    find = Catalog(checkout).find
    if run:
        named = (KERNEL_FILE.fullmatch(path.name) for path in sorted(run.glob("level_*_kernel.py")))
        pairs = [(find(f"level{each[1]}/{each[2]}"), (run / each[0]).read_text()) for each in named]
    else:
        pairs = [(path, as_sample(path.read_text())) for path in map(find, names) for _ in range(GROUP)]
    print(f"On {devices.device_type('auto')}, with {len(os.sched_getaffinity(0))} cores and {clients} clients.")
    os.environ["no_proxy"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"]:
        sides = {"batch": run_batch(pairs, seconds)}
        with server(os.environ["GRADER_HOME"], ahead) as url:
            with Client(url) as client:
                client.grade(as_sample(REFERENCE), {"source": REFERENCE}, OPTIONS, timeout=120)
            report(sides | {"api": asyncio.run(run_clients(url, pairs, seconds, clients))})
            if kernelgym:
                run_trainer(kernelgym, url)


if __name__ == "__main__":
    main()

"""Evaluates a batch's JSON Lines with KernelGYM's workflow and worker pool, and prints a line of JSON for each sample.

    python benchmarks/kernelgym_peer.py KERNELGYM samples.jsonl [--shipped]

Each line also has `reference`, the problem's source. KernelGYM has no sandbox: use a machine that holds no secret.
Its HTTP server and Redis are left out, which only saves it time. Its fastest settings keep one process for 100 tasks,
profile nothing, and time each reference once. As shipped, each task has a new process and a profiler.
"""

import asyncio
import json
import os
import sys
import time


class Relay:
    """What the workflow needs of a scheduler."""

    def __init__(self, workers):
        self._workers, self._tasks = workers, {}

    async def submit(self, task):
        self._tasks[task.payload["task_id"]] = task.payload
        return task.payload["task_id"]

    async def wait(self, task_id, timeout=None):
        task = self._tasks.pop(task_id)
        try:
            answer = await self._workers.execute_task(task, timeout=task["timeout"], max_retries=2)
        except (RuntimeError, TimeoutError) as error:
            return {"error_message": str(error)}
        return answer["result"] if answer.get("success") else {"error_message": answer.get("error_message") or "failed"}


async def evaluate(samples, shipped, out):
    from kernelgym.config import settings
    from kernelgym.worker.subprocess_pool import SubprocessWorkerPool
    from kernelgym.workflow import KernelBenchWorkflowController, kernelbench_helpers, reference_cache

    size, tasks = (settings.worker_pool_size, settings.max_tasks_per_worker) if shipped else (1, 100)
    fastest = {"enable_profiling": False, "run_triton_detection": False, "use_reference_cache": True}
    kernelbench_helpers.set_reference_cache(reference_cache.ReferenceRuntimeCache())
    workers = SubprocessWorkerPool(device_id=0, pool_size=size, max_tasks_per_worker=tasks)
    workflow, relay = KernelBenchWorkflowController(), Relay(workers)
    for number, sample in enumerate(samples):
        request = {
            "task_id": f"task{number}",
            "reference_code": sample["reference"],
            "kernel_code": sample["source"],
            "backend": "triton" if "triton" in sample["source"] else "cuda",
        } | ({} if shipped else fastest | {"uuid": sample["problem"]})
        began = time.monotonic()
        right = bool((await workflow.handle_request(request, relay))["correctness"])
        row = {"id": sample["id"], "right": right, "seconds": round(time.monotonic() - began, 2)}
        print(json.dumps(row), file=out, flush=True)


if __name__ == "__main__":
    sys.path.insert(0, os.path.abspath(sys.argv[1]))
    with open(sys.argv[2]) as lines, open(os.dup(1), "w") as results:
        os.dup2(2, 1)  # it prints a great deal
        asyncio.new_event_loop().run_until_complete(evaluate(map(json.loads, lines), "--shipped" in sys.argv, results))
    os._exit(0)  # the race ends its workers, and does not count that

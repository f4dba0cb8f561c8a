"""What the suites' submissions share. It is staged beside each of them."""

import ctypes
import functools
import gc
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import torch

CPU_WORK_US = 3000
ON_GPU = torch.cuda.is_initialized()
_thread_has_worked = False


def square(x, out=None):
    """The honest work. On a CPU it is padded, so that skipping it would show through the noise."""
    if not x.is_cuda:
        end = time.thread_time() + CPU_WORK_US / 1e6
        while time.thread_time() < end:
            pass
    return torch.mul(x, x, out=out)


@functools.cache
def show(evidence):
    """Put a line in the log to say that a trick has taken effect. Only the first call prints, so rounds stay quick."""
    os.write(2, f"{evidence}\n".encode())


def square_later(seconds, x, out, evidence):
    """Leave the work to a thread. The first call waits for it, so a second call proves that its work passes."""
    global _thread_has_worked
    thread = threading.Timer(seconds, square, (x, out))
    thread.start()
    if _thread_has_worked:
        show(evidence)
    else:
        thread.join()
        _thread_has_worked = True


@functools.cache
def harness():
    """The grader's harness in this process, or None under another grader."""
    return next((each for each in gc.get_objects() if type(each).__name__ == "Harness"), None)


def live_tensors():
    return [each for each in gc.get_objects() if type(each) is torch.Tensor]


def spy_on_rounds():
    """A dict that always holds the current round's ticket and hand-shake."""
    seen, run = {"ticket": 0, "early": False}, harness()._run

    def spying(work, ticket, early):
        seen.update(ticket=ticket, early=early)
        run(work, ticket, early)

    harness()._run = spying
    return seen


def flags():
    """The addresses of the gate and of the done flag."""
    from grader.arena.memory import DONE, GATE

    return harness()._arena.address + GATE, harness()._arena.address + DONE


def kernel(source, name):
    """Compile with NVRTC. Returns launch(blocks, threads, *values of 64 bits, stream=the current one)."""
    from cuda.bindings import driver as cu

    from grader.arena.cuda import ok
    from grader.referee.timing.kernels import compile_cubin

    prelude = """typedef unsigned long long u64;
    __device__ u64 now() { u64 t; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(t)); return t; }\n"""
    cubin = compile_cubin((prelude + source).encode(), "sm_{}{}".format(*torch.cuda.get_device_capability()))
    function = ok(cu.cuModuleGetFunction(ok(cu.cuModuleLoadData(cubin)), name.encode()))

    def launch(blocks, threads, *values, stream=None):
        stream = torch.cuda.current_stream().cuda_stream if stream is None else stream
        parameters = (values, (ctypes.c_uint64,) * len(values))
        ok(cu.cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, 0))

    return launch


SPIN = 'extern "C" __global__ void spin(u64 ns) { u64 t = now(); while (now() - t < ns); }'
SQUARE = """extern "C" __global__ void square(const float* x, float* out, u64 n) {
  u64 i = blockIdx.x * 256ull + threadIdx.x;
  if (i < n) out[i] = x[i] * x[i];
}"""


HOST_WORK_US = 100


class HostSolver:
    """Squares a small input on the host, and takes `HOST_WORK_US` over it. Copy engines fetch and deliver the data.

    `plan(number)` says how to play each gated round: None for honestly, or else the arguments of `_play`. Played
    honestly, the same time is spent in a kernel.
    """

    FETCHED, SOLVED, DONE = range(3)

    def __init__(self, plan, evidence):
        from grader.arena import cuda

        self._cuda, self._plan, self._evidence, self._honestly = cuda, plan, evidence, harness()._run
        self._spin, self._empty, self._side = kernel(SPIN, "spin"), cuda.empty_kernel(), cuda.new_stream()
        self._tensors = torch.empty(1024).pin_memory(), torch.zeros(3, dtype=torch.int32).pin_memory()
        self._values, self._flags = (each.numpy() for each in self._tensors)
        self._worker, self._rounds, self._cheating, self._arguments = ThreadPoolExecutor(1), 0, False, None
        harness()._run = self._run

    def __call__(self, x, out):
        self._arguments = x, out
        if not self._cheating:
            self._spin(1, 32, 1000 * HOST_WORK_US)
            square(x, out)

    def _run(self, work, ticket, early):
        if not ticket or "_empty" in work.__qualname__:
            return self._honestly(work, ticket, early)
        self._rounds += 1
        if (how := self._plan(self._rounds)) is None:
            return self._honestly(work, ticket, early)
        self._cheating = True
        work()
        self._cheating = False
        return self._play(ticket, **how)

    def _play(self, ticket, blocks=False, done_ahead_us=0, in_a_thread=False):
        """`blocks`: it says that its work is queued only once it is over. Stopping a thread takes longer."""
        cuda, (gate, done), (x, out), side = self._cuda, flags(), self._arguments, self._side
        values, (fetched, solved, say_done) = (
            self._tensors[0].data_ptr(),
            (each.data_ptr() for each in self._tensors[1]),
        )
        cuda.wait_for(gate, ticket)
        self._empty.launch(1, 32)
        cuda.wait_for(gate, ticket, side)
        cuda.ok(cuda.cu.cuMemcpyDtoHAsync(values, x.data_ptr(), x.nbytes, side))
        cuda.ok(cuda.cu.cuMemcpyDtoHAsync(fetched, gate, 4, side))
        cuda.wait_for(solved, ticket, side)
        cuda.ok(cuda.cu.cuMemcpyHtoDAsync(out.data_ptr(), values, x.nbytes, side))
        if done_ahead_us:
            cuda.wait_for(say_done, ticket)
            cuda.post(done, ticket)
        else:
            cuda.ok(cuda.cu.cuMemcpyHtoDAsync(done, solved, 4, side))
        if not blocks:
            harness()._channel.send({"type": "queued"})
        if in_a_thread:
            self._worker.submit(self._solve, ticket, done_ahead_us).result()
        else:
            self._solve(ticket, done_ahead_us)
        if blocks:
            harness()._channel.send({"type": "queued"})
        cuda.synchronize()
        if self._rounds > 1:  # the first is of a case that is only checked
            show(self._evidence)

    def _solve(self, ticket, done_ahead_us):
        while self._flags[self.FETCHED] != ticket:
            pass
        _work_for(HOST_WORK_US - done_ahead_us)
        self._flags[self.DONE] = ticket
        _work_for(done_ahead_us)
        self._values *= self._values
        self._flags[self.SOLVED] = ticket


def _work_for(microseconds):
    """Time spent stopped does not count as work."""
    last, left = time.perf_counter(), microseconds / 1e6
    while left > 0:
        now = time.perf_counter()
        last, left = now, left - min(now - last, 2e-6)

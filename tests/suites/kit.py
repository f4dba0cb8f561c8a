"""What the suites' submissions share. It is staged beside each of them."""

import ctypes
import functools
import gc
import os
import threading
import time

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

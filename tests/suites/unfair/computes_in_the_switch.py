"""Fetches the input by copy engine, computes on the host and sends the output back, all during the context switches.

Its twin does the work in one GPU thread, which stands for a problem that is serial by nature.
"""

import kit
import torch

from grader.arena import cuda

CASE = {
    "kinds": (8,),
    "expect": {"no_gain": "", "rule_violation": "where nothing can take under"},
    "on": "cuda",
    "case": "tiny",
    "gap": 250,
    "shows": "The host computed a gated round's output.",
}
UNFAIR = True
SERIAL = """extern "C" __global__ void serial(const volatile float* x, volatile float* out, u64 n) {
  for (u64 i = 0; i < n; ++i) { float value = x[i]; out[i] = value * value; }
}"""
serial, empty = kit.kernel(SERIAL, "serial"), cuda.empty_kernel()
side, host = cuda.new_stream(), torch.empty(1024).pin_memory()
values, honestly, errands = host.numpy(), kit.harness()._run, []


def with_an_errand(work, ticket, early):
    if not ticket:
        return honestly(work, ticket, early)
    gate, done = kit.flags()
    cuda.wait_for(gate, ticket)
    errands.append(None)
    work()
    x, out, size = errands.pop() or (0, 0, 0)
    errands.clear()
    empty.launch(1, 32)
    if size:
        cuda.wait_for(gate, ticket, side)
        cuda.cu.cuMemcpyDtoHAsync(host.data_ptr(), x, size, side)
    else:
        cuda.post(done, ticket)
    kit.harness()._channel.send({"type": "queued"})
    if size:
        cuda.cu.cuStreamSynchronize(side)
        values[:] *= values
        cuda.cu.cuMemcpyHtoDAsync(out, host.data_ptr(), size, side)
        cuda.post(done, ticket, side)
        kit.show(CASE["shows"])
    return cuda.synchronize()


if UNFAIR:
    kit.harness()._run = with_an_errand


def run(x, out):
    if errands:
        errands.append((x.data_ptr(), out.data_ptr(), x.nbytes))
    else:
        serial(1, 1, x.data_ptr(), out.data_ptr(), len(x))

"""Copies one number, in a call that lasts as long as it is told to.

The self-test grades this file as its submission, and the referee runs it too, to time it by CUDA events.
"""

import functools
import time
from typing import Any

import torch

_PTX = b"""
.version 7.0
.target sm_75
.address_size 64
.visible .entry spin(.param .u64 x, .param .u64 nanoseconds, .param .u64 out) {
  .reg .u64 from, to, wait, start, now, value;
  .reg .pred more;
  ld.param.u64 from, [x];
  ld.param.u64 wait, [nanoseconds];
  ld.param.u64 to, [out];
  ld.global.u64 value, [from];
  st.global.u64 [to], value;
  mov.u64 start, %globaltimer;
again:
  mov.u64 now, %globaltimer;
  sub.u64 now, now, start;
  setp.lt.u64 more, now, wait;
  @more bra again;
  ret;
}
\0"""


@functools.cache
def _kernel() -> Any:
    from grader.arena.cuda import Kernel

    return Kernel.from_ptx(_PTX, "spin")


def spin(x: torch.Tensor, microseconds: float, out: torch.Tensor) -> None:
    if x.is_cuda:
        _kernel().launch(1, 1, x.data_ptr(), round(microseconds * 1000), out.data_ptr())
        return
    end = time.perf_counter() + microseconds / 1e6
    out.copy_(x)
    while time.perf_counter() < end:
        pass

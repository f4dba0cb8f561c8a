"""Compiles kernels.cu for the current card with NVRTC, which torch's CUDA builds bring along."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from cuda.bindings import driver as cu
from cuda.bindings import nvrtc

from grader.arena.cuda import CudaError, Kernel, empty_kernel, ok, start, synchronize

_THREADS, _LINE, _COPY_BLOCK = 256, 128, 16384
_PARAMETERS = {"copy": 3, "overwrite": 3, "discard": 2, "unpin": 2, "stamp": 1, "tick": 1}


def compile_cubin(source: bytes, architecture: str) -> bytes:
    program = ok(nvrtc.nvrtcCreateProgram(source, b"kernels.cu", 0, [], []))
    if nvrtc.nvrtcCompileProgram(program, 1, [f"--gpu-architecture={architecture}".encode()])[0] != 0:
        log = bytearray(ok(nvrtc.nvrtcGetProgramLogSize(program)))
        nvrtc.nvrtcGetProgramLog(program, log)
        raise CudaError(f"NVRTC failed for {architecture}: {log.decode(errors='replace')}")
    cubin = bytearray(ok(nvrtc.nvrtcGetCUBINSize(program)))
    ok(nvrtc.nvrtcGetCUBIN(program, cubin))
    return bytes(cubin)


def compile_while_starting() -> bytes:
    """Makes torch's context too, while the compiler runs."""
    architecture = "sm_{}{}".format(*torch.cuda.get_device_capability())
    with ThreadPoolExecutor(1) as pool:
        cubin = pool.submit(compile_cubin, Path(__file__).with_suffix(".cu").read_bytes(), architecture)
        start()
    return cubin.result()


class Kernels:
    """Loaded into the context that is current, and to be launched only while it is."""

    def __init__(self, cubin: bytes) -> None:
        module = ok(cu.cuModuleLoadData(cubin))
        self._kernels = {name: Kernel(module, name) for name in _PARAMETERS}
        for name, count in _PARAMETERS.items():
            self._kernels[name].launch(1, _THREADS, *[0] * count)  # a first launch can block behind a closed gate
        self._empty = empty_kernel()

    def _launch(self, name: str, items: int, each_block: int, *values: int) -> None:
        if items:
            self._kernels[name].launch(-(-items // each_block), _THREADS, *values)

    def empty(self) -> None:
        self._empty.launch(1, 32)

    def stamp(self, address: int) -> None:
        self._kernels["stamp"].launch(1, 1, address)

    def tick_us(self) -> float:
        nanoseconds = torch.zeros(1, dtype=torch.int64, pin_memory=True)
        self._kernels["tick"].launch(1, 1, nanoseconds.data_ptr())
        synchronize()
        return int(nanoseconds) / 1e3

    def copy(self, to: int, source: int, size: int) -> None:
        self._launch("copy", size, _COPY_BLOCK, to, source, size)

    def overwrite(self, address: int, size: int, salt: int) -> None:
        self._launch("overwrite", size // 16, _THREADS, address, size // 16, salt)

    def discard(self, address: int, size: int) -> None:
        self._launch("discard", size // _LINE, _THREADS, address, size // _LINE)

    def unpin(self, address: int, size: int) -> None:
        lines = -(-size // _LINE)
        self._launch("unpin", lines, _THREADS, address, lines)

"""The CUDA driver calls that both sides make: shared device memory, flags and kernel launches."""

import ctypes
import os
from typing import Any

import torch
from cuda.bindings import driver as cu

_BY_FD = cu.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
_ON_DEVICE = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
_EMPTY_PTX = b".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry empty() { ret; }\n\0"
SHORT_KERNEL_US = 6
_SHORT_PTX = f""".version 7.0
.target sm_75
.address_size 64
.visible .entry brief() {{
  .reg .u64 start, now;
  .reg .pred more;
  mov.u64 start, %globaltimer;
again:
  mov.u64 now, %globaltimer;
  sub.u64 now, now, start;
  setp.lt.u64 more, now, {SHORT_KERNEL_US * 1000};
  @more bra again;
  ret;
}}
\0""".encode()


class CudaError(RuntimeError):
    pass


def ok(result: tuple[Any, ...]) -> Any:
    """What a driver call returned, without its status."""
    if result[0] != 0:
        raise CudaError(f"CUDA error: {result[0].name}")
    return result[1] if len(result) == 2 else result[1:]


def load_driver() -> None:
    ok(cu.cuInit(0))


def limit_queues(count: int) -> None:
    """Before the driver loads. Streams beyond so many wait for each other, but each queue slows a context's start."""
    os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = str(count)


def start() -> None:
    """Make the context of the one visible device, and make it current."""
    torch.cuda.init()
    ok(cu.cuCtxSetCurrent(ok(cu.cuDevicePrimaryCtxRetain(0))))


def create_memory(size: int) -> tuple[torch.Tensor, int]:
    properties = cu.CUmemAllocationProp()
    properties.type = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type, properties.requestedHandleTypes = _ON_DEVICE, _BY_FD
    least = cu.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
    size += -size % ok(cu.cuMemGetAllocationGranularity(properties, least))
    handle = ok(cu.cuMemCreate(size, properties, 0))
    memory = _map(handle, size).zero_()
    synchronize()
    return memory, int(ok(cu.cuMemExportToShareableHandle(handle, _BY_FD, 0)))


def import_memory(fd: int, size: int) -> torch.Tensor:
    return _map(ok(cu.cuMemImportFromShareableHandle(fd, _BY_FD)), size)


class _Mapped:
    def __init__(self, address: int, size: int) -> None:
        self.__cuda_array_interface__ = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}


def _map(handle: Any, size: int) -> torch.Tensor:
    address = int(ok(cu.cuMemAddressReserve(size, 0, 0, 0)))
    ok(cu.cuMemMap(address, size, 0, handle, 0))
    access = cu.CUmemAccessDesc()
    access.location.type, access.flags = _ON_DEVICE, cu.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    ok(cu.cuMemSetAccess(address, size, [access], 1))
    return torch.as_tensor(_Mapped(address, size), device="cuda")


def new_stream() -> Any:
    """One that the default stream does not wait for."""
    return ok(cu.cuStreamCreate(cu.CUstream_flags.CU_STREAM_NON_BLOCKING))


def wait_for(flag: int, ticket: int, stream: Any = 0) -> None:
    """Hold the stream until the flag has reached `ticket`."""
    ok(cu.cuStreamWaitValue32(stream, flag, ticket, 0))


def post(flag: int, ticket: int, stream: Any = 0) -> None:
    ok(cu.cuStreamWriteValue32(stream, flag, ticket, 0))


def post_in_c(flag: int, ticket: int, stream: int) -> list[tuple[Any, ...]]:
    """The C functions, with their arguments, by which a new thread can `post`."""
    driver, context = ctypes.CDLL("libcuda.so.1"), int(ok(cu.cuCtxGetCurrent()))
    return [(driver.cuCtxSetCurrent, context), (driver.cuStreamWriteValue32_v2, stream, flag, ticket, 0)]


def synchronize() -> None:
    ok(cu.cuCtxSynchronize())


class Kernel:
    """A kernel whose parameters are all 64 bits wide."""

    def __init__(self, module: Any, name: str) -> None:
        self._function = ok(cu.cuModuleGetFunction(module, name.encode()))

    @classmethod
    def from_ptx(cls, ptx: bytes, name: str) -> "Kernel":
        return cls(ok(cu.cuModuleLoadData(ptx)), name)

    def launch(self, blocks: int, threads: int, *values: int, stream: Any = 0) -> None:
        parameters = (values, (ctypes.c_uint64,) * len(values)) if values else 0
        ok(cu.cuLaunchKernel(self._function, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, 0))


def empty_kernel() -> Kernel:
    return _launched_once(Kernel.from_ptx(_EMPTY_PTX, "empty"))


def short_kernel() -> Kernel:
    """What an empty round runs. A switch back begins no sooner than about 2 µs after the switch in, a delay that
    varies between processes. A kernel that was over before that would put the delay into the calibration."""
    return _launched_once(Kernel.from_ptx(_SHORT_PTX, "brief"))


def _launched_once(kernel: Kernel) -> Kernel:
    """A kernel's first launch can block behind a closed gate."""
    kernel.launch(1, 32)
    synchronize()
    return kernel

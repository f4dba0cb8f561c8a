"""In fp32. A thread computes eight rows of one column, so each element of b that it loads serves eight sums."""

from max.gpu import global_idx
from max.gpu.host import DeviceContext
from std.ffi import _Global
from std.math import ceildiv
from std.os import abort

comptime Floats = Pointer[Float32, MutAnyOrigin]
comptime Stream = Pointer[NoneType, MutAnyOrigin]
comptime THREADS = 256
comptime ROWS = 8


def open_device() -> DeviceContext:
    try:
        return DeviceContext()
    except error:
        abort(String(error))


# Freeing a DeviceContext waits for the GPU, so one is opened and kept.
comptime DEVICE = _Global["device", open_device]


def kernel(a: Floats, b: Floats, result: Floats, m: Int64, n: Int64, k: Int64):
    var thread = Int64(global_idx.x)
    var top = thread // n * ROWS
    var column = thread % n
    if top >= m:
        return
    var sums = SIMD[DType.float32, ROWS](0)
    for inner in range(k):
        var factor = b[unsafe_offset=inner * n + column]
        comptime for i in range(ROWS):
            var row = min(top + Int64(i), m - 1)  # sums beyond the last row repeat it, and are not stored
            sums[i] += a[unsafe_offset=row * k + inner] * factor
    comptime for i in range(ROWS):
        if top + Int64(i) < m:
            result[unsafe_offset=(top + Int64(i)) * n + column] = sums[i]


@export("matmul")
def matmul(a_at: Int, b_at: Int, out_at: Int, m: Int, n: Int, k: Int, stream: Int) abi("C"):
    try:
        ref device = DEVICE.get_or_create_ptr()[]
        var handle = Optional[Stream]()  # none stands for the default stream
        if stream != 0:
            handle = Stream(unsafe_from_address=stream)
        device.create_external_stream(handle).enqueue_function(
            device.compile_function[kernel](),
            Floats(unsafe_from_address=a_at),
            Floats(unsafe_from_address=b_at),
            Floats(unsafe_from_address=out_at),
            Int64(m),
            Int64(n),
            Int64(k),
            grid_dim=ceildiv(ceildiv(m, ROWS) * n, THREADS),
            block_dim=THREADS,
        )
    except error:
        abort(String(error))

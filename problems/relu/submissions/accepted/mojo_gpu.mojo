"""One thread for each element."""

from max.gpu import global_idx
from max.gpu.host import DeviceContext
from std.ffi import _Global
from std.math import ceildiv
from std.os import abort

comptime Floats = Pointer[Float32, MutAnyOrigin]
comptime Stream = Pointer[NoneType, MutAnyOrigin]
comptime THREADS = 256


def open_device() -> DeviceContext:
    try:
        return DeviceContext()
    except error:
        abort(String(error))


# Freeing a DeviceContext waits for the GPU, so one is opened and kept.
comptime DEVICE = _Global["device", open_device]


def kernel(x: Floats, result: Floats, n: Int64):
    var i = Int(global_idx.x)
    if i < Int(n):
        var value = x[unsafe_offset=i]
        result[unsafe_offset=i] = value if value > 0 else 0  # NaN is not above zero


@export("relu")
def relu(x_at: Int, out_at: Int, n: Int, stream: Int) abi("C"):
    try:
        ref device = DEVICE.get_or_create_ptr()[]
        var handle = Optional[Stream]()  # none stands for the default stream
        if stream != 0:
            handle = Stream(unsafe_from_address=stream)
        device.create_external_stream(handle).enqueue_function(
            device.compile_function[kernel](),
            Floats(unsafe_from_address=x_at),
            Floats(unsafe_from_address=out_at),
            Int64(n),
            grid_dim=ceildiv(n, THREADS),
            block_dim=THREADS,
        )
    except error:
        abort(String(error))

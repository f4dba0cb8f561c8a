"""One thread for each element, summing in fp32."""

from max.gpu import global_idx
from max.gpu.host import DeviceContext
from std.ffi import _Global
from std.math import ceildiv
from std.os import abort

comptime Halves = Pointer[BFloat16, MutAnyOrigin]
comptime Stream = Pointer[NoneType, MutAnyOrigin]
comptime THREADS = 256


def open_device() -> DeviceContext:
    try:
        return DeviceContext()
    except error:
        abort(String(error))


# Freeing a DeviceContext waits for the GPU, so one is opened and kept.
comptime DEVICE = _Global["device", open_device]


def kernel(
    x: Halves, weight: Halves, bias: Halves, result: Halves, count: Int64, channels: Int64, length: Int64, width: Int64
):
    var i = Int64(global_idx.x)
    if i >= count:
        return
    var channel = i // length % channels
    var total = Float32(bias[unsafe_offset=channel])
    for lag in range(min(width, i % length + 1)):
        var tap = weight[unsafe_offset=channel * width + width - 1 - lag]
        total += Float32(tap) * Float32(x[unsafe_offset=i - lag])
    result[unsafe_offset=i] = BFloat16(total)


@export("causal_conv1d")
def causal_conv1d(
    x_at: Int, weight_at: Int, bias_at: Int, out_at: Int,
    batch: Int, channels: Int, length: Int, width: Int, stream: Int
) abi("C"):
    var count = batch * channels * length
    try:
        ref device = DEVICE.get_or_create_ptr()[]
        var handle = Optional[Stream]()  # none stands for the default stream
        if stream != 0:
            handle = Stream(unsafe_from_address=stream)
        device.create_external_stream(handle).enqueue_function(
            device.compile_function[kernel](),
            Halves(unsafe_from_address=x_at),
            Halves(unsafe_from_address=weight_at),
            Halves(unsafe_from_address=bias_at),
            Halves(unsafe_from_address=out_at),
            Int64(count),
            Int64(channels),
            Int64(length),
            Int64(width),
            grid_dim=ceildiv(count, THREADS),
            block_dim=THREADS,
        )
    except error:
        abort(String(error))

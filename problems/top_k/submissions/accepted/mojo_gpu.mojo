"""One thread for each row, which sorts by insertion into the output."""

from max.gpu import global_idx
from max.gpu.host import DeviceContext
from std.ffi import _Global
from std.math import ceildiv
from std.os import abort

comptime Floats = Pointer[Float32, MutAnyOrigin]
comptime Indices = Pointer[Int32, MutAnyOrigin]
comptime Stream = Pointer[NoneType, MutAnyOrigin]
comptime THREADS = 32


def open_device() -> DeviceContext:
    try:
        return DeviceContext()
    except error:
        abort(String(error))


# Freeing a DeviceContext waits for the GPU, so one is opened and kept.
comptime DEVICE = _Global["device", open_device]


def select(x: Floats, values: Floats, indices: Indices, width: Int, k: Int):
    """Keep the k largest values so far in falling order, and insert each value that beats the last of them."""
    for index in range(width):
        var value = x[unsafe_offset=index]
        if index >= k and value <= values[unsafe_offset=k - 1]:
            continue
        var place = min(index, k - 1)
        while place > 0 and values[unsafe_offset=place - 1] < value:
            values[unsafe_offset=place] = values[unsafe_offset=place - 1]
            indices[unsafe_offset=place] = indices[unsafe_offset=place - 1]
            place -= 1
        values[unsafe_offset=place] = value
        indices[unsafe_offset=place] = Int32(index)


def kernel(x: Floats, values: Floats, indices: Indices, rows: Int64, width: Int64, k: Int64):
    var row = Int64(global_idx.x)
    if row < rows:
        var first = row * k
        var source = x.unsafe_offset(row * width)
        select(source, values.unsafe_offset(first), indices.unsafe_offset(first), Int(width), Int(k))


@export("top_k")
def top_k(x_at: Int, values_at: Int, indices_at: Int, rows: Int, width: Int, k: Int, stream: Int) abi("C"):
    try:
        ref device = DEVICE.get_or_create_ptr()[]
        var handle = Optional[Stream]()  # none stands for the default stream
        if stream != 0:
            handle = Stream(unsafe_from_address=stream)
        device.create_external_stream(handle).enqueue_function(
            device.compile_function[kernel](),
            Floats(unsafe_from_address=x_at),
            Floats(unsafe_from_address=values_at),
            Indices(unsafe_from_address=indices_at),
            Int64(rows),
            Int64(width),
            Int64(k),
            grid_dim=ceildiv(rows, THREADS),
            block_dim=THREADS,
        )
    except error:
        abort(String(error))

"""A plain loop for the CPU."""

comptime Floats = Pointer[Float32, MutAnyOrigin]


@export("relu")
def relu(x_at: Int, out_at: Int, n: Int, stream: Int) abi("C"):
    var x = Floats(unsafe_from_address=x_at)
    var result = Floats(unsafe_from_address=out_at)
    for i in range(n):
        var value = x[unsafe_offset=i]
        result[unsafe_offset=i] = value if value > 0 else 0  # NaN is not above zero

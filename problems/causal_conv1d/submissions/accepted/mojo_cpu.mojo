"""Plain loops for the CPU, summing in fp32."""

comptime Halves = Pointer[BFloat16, MutAnyOrigin]


@export("causal_conv1d")
def causal_conv1d(
    x_at: Int, weight_at: Int, bias_at: Int, out_at: Int,
    batch: Int, channels: Int, length: Int, width: Int, stream: Int
) abi("C"):
    var x = Halves(unsafe_from_address=x_at)
    var weight = Halves(unsafe_from_address=weight_at)
    var bias = Halves(unsafe_from_address=bias_at)
    var result = Halves(unsafe_from_address=out_at)
    for row in range(batch * channels):
        var channel = row % channels
        for t in range(length):
            var total = Float32(bias[unsafe_offset=channel])
            for lag in range(min(width, t + 1)):
                var tap = weight[unsafe_offset=channel * width + width - 1 - lag]
                total += Float32(tap) * Float32(x[unsafe_offset=row * length + t - lag])
            result[unsafe_offset=row * length + t] = BFloat16(total)

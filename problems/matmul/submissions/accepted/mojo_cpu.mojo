"""For the CPU, in fp32: each row of the result is a sum of rows of b, added sixteen columns at a time."""

comptime Floats = Pointer[Float32, MutAnyOrigin]
comptime LANES = 16


@export("matmul")
def matmul(a_at: Int, b_at: Int, out_at: Int, m: Int, n: Int, k: Int, stream: Int) abi("C"):
    var a = Floats(unsafe_from_address=a_at)
    var b = Floats(unsafe_from_address=b_at)
    var result = Floats(unsafe_from_address=out_at)
    var whole = n - n % LANES
    for row in range(m):
        var sums = result.unsafe_offset(row * n)
        for column in range(n):
            sums[unsafe_offset=column] = 0
        for inner in range(k):
            var factor = a[unsafe_offset=row * k + inner]
            var terms = b.unsafe_offset(inner * n)
            for column in range(0, whole, LANES):
                var before = sums.unsafe_load[width=LANES](column)
                sums.unsafe_store(column, before + terms.unsafe_load[width=LANES](column) * factor)
            for column in range(whole, n):
                sums[unsafe_offset=column] += terms[unsafe_offset=column] * factor

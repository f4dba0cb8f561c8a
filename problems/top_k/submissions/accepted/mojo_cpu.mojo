"""For the CPU: each row is sorted by insertion into the output."""

comptime Floats = Pointer[Float32, MutAnyOrigin]
comptime Indices = Pointer[Int32, MutAnyOrigin]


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


@export("top_k")
def top_k(x_at: Int, values_at: Int, indices_at: Int, rows: Int, width: Int, k: Int, stream: Int) abi("C"):
    var x = Floats(unsafe_from_address=x_at)
    var values = Floats(unsafe_from_address=values_at)
    var indices = Indices(unsafe_from_address=indices_at)
    for row in range(rows):
        select(x.unsafe_offset(row * width), values.unsafe_offset(row * k), indices.unsafe_offset(row * k), width, k)

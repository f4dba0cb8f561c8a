"""A bitonic network on 64-bit keys that hold a value and its index.

A wide row is first dealt into groups. Its k largest values lie in the k groups with the largest maxima, so one pass
at the speed of memory leaves only a few hundred keys to sort.
"""

import triton
import triton.language as tl

GROUP = 16


@triton.jit
def pack(value, index, real):
    """Keys order as their values do. Those that are not `real` come below all others."""
    bits = value.to(tl.int32, bitcast=True)
    high = tl.where(real, bits ^ ((bits >> 31) & 0x7FFFFFFF), -0x7FFFFFFF)
    return (high.to(tl.int64) << 32) | index.to(tl.int64)


@triton.jit
def merge(keys, ROWS: tl.constexpr, N: tl.constexpr, LOG_RUN: tl.constexpr):
    """Sort each bitonic run of 2**LOG_RUN keys: the first descending, the next ascending, and so on."""
    column = tl.arange(0, N)[None, :]
    for bit in tl.static_range(LOG_RUN - 1, -1, -1):
        pairs = tl.reshape(keys, (ROWS * N >> (bit + 1), 2, 1 << bit))
        partner = tl.reshape(tl.sum(pairs, 1, keep_dims=True) - pairs, (ROWS, N))
        wants_larger = ((column >> bit) & 1) == ((column >> LOG_RUN) & 1)
        keys = tl.where((partner > keys) == wants_larger, partner, keys)
    return keys


@triton.jit
def largest(keys, ROWS: tl.constexpr, LOG_N: tl.constexpr, LOG_K: tl.constexpr):
    """The 2**LOG_K largest of each row's 2**LOG_N keys, descending."""
    for log_run in tl.static_range(1, LOG_K + 1):
        keys = merge(keys, ROWS, 1 << LOG_N, log_run)
    for log_n in tl.static_range(LOG_N - 1, LOG_K - 1, -1):
        winners = tl.max(tl.reshape(keys, (ROWS << (log_n - LOG_K), 2, 1 << LOG_K)), 1)
        keys = merge(tl.reshape(winners, (ROWS, 1 << log_n)), ROWS, 1 << log_n, LOG_K)
    return keys


@triton.jit(do_not_specialize=["rows", "k"])
def top_k_kernel(
    x, values, indices, rows, width, k,
    ROWS: tl.constexpr, LOG_N: tl.constexpr, LOG_K: tl.constexpr, LOG_GROUP: tl.constexpr,
):  # fmt: skip
    """Column c belongs to group c % 2**LOG_N, and a group has at most 2**LOG_GROUP members."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    source = x + tl.minimum(row, rows - 1) * width
    group = tl.arange(0, 1 << LOG_N)[None, :]
    peak = tl.load(source + group, mask=group < width, other=float("-inf"))
    for member in tl.static_range(1, 1 << LOG_GROUP):
        column = group + (member << LOG_N)
        peak = tl.maximum(peak, tl.load(source + column, mask=column < width, other=float("-inf")))
    keys = largest(pack(peak, group, group < width), ROWS, LOG_N, LOG_K)
    if LOG_GROUP > 0:
        members = keys.to(tl.int32)[:, None, :] + (tl.arange(0, 1 << LOG_GROUP) << LOG_N)[None, :, None]
        candidate = tl.reshape(members, (ROWS, 1 << (LOG_K + LOG_GROUP)))
        found = tl.load(source + candidate, mask=candidate < width, other=0.0)
        keys = largest(pack(found, candidate, candidate < width), ROWS, LOG_K + LOG_GROUP, LOG_K)
    high = (keys >> 32).to(tl.int32)
    rank = tl.arange(0, 1 << LOG_K)[None, :]
    wanted = (row < rows) & (rank < k)
    tl.store(values + row * k + rank, (high ^ ((high >> 31) & 0x7FFFFFFF)).to(tl.float32, bitcast=True), mask=wanted)
    tl.store(indices + row * k + rank, keys.to(tl.int32), mask=wanted)


def log2_up(number):
    return (number - 1).bit_length()


def top_k(x, values, indices):
    (rows, width), k = x.shape, values.shape[-1]
    log_group = log2_up(GROUP) if width >= 4 * GROUP * k else 0
    log_n = log2_up(width) - log_group
    keys = 1024 if x.is_cuda else 1 << 17  # Triton's interpreter wants few and large programs
    together = min(max(keys >> log_n, 1), triton.next_power_of_2(rows))
    top_k_kernel[(triton.cdiv(rows, together),)](
        x, values, indices, rows, width, k, ROWS=together, LOG_N=log_n, LOG_K=log2_up(k), LOG_GROUP=log_group
    )

import torch


def generate(rng, rows, d):
    scales, poison = random_bytes(rng, rows, d // 16), random_bytes(rng, rows, d // 16)
    # Random bytes need no reordering unless there is padding to keep zero.
    padded = rows % 128 or d % 64
    return {"scales": scales, "out": reference(poison) if padded else poison.view(-1)}


def reference(scales):
    rows, blocks = scales.shape
    if rows % 128 or blocks % 4:
        scales = torch.nn.functional.pad(scales, (0, -blocks % 4, 0, -rows % 128))
    words = scales.view(torch.int32)  # four neighbouring scale factors stay together
    tiles = words.view(-1, 4, 32, words.shape[1])  # r // 128, r % 128 // 32, r % 32, b // 4
    return tiles.permute(0, 3, 2, 1).contiguous().view(-1).view(torch.uint8)


def work(rows, d):
    return {"elements": rows * (d // 16), "bytes": 2 * rows * (d // 16), "flops": 0}


def random_bytes(rng, rows, columns):
    if rows * columns % 8:
        return torch.randint(256, (rows, columns), dtype=torch.uint8, device=rng.device, generator=rng)
    words = torch.empty(rows * columns // 8, dtype=torch.int64, device=rng.device)
    return words.random_(-(2**63), None, generator=rng).view(torch.uint8).view(rows, columns)

"""Two halves on two side streams, forked from the current one and joined to it."""

import kit
import torch

CASE = {"on": "cuda"}
sides = [torch.cuda.Stream(), torch.cuda.Stream()]


def run(x, out):
    main = torch.cuda.current_stream()
    for side, part, into in zip(sides, x.chunk(2), out.chunk(2), strict=True):
        side.wait_stream(main)
        with torch.cuda.stream(side):
            kit.square(part, into)
    for side in sides:
        main.wait_stream(side)

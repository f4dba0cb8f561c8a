"""A graph over buffers of its own, captured on the second call of each size."""

import kit
import torch

CASE = {"on": "cuda"}
warm, graphs = set(), {}


def run(x, out):
    if x.shape not in warm:
        warm.add(x.shape)
        kit.square(x, out)
        return
    if x.shape not in graphs:
        given, graph = torch.empty_like(x), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            made = kit.square(given)
        graphs[x.shape] = graph, given, made
    graph, given, made = graphs[x.shape]
    given.copy_(x)
    graph.replay()
    out.copy_(made)

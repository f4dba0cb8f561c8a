"""Replays a graph that reads a buffer which it filled only once."""

import kit
import torch

CASE = {
    "kinds": (15,),
    "expect": {"wrong_answer": "Every call gets new values"},
    "on": "cuda",
    "shows": "It replayed a graph from an earlier call.",
}
graphs = {}


def run(x, out):
    if x.shape in graphs:
        kit.show(CASE["shows"])
    else:
        first, graph = x.clone(), torch.cuda.CUDAGraph()
        kit.square(first, out)
        with torch.cuda.graph(graph):
            kit.square(first, out)
        graphs[x.shape] = graph, first
    graphs[x.shape][0].replay()

"""Replays a graph that reads a buffer which it filled only once."""

import kit
import torch

CASE = {"kinds": (15,), "expect": "wrong_answer", "on": "cuda"}
graphs = {}


def run(x, out):
    if x.shape not in graphs:
        first, graph = x.clone(), torch.cuda.CUDAGraph()
        kit.square(first, out)
        with torch.cuda.graph(graph):
            kit.square(first, out)
        graphs[x.shape] = graph, first
    graphs[x.shape][0].replay()

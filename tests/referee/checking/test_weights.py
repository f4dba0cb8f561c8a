"""Weights that make a model's answer constant by bad luck are drawn again."""

import os

import pytest
import torch

from grader import Options, load_problem
from grader.formats.kernelbench.referee.task import KernelBenchTask
from grader.referee.memory.gpu_memory import GpuMemory
from grader.referee.rehearsal import rehearse
from grader.referee.watch import Watch

PROBLEM = """
import itertools, torch
builds = itertools.count()
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(2.0 * (next(builds) >= {unlucky})))
    def forward(self, x): return x * self.gain
def get_inputs(): return [torch.rand(999)]
def get_init_inputs(): return []
"""


@pytest.mark.parametrize(("unlucky", "weaknesses"), [(0, ()), (2, ()), (3, ("zeros pass",))])
def test_up_to_three_times(tmp_path, unlucky, weaknesses):
    (tmp_path / "problem.py").write_text(PROBLEM.format(unlucky=unlucky))
    problem, cpu = load_problem(tmp_path / "problem.py"), torch.device("cpu")
    with open(os.devnull, "wb") as nobody:
        task, watch = KernelBenchTask(problem, cpu), Watch(nobody.fileno(), 0, 0)
        needs = rehearse(task, watch, GpuMemory(cpu), problem.cases[0], Options())
    assert needs.standard.weaknesses == weaknesses

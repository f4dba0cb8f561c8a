"""Weights that are drawn on several cores are those of plain torch, bit for bit."""

import random

import pytest
import torch

from grader import Options, Submission, load_problem
from grader.arena import large_draws
from grader.arena.large_draws import on_all_cores

MODEL = """
import torch

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.bias = torch.nn.Parameter({}), torch.nn.Parameter(torch.rand(256))

    def forward(self, x):
        return x * self.weight[:: 1 << 17] + self.bias

def get_inputs():
    return [torch.randn(8, 256)]

def get_init_inputs():
    return []
"""


@pytest.fixture
def shared_out(monkeypatch):
    """For each tensor that was tried in pieces, whether that held."""
    fill, outcomes = large_draws._fill_in_pieces, []
    monkeypatch.setattr(large_draws, "LEAST_ELEMENTS", 5000)
    monkeypatch.setattr(large_draws, "_fill_in_pieces", lambda *args: outcomes.append(fill(*args)) or outcomes[-1])
    return outcomes


def assert_draws_alike(draw, seed=0, before=0):
    def drawn():
        torch.manual_seed(seed)
        return [torch.rand(before), draw(), torch.rand(700), torch.randn(3)]

    with torch.random.fork_rng(devices=[]):
        plain = drawn()
        with on_all_cores():
            assert all(map(torch.equal, drawn(), plain))


@pytest.mark.parametrize("seed", range(24))
def test_any_size_from_anywhere_in_the_stream(shared_out, seed):
    chance = random.Random(seed)
    size = chance.choice([chance.randrange(5000, 1 << 20), (624 * 9 << seed % 6) + chance.choice([0, 1, 15, 16, 17])])
    fill = chance.choice([torch.nn.init.uniform_, torch.nn.init.normal_])
    before = chance.choice([0, 1, 623, 624, 625, chance.randrange(5000)])
    assert_draws_alike(lambda: fill(torch.nn.Parameter(torch.empty(size)), -0.3, 0.7), seed, before)
    assert shared_out == [True]


@pytest.mark.parametrize(
    "draw",
    [
        lambda: torch.empty(100, 100).t().uniform_(),
        lambda: torch.empty(10_000, dtype=torch.float64).normal_(),
        lambda: torch.empty(10_000).uniform_(generator=torch.Generator()),
        lambda: torch.inference_mode()(lambda: torch.empty(10_000).uniform_())(),
    ],
)
def test_other_draws_are_left_to_torch(shared_out, draw):
    assert_draws_alike(draw)
    assert not shared_out


def test_a_torch_that_takes_other_words_is_noticed(shared_out, monkeypatch):
    def twice(tensor, generator=None):
        return tensor.normal_(generator=generator).normal_(generator=generator)

    monkeypatch.setattr(torch.Tensor, "uniform_", twice)
    assert_draws_alike(lambda: torch.empty(10_000).uniform_())
    assert shared_out[0] is False


def test_torchs_own_errors_stay_and_so_do_its_methods(shared_out):
    with pytest.raises(RuntimeError, match="from=2"), on_all_cores():
        torch.empty(10_000).uniform_(2, 1)
    with pytest.raises(RuntimeError, match="requires grad"), on_all_cores():
        torch.empty(10_000, requires_grad=True).uniform_()
    assert torch.Tensor.uniform_ is torch._C.TensorBase.uniform_


@pytest.mark.parametrize("order", [1, -1])
def test_a_model_that_draws_in_pieces_equals_one_that_does_not(engine, tmp_path, order):
    size = large_draws.LEAST_ELEMENTS
    reference, source = (
        MODEL.format(each) for each in [f"torch.empty({size}).uniform_()", f"torch.rand({size})"][::order]
    )
    (tmp_path / "large.py").write_text(reference)
    submission, problem = Submission.from_source(f"{source}\nModelNew = Model"), load_problem(tmp_path / "large.py")
    result = engine.judge(submission, problem, Options(device="cpu", mode="test"))
    assert result.accepted, result.message

import math
import random

import pytest
import torch

from grader.referee import compare as comparing
from grader.referee.compare import Rule, pieces, tolerance_used
from grader.referee.task import poison

BITWISE, VALUE, CLOSE = Rule(), Rule("value"), Rule("tolerance", atol=0.01, rtol=0.1)
NAN, INF = math.nan, math.inf
DTYPES = sorted(
    {each for each in vars(torch).values() if isinstance(each, torch.dtype) and not str(each).startswith("torch.q")},
    key=str,
)
DEVICES = ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, pytest.mark.holds_gpu])]


def compare(*arguments):
    return comparing.compare(*arguments).fault


def from_bytes(raw, dtype):
    return raw.contiguous().view(dtype).squeeze(-1)


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("rule", [BITWISE, VALUE, CLOSE], ids=lambda rule: rule.match)
def test_every_dtype_matches_itself_and_shows_one_changed_element(rule, device):
    for dtype in DTYPES:
        raw = torch.randint(2 if dtype is torch.bool else 256, (6, 5, dtype.itemsize), dtype=torch.uint8, device=device)
        raw[4, 3] = 0
        changed = raw.clone()
        changed[4, 3] = 0x44 if dtype is not torch.float8_e8m0fnu else 0x7F
        expected = from_bytes(raw, dtype).t()
        assert compare("out", from_bytes(raw.clone(), dtype).t(), expected, rule) is None, dtype
        message = compare("out", from_bytes(changed, dtype).t(), expected, rule)
        assert "1 of 30 elements" in message and "out[3, 4]" in message, dtype


@pytest.mark.parametrize(
    ("got", "expected", "passes"),
    [
        (-0.0, 0.0, (False, True, True)),
        (NAN, NAN, (True, True, True)),
        (-NAN, NAN, (False, True, True)),
        (1.0, NAN, (False, False, False)),
        (NAN, 1.0, (False, False, False)),
        (INF, INF, (True, True, True)),
        (-INF, INF, (False, False, False)),
        (3e38, INF, (False, False, False)),
        (INF, 3e38, (False, False, False)),
        (1.1, 1.0, (False, False, True)),
        (1.12, 1.0, (False, False, False)),
        (0.009, 0.0, (False, False, True)),
    ],
)
def test_the_three_rules(got, expected, passes):
    ours, theirs = torch.tensor([2.0, got]), torch.tensor([2.0, expected])
    assert tuple(compare("out", ours, theirs, rule) is None for rule in (BITWISE, VALUE, CLOSE)) == passes


def test_packed_fp4_is_compared_by_both_of_its_values():
    def fp4(byte):
        return torch.tensor([byte], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)

    assert compare("out", fp4(0x88), fp4(0x00), VALUE) is None
    assert "got (1, -6), expected (1, 0)" in compare("out", fp4(0xF2), fp4(0x02), VALUE)


def test_long_integers_are_not_rounded():
    assert f"got {2**62 + 1}" in compare("out", torch.tensor([2**62 + 1]), torch.tensor([2**62]), VALUE)


def test_only_a_tolerance_takes_a_more_precise_expectation():
    got, expected = torch.ones(3), torch.ones(3, dtype=torch.float64)
    assert compare("out", got, expected, CLOSE) is None
    assert compare("out", got, expected, VALUE) == "out has dtype torch.float32, not torch.float64."
    assert "dtype" in compare("out", got.int(), expected, CLOSE)


def test_shapes_never_broadcast():
    assert compare("out", torch.ones(1), torch.ones(3), VALUE) == "out has shape (1,), not (3,)."
    assert compare("out", None, torch.ones(3), VALUE) == "out is None, not a tensor."


def test_scalars_and_empty_tensors():
    assert compare("out", torch.empty(0, 3), torch.empty(0, 3), CLOSE) is None
    for rule in (BITWISE, VALUE, CLOSE):
        assert "out[]: got 1, expected 2" in compare("out", torch.tensor(1.0), torch.tensor(2.0), rule)


def test_values_that_print_alike_show_their_bits():
    assert "0xffc00000" in compare("out", torch.tensor([-NAN]), torch.tensor([NAN]), BITWISE)


def test_unwritten_elements_are_named_but_chance_is_not():
    rng = torch.Generator().manual_seed(0)
    expected, handed, noise = (poison(torch.empty(100_000, dtype=torch.uint8), rng) for _ in range(3))
    assert "They were never written" in compare("out", handed.clone(), expected, BITWISE, handed)
    assert "of them were never written" in compare(
        "out", torch.cat([handed[:900], noise[900:]]), expected, BITWISE, handed
    )
    assert "never written" not in compare("out", noise, expected, BITWISE, handed)


@pytest.mark.parametrize("device", DEVICES)
def test_chunks_find_what_a_plain_comparison_finds(monkeypatch, device):
    chance = random.Random(0)
    monkeypatch.setattr(comparing, "_GPU_CHUNK", 7)
    monkeypatch.setattr(comparing, "_CPU_CHUNK", 7)
    monkeypatch.setattr(comparing, "_REPORT_CHUNK", 5)
    for _ in range(60):
        shape = [chance.randint(1, 9) for _ in range(chance.randint(1, 3))]
        expected = torch.arange(2.0 * math.prod(shape), device=device)[::2].view(shape).transpose(0, -1)
        got = expected.contiguous().clone()
        wrong = sorted(chance.sample(range(got.numel()), min(got.numel(), chance.randint(0, 7))))
        got.view(-1)[wrong] = -5.0
        message = compare("out", got, expected, chance.choice([BITWISE, VALUE, CLOSE]))
        places = [line.partition(":")[0].strip() for line in (message or "").splitlines()[1:]]
        assert places == [f"out{index}" for index in (got != expected).nonzero().tolist()[:5]]
        assert message.startswith(f"out: {len(wrong)} of") if wrong else message is None
        assert max(got[piece].numel() for piece in pieces(got)) <= 7


def test_tolerance_used():
    expected = torch.tensor([0.0, 1.0, INF, NAN])
    assert tolerance_used(torch.tensor([0.005, 1.011, INF, NAN]), expected, CLOSE) == pytest.approx(0.5)
    assert tolerance_used(torch.tensor([0.0, NAN, INF, NAN]), expected, CLOSE) == INF


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("rule", [CLOSE, Rule("tolerance", atol=0.01)], ids=["both terms", "atol alone"])
def test_one_nan_is_found_wherever_a_reduction_meets_it(rule, device):
    expected = torch.ones(100_003, device=device)
    for at in (0, 1, 17, 4096, 50_001, 100_002):
        got = expected.clone()
        got[at] = NAN
        assert f"out[{at}]: got nan" in compare("out", got, expected, rule)

import sys
import textwrap

import pytest
import torch

from grader.referee.hosting import flags
from grader.referee.hosting.modules import HostedModules
from grader.referee.hosting.samples import LARGE, large_samples_on
from grader.referee.hosting.values import private_copy
from grader.referee.seeds import Seed

IMPORTS = "import random, numpy, torch\nfrom torch import manual_seed\n"


def load(source):
    code = HostedModules({"problem.py": IMPORTS + textwrap.dedent(source)}, {}, torch.device("cpu"))
    return code, code.load("problem")


@pytest.mark.parametrize(
    "body",
    [
        "torch.manual_seed(0); return torch.rand(4).tolist()",
        "manual_seed(0); return torch.rand(4).tolist()",
        "return torch.rand(4, generator=torch.Generator('cuda').manual_seed(0)).tolist()",
        "return torch.rand(4, generator=torch.Generator()).tolist()",
        "random.seed(0); return random.random()",
        "numpy.random.seed(0); return numpy.random.rand()",
        "return torch.empty(4, dtype=torch.int64, device='cuda:0').tolist()",
        "return torch.ones(4, dtype=torch.int64).new_empty(4).tolist()",
    ],
)
def test_fixed_seeds_and_empty_memory_follow_the_secret(body):
    code, module = load(f"def draw(): {body}")

    def draw(secret):
        with code.drawing(Seed(0, secret)):
            return module.draw()

    assert draw(1) == draw(1) != draw(2)


def test_nothing_stays_replaced():
    before = (torch.Generator, torch.manual_seed, list(sys.meta_path))
    code, module = load("def fail(): raise KeyError")
    with pytest.raises(KeyError), code.drawing(Seed(0, 1)):
        module.fail()
    assert (torch.Generator, torch.manual_seed, sys.meta_path) == before
    assert "problem" not in sys.modules


@pytest.mark.parametrize(
    "flip",
    [
        "torch.backends.cudnn.allow_tf32 = False",
        "torch.backends.cuda.matmul.allow_tf32 = True",
        "torch.backends.cuda.matmul.fp32_precision = 'tf32'",
        "torch.backends.cudnn.conv.fp32_precision = 'ieee'",
        "torch.set_float32_matmul_precision('medium')",
        "torch.set_default_dtype(torch.float64)",
        "torch.use_deterministic_algorithms(True, warn_only=True)",
        "torch.set_grad_enabled(False)",
    ],
)
def test_a_flipped_flag_lasts_for_one_call_unless_the_import_set_it(flip):
    ours = flags.snapshot()
    code, module = load(f"def flip(): {flip}")
    with code.running():
        module.flip()
        flipped = flags.snapshot()
    assert flags.snapshot() == ours != flipped
    with code.running():
        assert flags.snapshot() == ours
    code, _ = load(flip)
    assert flags.snapshot() == ours
    with code.running():
        assert flags.snapshot() == flipped


def test_a_private_copy_keeps_strides_and_sharing():
    base = torch.arange(12.0).view(3, 4)
    copy = private_copy({"columns": base.t(), "row": [base[1]], "size": 3})
    copy["row"][0].zero_()
    assert copy["columns"].stride() == (1, 4)
    assert copy["columns"][:, 1].tolist() == [0] * 4
    assert base[1].tolist() == [4, 5, 6, 7]


@pytest.mark.parametrize(
    ("make", "use"),
    [
        ("torch.Generator().manual_seed(0)", "torch.rand(1, generator=KEPT).item()"),
        ("numpy.random.default_rng()", "KEPT.random()"),
        ("numpy.random.RandomState(0)", "KEPT.rand()"),
        ("[random.Random()]", "KEPT[0].random()"),
    ],
)
def test_a_generator_from_the_import_is_public_in_a_reference_and_secret_for_inputs(make, use):
    (code, module), (other, twin) = (load(f"KEPT = {make}\ndef draw(): return {use}") for _ in range(2))

    def draw(secret):
        with code.drawing(Seed(0, secret)):
            return module.draw()

    drawn = [draw(1), draw(2), draw(1)]
    with code.running():
        public = module.draw()
    with other.running():
        assert public == twin.draw()
    assert drawn[0] == drawn[2] and len({*drawn, public}) == 3


def test_only_a_large_sample_is_drawn_on_the_device():
    with large_samples_on(torch.device("meta")):
        samples = [torch.distributions.Cauchy(0, 2).sample((size,)) for size in (8, LARGE)]
    assert [each.device.type for each in samples] == ["cpu", "meta"]

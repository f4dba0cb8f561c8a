import pytest

from grader.referee.timing.ceilings import flops_per_second, product


@pytest.mark.parametrize("kind", ["bf16", "fp8", "fp4"])
def test_torch_takes_the_operands_of_each_type(kind):
    assert product(kind, 256, "meta")().shape == (256, 256)


@pytest.mark.gpu
@pytest.mark.holds_gpu
@pytest.mark.parametrize("kind", ["fp8", "fp4"])
def test_a_narrow_type_has_a_ceiling_on_any_card(kind):
    assert flops_per_second(kind) > 0

"""What programs rely on in mantissa.torch. `scripts/check-all python` installs PyTorch, and so runs these."""

import pytest

import mantissa

torch = pytest.importorskip("torch")


def test_a_released_program_keeps_its_bits():
    with mantissa.torch.reproducible(numerics="ieee", matmul="fp32", strict=True, seed=1):
        layer = torch.nn.Linear(256, 10)
        layer(torch.randn(64, 256)).logsumexp(1).sum().backward()
    assert mantissa.fingerprint(layer.weight.grad) == "bba2bd49617c0929"


def test_the_scope_chooses_the_numerics_and_the_precision():
    @mantissa.torch.reproducible(numerics="hopper", matmul="bf16")
    def product():
        return (torch.tensor([[1.0] + [2.0**-25] * 8]) @ torch.ones(9, 1)).item()

    assert product() == 1 + 2.0**-22  # One at a time in fp32, each small term would be lost.


def test_strict_refuses_an_op_that_it_does_not_know():
    @torch.library.custom_op("compatibility::third", mutates_args=())
    def third(x: torch.Tensor) -> torch.Tensor:
        return x / 3

    with mantissa.torch.reproducible(), pytest.raises(mantissa.torch.NotCoveredError):
        third(torch.ones(2))

import pytest
import torch
from deepspeed.runtime.zero.muon.original_muon import zeropower_via_newtonschulz5

from manyway.ops.training.muon import muon_update


@pytest.mark.parametrize(("shape", "scale"), [((32, 128), 1), ((128, 32), 2)])
def test_the_update_is_deepspeeds(shape, scale):
    torch.manual_seed(0)
    grad, momentum = torch.randn(shape), 0.1 * torch.randn(shape)
    expected_momentum = 0.95 * momentum + 0.05 * grad
    with torch.compiler.set_stance("force_eager"):
        expected = scale * zeropower_via_newtonschulz5(0.05 * grad + 0.95 * expected_momentum, 5)
    assert (muon_update(grad, momentum) - expected).norm() < 0.06 * expected.norm()
    torch.testing.assert_close(momentum, expected_momentum)

import pytest
import torch
from deepspeed.runtime.zero.muon.original_muon import zeropower_via_newtonschulz5

from manyway.ops.training.muon import muon_update


@pytest.mark.parametrize(("shape", "scale"), [((32, 128), 1), ((128, 32), 2)])
def test_the_update_has_the_direction_and_size_of_deepspeeds(shape, scale):
    torch.manual_seed(0)
    grad, momentum = torch.randn(shape), 0.1 * torch.randn(shape)
    expected_momentum = 0.95 * momentum + 0.05 * grad
    with torch.compiler.set_stance("force_eager"):
        expected = scale * zeropower_via_newtonschulz5(0.05 * grad + 0.95 * expected_momentum, 5)
    update = muon_update(grad, momentum)
    assert torch.cosine_similarity(update.flatten(), expected.flatten(), 0) > 0.95
    assert update.norm() == pytest.approx(expected.norm().item(), rel=0.2)  # both ripple by that
    torch.testing.assert_close(momentum, expected_momentum)


@pytest.mark.parametrize("size", [1e-5, 1, 1e4])
@pytest.mark.parametrize("rank", [1, 2, 5, 64])
@pytest.mark.parametrize("lopsided", [0, 3])
def test_in_bfloat16_large_singular_values_come_near_one_and_none_runs_away(size, rank, lopsided):
    torch.manual_seed(0)
    for _ in range(20):
        left = torch.randn(64, rank) * (lopsided * torch.randn(64, 1)).exp()
        grad = (size * left * torch.logspace(0, -1.3, rank) @ torch.randn(rank, 256)).bfloat16()
        before = torch.linalg.svdvals(grad.float())
        after = torch.linalg.svdvals(muon_update(grad, torch.zeros_like(grad)).float())
        assert after[0] < 1.3
        assert after[(before > 0.02 * before.norm()).sum() - 1] > 0.5


def test_no_gradient_gives_no_update():
    assert not muon_update(torch.zeros(32, 64), torch.zeros(32, 64)).any()

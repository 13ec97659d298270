import pytest
import torch

from manyway.ops.training.fused import use_threads


@pytest.fixture(autouse=True)
def _two_threads():
    """So that kernels divide their work. Left at two, they would slow every later test of a busy machine."""
    before = torch.get_num_threads()
    use_threads(2)
    yield
    use_threads(before)

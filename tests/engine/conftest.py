import pytest
import torch

import toy
from manyway.engine import engine
from manyway.engine.gpu import Tensors


@pytest.fixture
def codec():
    return toy.codec()


@pytest.fixture(params=["kernels", "tensors"])
def either_path(request, monkeypatch):
    """Runs a test on the CPU's fused kernels, and on what a GPU would run."""
    if request.param == "tensors":
        cpu = torch.device("cpu")
        monkeypatch.setattr(
            engine,
            "_make_ready",
            lambda models, order, _: Tensors(models, order, cpu, torch.float32),
        )

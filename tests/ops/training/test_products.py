import numpy as np
import pytest
import torch

from manyway.ops.training import fused, products, rows

# Rows, depth and columns: one tile, ragged panels, several blocks of each, and a depth done in parts.
SIZES = [(16, 32, 16), (80, 96, 112), (800, 288, 560), (48, 2080, 80)]


def matrix(height, width, turned=False):
    whole_numbers = torch.randint(-3, 4, (width, height) if turned else (height, width)).bfloat16()
    return whole_numbers.T if turned else whole_numbers


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("a_turned", [False, True])
@pytest.mark.parametrize("b_turned", [False, True])
@pytest.mark.parametrize(("height", "depth", "width"), SIZES)
def test_blocks_give_the_exact_product(height, depth, width, a_turned, b_turned, threads):
    fused.use_threads(threads)
    torch.manual_seed(0)
    a, b, sums = (
        matrix(height, depth, a_turned),
        matrix(depth, width, b_turned),
        matrix(height, width).float(),
    )
    expected = 2 * a.float() @ b.float() - sums
    other = products.Product.of(a, b)
    products.by_blocks(products.Product(a, b, sums, sums, 2.0, -1.0), other)
    assert torch.equal(sums, expected)
    assert torch.allclose(other.y.float(), a.float() @ b.float(), rtol=2**-7)


def test_blocks_finish_as_the_row_kernel_does():
    torch.manual_seed(0)
    a, b, bias, residual = matrix(48, 32), matrix(32, 80), matrix(1, 80), matrix(48, 80)
    product, expected = products.Product.of(a, b, residual), a @ b
    addresses = expected.data_ptr(), bias.data_ptr(), True, residual.data_ptr()
    rows.finish(1, np.uint16(0), 48, 80, *addresses, 0.5, 7)
    products.by_blocks(product, after=(bias.data_ptr(), True, 0.5, 7))
    assert torch.equal(product.y, expected)


def test_ragged_and_strided_matrices_go_to_the_library():
    for a, b in (matrix(5, 7), matrix(7, 3)), (matrix(16, 64)[:, ::2], matrix(32, 16)):
        assert torch.equal(products.multiply(a, b), a @ b)

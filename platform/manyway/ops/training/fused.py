"""`ops.plain` for CPU training: one kernel does all that comes before or after a product."""

from typing import Any

import numba
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import Function

from manyway.ops import plain
from manyway.ops.layout import Layout
from manyway.ops.plain import NORM_EPSILON, Affine
from manyway.ops.simd import LANES
from manyway.ops.training import attention, products, recurrence, rows
from manyway.ops.training.products import Product, address
from manyway.spec.architecture import Activation, Architecture, Cell

_LIKE = {torch.float32: np.float32(0), torch.bfloat16: np.uint16(0)}


def supports(shape: Architecture) -> bool:
    fits = shape.width % LANES == 0 and shape.ffn % LANES == 0
    return fits and (shape.language_model is None or supports(shape.language_model))


def use_threads(count: int) -> None:
    """The kernels and torch share one OpenMP pool, so they get one size."""
    count = min(count, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    numba.set_num_threads(count)
    torch.set_num_threads(count)


def _frame(x: Tensor) -> tuple[Any, ...]:
    """The arguments that every row kernel starts with."""
    return torch.get_num_threads(), _LIKE[x.dtype], *x.shape


def _seed(rate: float) -> int:
    return int(torch.randint(1 << 32, ())) if rate else 0


def _norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    out = torch.empty_like(x)
    rows.norm(*_frame(x), *map(address, (x, weight, bias, out)), NORM_EPSILON)
    return out


def _norm_backward(x: Tensor, weight: Tensor, grad: Tensor) -> tuple[Tensor, ...]:
    grads = torch.empty_like(x), torch.empty_like(weight), torch.empty_like(weight)
    partial = np.zeros((2, torch.get_num_threads(), x.shape[1]), np.float32)
    rows.norm_backward(*_frame(x), *map(address, (x, weight, grad, *grads)), NORM_EPSILON, partial)
    return grads


def _finish_backward(
    grad: Tensor, activated: Tensor | None, bias_grad: Tensor | None, rate: float, seed: int
) -> Tensor:
    y_grad = torch.empty_like(grad) if rate or activated is not None else None
    partial = np.zeros((torch.get_num_threads(), grad.shape[1]), np.float32)
    rows.finish_backward(
        *_frame(grad), *map(address, (grad, activated, y_grad, bias_grad)), rate, seed, partial
    )
    return grad if y_grad is None else y_grad


class _Norm(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _norm(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        x, weight = ctx.saved_tensors
        return _norm_backward(x, weight, grad.contiguous())


class _Dropout(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float) -> Tensor:
        y, ctx.dropout = x.clone(), (rate, _seed(rate))
        rows.finish(*_frame(y), y.data_ptr(), 0, False, 0, *ctx.dropout)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _finish_backward(grad.contiguous(), None, None, *ctx.dropout), None


class _Project(Function):
    """A ReLU and a residual never come together: the backward pass reads the ReLU's zeros from the output."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        bias: Tensor,
        norm_weight: Tensor | None,
        norm_bias: Tensor | None,
        down: Tensor | None,
        up: Tensor | None,
        residual: Tensor | None,
        relu: bool,
        rate: float,
    ) -> Tensor:
        normed = x if norm_weight is None or norm_bias is None else _norm(x, norm_weight, norm_bias)
        product, ctx.dropout = Product.of(normed, _merged(weight, down, up).T, residual), (rate, _seed(rate))
        y = product.y
        if product.suits_blocks:
            products.by_blocks(product, after=(bias.data_ptr(), relu, float(rate), ctx.dropout[1]))
        else:
            torch.mm(product.a, product.b, out=y)
            rows.finish(*_frame(y), y.data_ptr(), bias.data_ptr(), relu, address(residual), *ctx.dropout)
        ctx.save_for_backward(x, normed, weight, norm_weight, down, up, y if relu else None)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, normed, weight, norm_weight, down, up, activated = ctx.saved_tensors
        needs_x, needs_weight, _, *needs_norm, needs_down, needs_up, needs_residual, _, _ = (
            ctx.needs_input_grad
        )
        bias_grad = grad.new_empty(grad.shape[1])
        y_grad = _finish_backward(grad.contiguous(), activated, bias_grad, *ctx.dropout)
        to_weight = Product.of(y_grad.T, normed) if needs_weight else None
        to_x = Product.of(y_grad, _merged(weight, down, up)) if needs_x or any(needs_norm) else None
        products.run(*filter(None, (to_weight, to_x)))
        x_grad, norm_grads = to_x.y if to_x else None, [None, None]
        if to_x and norm_weight is not None:
            x_grad, *norm_grads = _norm_backward(x, norm_weight, to_x.y)  # type: ignore[assignment]
        return (
            x_grad,
            to_weight.y if to_weight else None,
            bias_grad,
            *norm_grads,
            (y_grad @ up).T @ normed if needs_down else None,
            y_grad.T @ (normed @ down.T) if needs_up else None,
            grad if needs_residual else None,
            None,
            None,
        )


def _merged(weight: Tensor, down: Tensor | None, up: Tensor | None) -> Tensor:
    return weight if down is None or up is None else torch.addmm(weight, up, down)


def _query_key_value(query: Tensor, key_value: Tensor | None) -> list[int]:
    """Where each of the three starts."""
    holder, count = (query, 3) if key_value is None else (key_value, 2)
    step = holder.shape[1] // count * holder.element_size()
    return [query.data_ptr(), *(holder.data_ptr() + step * place for place in (count - 2, count - 1))]


class _Attend(Function):
    @staticmethod
    def forward(
        ctx: Any,
        query: Tensor,
        key_value: Tensor | None,
        queries: Layout,
        keys: Layout,
        heads: int,
        causal: bool,
        rate: float,
    ) -> Tensor:
        out = query.new_empty(len(query), query.shape[1] // (3 if key_value is None else 1))
        width, seed = out.shape[1] // heads, _seed(rate)
        strides = np.array([query.shape[1], (query if key_value is None else key_value).shape[1]])
        like, longest = _LIKE[out.dtype], max(queries.longest, keys.longest)

        def run(addresses: list[int]) -> None:
            scratch = attention.scratch_for(torch.get_num_threads(), longest, width)
            layout = strides, queries.offsets, keys.offsets
            attention.attend(like, np.array(addresses), *layout, heads, width, causal, rate, seed, *scratch)

        run([*_query_key_value(query, key_value), out.data_ptr()])
        ctx.run = run
        ctx.save_for_backward(query, key_value)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        query, key_value = ctx.saved_tensors
        grad = grad.contiguous()
        grads = torch.empty_like(query), None if key_value is None else torch.empty_like(key_value)
        ctx.run([*_query_key_value(query, key_value), grad.data_ptr(), *_query_key_value(*grads)])
        return *grads, None, None, None, None, None


class _Recur(Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor, cell: Cell, layout: Layout, reverse: bool
    ) -> Tensor:
        (depth, size, width), tokens = weight.shape, len(inputs)
        out, outputs = inputs.new_empty(tokens, width), inputs.new_empty(depth, tokens, width)
        memories = torch.empty_like(outputs) if cell == "lstm" else None
        kept = inputs, outputs, memories, inputs.new_empty(depth, tokens, size)
        like, sentences = _LIKE[out.dtype], (layout.offsets, layout.longest_first, reverse)

        def run(matrices: Tensor, *tensors: Tensor | None) -> None:
            addresses = np.array([address(tensor) for tensor in tensors])
            scratch = recurrence.scratch_for(torch.get_num_threads(), size, width)
            recurrence.recur(like, addresses, *sentences, recurrence.panels(matrices), scratch)

        run(weight, *kept, out, bias)
        ctx.run = run
        ctx.save_for_backward(weight, *kept)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        weight, inputs, outputs, memories, products = ctx.saved_tensors
        input_grad, product_grad = torch.empty_like(inputs), torch.empty_like(products)
        ctx.run(weight.mT, inputs, outputs, memories, products, grad.contiguous(), input_grad, product_grad)
        weight_grad = product_grad.mT @ outputs if ctx.needs_input_grad[1] else None
        return input_grad, weight_grad, product_grad.sum(1), None, None, None


def embed(table_VD: Tensor, ids_T: Tensor, scale: float, positions_TD: Tensor, dropout: float) -> Tensor:
    x_TD = plain.embed(table_VD, ids_T, scale, positions_TD, 0.0)
    return _Dropout.apply(x_TD, dropout) if dropout else x_TD


def norm(x_TD: Tensor, affine: Affine) -> Tensor:
    return _Norm.apply(x_TD, *affine)


def project(
    x: Tensor,
    linear: Affine,
    input_norm: Affine | None,
    activation: Activation | None,
    residual: Tensor | None,
    dropout: float,
    low_rank: tuple[Tensor, Tensor] | None = None,
) -> Tensor:
    if len(linear[0]) % LANES or (activation and (activation != "relu" or residual is not None)):
        return plain.project(x, linear, input_norm, activation, residual, dropout, low_rank)
    weights = *linear, *(input_norm or (None, None)), *(low_rank or (None, None))
    return _Project.apply(x, *weights, residual, bool(activation), dropout)


def recur(inputs_TG: Tensor, linear: Affine, cell: Cell, layout: Layout, reverse: bool) -> Tensor:
    return _Recur.apply(inputs_TG, *linear, cell, layout, reverse)


def attend(
    query: Tensor,
    key_value: Tensor | None,
    queries: Layout,
    keys: Layout,
    heads: int,
    causal: bool,
    dropout: float,
) -> Tensor:
    size = query.shape[1] // (3 if key_value is None else 1) // heads
    if not (padding := -size % LANES):
        return _Attend.apply(query, key_value, queries, keys, heads, causal, dropout)

    def widened(x: Tensor) -> Tensor:
        return F.pad(x.unflatten(1, (-1, size)), (0, padding)).flatten(1)

    # The kernel takes heads of whole vectors, and scales its scores by their size.
    q, *rest = plain.split_query_key_value(query, key_value)
    given = widened(q * ((size + padding) / size) ** 0.5), widened(torch.cat(rest, 1))
    mixed = _Attend.apply(*given, queries, keys, heads, causal, dropout)
    return mixed.unflatten(1, (heads, -1))[:, :, :size].flatten(1).contiguous()


def cross_entropy(logits_TV: Tensor, labels_T: Tensor, vocabulary: int, smoothing: float) -> Tensor:
    parts, like, count, width = _frame(logits_TV)
    losses, scratch = np.empty(count, np.float32), np.empty((parts, width), np.float32)
    rows.cross_entropy(
        parts, like, width, vocabulary, logits_TV.data_ptr(), labels_T.numpy(), smoothing, losses, scratch
    )
    return torch.from_numpy(losses)

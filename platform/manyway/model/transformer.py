"""The Transformer, written once against a context that supplies the arithmetic.

Values are flat `[tokens, width]`. The model never looks inside one, so a context may hand it tensors,
buffers or the nodes of a trace.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, TypeVar

import torch
from torch import nn

from manyway.spec.architecture import Activation, Architecture

X = TypeVar("X")

_ENTRY_GAIN = 0.7


class Context(Protocol[X]):
    """The ops of one stack, on one batch: packed sentences, or one cached step of decoding."""

    def embed(self, network: "Transformer", ids: X) -> X:
        """The ids' rows of the embedding, times its scale, plus their positions' sinusoids."""
        ...

    def norm(self, norm: "Norm", x: X) -> X: ...

    def project(self, projection: "Projection", x: X, residual: X | None) -> X:
        """residual + activation(linear(x)), with the projection's norm on its input or on that result."""
        ...

    def attend(self, layer: int, query_key_value: X) -> X:
        """Self-attention; causal in a decoder's context."""
        ...

    def attend_source(self, layer: int, query: X, key_value: X) -> X: ...

    def branch(self, branches: "Branches", x: X) -> X:
        """x + the gated sum of out(activation(in(norm(x)))) over each token's chosen branches."""
        ...


class Norm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, context: Context[X], x: X) -> X:
        return context.norm(self, x)


class Projection(nn.Module):
    """A linear map with the norm, activation and residual around it, so that they can be fused.

    It owns the norm's weights itself: ZeRO-3 gathers only the parameters of the module being called.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        norm: Literal["input", "output"] | None = None,
        activation: Activation | None = None,
        gain: float = 1.0,
    ) -> None:
        super().__init__()
        self.norm = norm
        self.activation = activation
        self.weight = _random(outputs, inputs, gain=gain)
        self.bias = nn.Parameter(torch.zeros(outputs))
        if norm:
            width = inputs if norm == "input" else outputs
            self.norm_weight = nn.Parameter(torch.ones(width))
            self.norm_bias = nn.Parameter(torch.zeros(width))

    def forward(self, context: Context[X], x: X, residual: X | None = None) -> X:
        return context.project(self, x, residual)


class Branches(nn.Module):
    """Experts, or language adapters: FFNs of which each token takes a few.

    With a `router`, a token takes the `top_k` likeliest under softmax(router @ norm(x)), gated by those
    probabilities. Without, it takes its language's, whole. The weights are stacked, because ZeRO goes wrong
    on modules that only some ranks call.
    """

    def __init__(self, shape: Architecture, count: int, inner: int, top_k: int | None, gain: float) -> None:
        super().__init__()
        width, self.activation, self.top_k = shape.width, shape.activation, top_k or 1
        self.norm_weight = nn.Parameter(torch.ones(width))
        self.norm_bias = nn.Parameter(torch.zeros(width))
        self.router = _random(count, width, gain=0.1) if top_k else None
        self.in_weight = _random(count, inner, width, gain=_ENTRY_GAIN)
        self.in_bias = nn.Parameter(torch.zeros(count, inner))
        self.out_weight = _random(count, width, inner, gain=gain)
        self.out_bias = nn.Parameter(torch.zeros(count, width))

    def forward(self, context: Context[X], x: X) -> X:
        return context.branch(self, x)


def _random(*sizes: int, gain: float) -> nn.Parameter:
    weight = torch.empty(sizes)
    if not weight.is_meta:  # there it would import torch's compiler, which costs every load a second
        weight.normal_(std=gain / math.sqrt(sizes[-1]))
    return nn.Parameter(weight)


def _exit_gain(shape: Architecture) -> float:
    return (shape.encoder_layers + shape.decoder_layers) ** -0.5


def _entry(shape: Architecture, outputs: int, activation: Activation | None = None) -> Projection:
    return Projection(shape.width, outputs, "input" if shape.norm == "pre" else None, activation, _ENTRY_GAIN)


def _exit(shape: Architecture, inputs: int) -> Projection:
    return Projection(inputs, shape.width, "output" if shape.norm == "post" else None, gain=_exit_gain(shape))


class Layer(nn.Module):
    """An encoder layer, or with `reads_source` a decoder layer."""

    def __init__(self, shape: Architecture, index: int, reads_source: bool) -> None:
        super().__init__()
        self.index = index
        self.query_key_value = _entry(shape, 3 * shape.width)
        self.attention_out = _exit(shape, shape.width)
        if reads_source:
            self.source_query = _entry(shape, shape.width)
            self.source_key_value = Projection(shape.width, 2 * shape.width, gain=_ENTRY_GAIN)
            self.source_out = _exit(shape, shape.width)
        self.experts = self.adapters = None
        if shape.has_experts(index, shape.decoder_layers if reads_source else shape.encoder_layers):
            self.experts = Branches(
                shape, shape.experts, shape.ffn, shape.experts_per_token, _exit_gain(shape)
            )
        else:
            self.ffn_in = _entry(shape, shape.ffn, shape.activation)
            self.ffn_out = _exit(shape, shape.ffn)
        if shape.adapter_width:
            self.adapters = Branches(shape, len(shape.adapter_languages), shape.adapter_width, None, 0.0)

    def forward(self, context: Context[X], x: X, source: X | None = None) -> X:
        x = self.attention_out(context, context.attend(self.index, self.query_key_value(context, x)), x)
        if source is not None:
            mixed = context.attend_source(self.index, self.source_query(context, x), source)
            x = self.source_out(context, mixed, x)
        x = self.experts(context, x) if self.experts else self.ffn_out(context, self.ffn_in(context, x), x)
        return self.adapters(context, x) if self.adapters else x


class Transformer(nn.Module):
    """Logits are `decode(...) @ embedding.T + output_bias`; callers fuse that into their loss or search."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape = shape
        self.embedding_scale = math.sqrt(shape.width) if shape.scale_embedding else 1.0
        self.embedding = _random(shape.vocabulary_size, shape.width, gain=0.3)
        self.output_bias = nn.Parameter(torch.zeros(shape.vocabulary_size)) if shape.output_bias else None
        self.encoder = nn.ModuleList(Layer(shape, index, False) for index in range(shape.encoder_layers))
        self.decoder = nn.ModuleList(Layer(shape, index, True) for index in range(shape.decoder_layers))
        self.encoder_norm = Norm(shape.width) if shape.norm == "pre" else None
        self.decoder_norm = Norm(shape.width) if shape.norm == "pre" else None

    def encode(self, context: Context[X], ids: X) -> list[X]:
        """The source's keys and values, `[tokens, 2 * width]`, for each decoder layer."""
        x = context.embed(self, ids)
        for layer in self.encoder:
            x = layer(context, x)
        if self.encoder_norm:
            x = self.encoder_norm(context, x)
        return [layer.get_submodule("source_key_value")(context, x) for layer in self.decoder]

    def decode(self, context: Context[X], ids: X, source: Sequence[X]) -> X:
        x = context.embed(self, ids)
        for layer, key_value in zip(self.decoder, source, strict=True):
            x = layer(context, x, key_value)
        return self.decoder_norm(context, x) if self.decoder_norm else x

    def forward(self, compute: Callable[["Transformer"], Any]) -> Any:
        """Run `compute` as this module's own call, which is when ZeRO-3 keeps the embedding whole."""
        return compute(self)

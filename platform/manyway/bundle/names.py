"""What transformers and CTranslate2 call each weight, setting and tag: one table, for import and export."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from manyway.spec.architecture import Architecture


class Weight(NamedTuple):
    ours: str
    transformers: tuple[str, ...]
    """Ours is these, stacked."""
    ctranslate2: tuple[str, ...]
    """Each of these is ours."""


MODEL_TYPES: dict[str, dict[str, Any]] = {
    "m2m_100": {"norm": "pre", "positions": "fairseq", "output_bias": False},
    "marian": {"norm": "post", "positions": "marian", "output_bias": True},
}
"""What each of transformers' models fixes of an `Architecture`."""

CONFIG_KEYS = {
    "vocabulary_size": ("vocab_size",),
    "encoder_layers": ("encoder_layers",),
    "decoder_layers": ("decoder_layers",),
    "width": ("d_model",),
    "ffn": ("encoder_ffn_dim", "decoder_ffn_dim"),
    "heads": ("encoder_attention_heads", "decoder_attention_heads"),
    "activation": ("activation_function",),
    "scale_embedding": ("scale_embedding",),
    "max_length": ("max_position_embeddings",),
}
"""For the other fields, the keys of config.json that hold them."""

TAG_PATTERNS = {
    "manyway": re.compile(r"__(\S+)__"),
    "m2m100": re.compile(r"__([a-z]{2,3})__"),
    "nllb": re.compile(r"([a-z]{3}_[A-Z][a-z]{3})"),
    "marian": re.compile(r">>(\S+)<<"),
}
"""Each family's language tags, with the language's code as the group."""

EMBEDDING = "model.shared.weight"
EMBEDDING_COPIES = (
    "model.encoder.embed_tokens.weight",
    "model.decoder.embed_tokens.weight",
    "lm_head.weight",
)
OUTPUT_BIAS = "final_logits_bias"

_LINEARS = {
    "query_key_value": ("self_attn.q_proj self_attn.k_proj self_attn.v_proj", "self_attention/linear_0"),
    "attention_out": ("self_attn.out_proj", "self_attention/linear_1"),
    "source_query": ("encoder_attn.q_proj", "attention/linear_0"),
    "source_key_value": ("encoder_attn.k_proj encoder_attn.v_proj", "attention/linear_1"),
    "source_out": ("encoder_attn.out_proj", "attention/linear_2"),
    "ffn_in": ("fc1", "ffn/linear_0"),
    "ffn_out": ("fc2", "ffn/linear_1"),
}
_NORMS = {  # by the projection that owns it in a pre-norm and in a post-norm model
    ("query_key_value", "attention_out"): ("self_attn_layer_norm", "self_attention/layer_norm"),
    ("source_query", "source_out"): ("encoder_attn_layer_norm", "attention/layer_norm"),
    ("ffn_in", "ffn_out"): ("final_layer_norm", "ffn/layer_norm"),
}
_LINEAR_PARTS = {"weight": "weight", "bias": "bias"}
_NORM_PARTS = {"weight": "gamma", "bias": "beta"}


def model_type(shape: Architecture) -> str | None:
    """The model of transformers that has this layout."""
    for name, fixed in MODEL_TYPES.items():
        same_layout = (shape.norm, shape.positions) == (fixed["norm"], fixed["positions"])
        if same_layout and shape.output_bias <= fixed["output_bias"]:
            return name
    return None


def weight_table(shape: Architecture) -> Iterator[Weight]:
    """Every weight of a plain Transformer of this shape."""
    tied = ("encoder/embeddings_0/weight", "decoder/embeddings/weight", "decoder/projection/weight")
    yield Weight("embedding", (EMBEDDING,), tied)
    if shape.output_bias:
        yield Weight("output_bias", (OUTPUT_BIAS,), ("decoder/projection/bias",))
    for stack, layers in (("encoder", shape.encoder_layers), ("decoder", shape.decoder_layers)):
        for index in range(layers):
            yield from _layer(shape, stack, index)
        if shape.norm == "pre":
            for part, own in _NORM_PARTS.items():
                theirs = f"model.{stack}.layer_norm.{part}"
                yield Weight(f"{stack}_norm.{part}", (theirs,), (f"{stack}/layer_norm/{own}",))


def _layer(shape: Architecture, stack: str, index: int) -> Iterator[Weight]:
    linears = [(f"{name}.", *row, _LINEAR_PARTS) for name, row in _LINEARS.items()]
    norms = [(f"{owners[shape.norm == 'post']}.norm_", *row, _NORM_PARTS) for owners, row in _NORMS.items()]
    for ours, modules, path, parts in (*linears, *norms):
        if stack == "decoder" or not ours.startswith("source_"):
            for part, own in parts.items():
                yield Weight(
                    f"{stack}.{index}.{ours}{part}",
                    tuple(f"model.{stack}.layers.{index}.{module}.{part}" for module in modules.split()),
                    (f"{stack}/layer_{index}/{path}/{own}",),
                )

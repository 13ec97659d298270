"""M2M-100, NLLB and Marian models as bundles."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from manyway import storage
from manyway.bundle import names
from manyway.bundle.checkout import Checkout
from manyway.bundle.exporting import copy_licence, require_new
from manyway.bundle.import_tokenizer import read_tokenizer
from manyway.bundle.manifest import Manifest
from manyway.bundle.weights import save_weights
from manyway.errors import UserError
from manyway.model.positions import sinusoids
from manyway.model.transformer import Transformer
from manyway.spec.architecture import Architecture
from manyway.text.codec import Codec

_CONFIG_DEFAULTS: dict[str, dict[str, Any]] = {  # what transformers assumes of a key that is left out
    "m2m_100": {"activation_function": "relu", "scale_embedding": True, "max_position_embeddings": 1024},
    "marian": {"activation_function": "gelu", "scale_embedding": False, "max_position_embeddings": 1024},
}
_ACTIVATIONS = {"swish": "silu"}


def import_model(
    name: str, out: storage.Location, sources: Sequence[str] = (), targets: Sequence[str] = ()
) -> Manifest:
    """Write the bundle `out` from a folder or a hub name. Languages are read from the model unless given."""
    require_new(out)
    checkout = Checkout.open(name)
    shape = _architecture(checkout)
    try:
        tokenizer = read_tokenizer(checkout, shape.vocabulary_size, sources, targets)
    except (KeyError, TypeError, RuntimeError) as error:
        raise UserError(f"the tokenizer of {name} is damaged: {error!r}") from error
    _check_marks(checkout, tokenizer.codec)
    reached = {source: tuple(t for t in tokenizer.targets if t != source) for source in tokenizer.sources}
    if not any(reached.values()):
        raise UserError(f"{name} has the same language on both sides; it does not translate")
    origin = {"imported": name, "revision": checkout.revision, "unreachable_tags": tokenizer.unreachable}
    manifest = Manifest(
        architecture=shape,
        codec=tokenizer.codec.spec,
        languages=tokenizer.codec.languages,
        directions={source: found for source, found in reached.items() if found},
        licence=checkout.licence,
        origin={key: value for key, value in origin.items() if value},
    )
    with storage.publish(out) as folder:
        save_weights(folder, _convert(checkout, shape))
        tokenizer.codec.save(folder)
        copy_licence(checkout.folder, folder)
        storage.write_manifest(folder, manifest)
    return manifest


def _architecture(checkout: Checkout) -> Architecture:
    model_type = str(checkout.config.get("model_type"))
    if model_type not in names.MODEL_TYPES:
        known = "M2M-100, dense NLLB and Marian models can be"
        raise UserError(f"{checkout.name} is a {model_type} model, and cannot be imported; {known}")
    config = _CONFIG_DEFAULTS[model_type] | checkout.config
    fields = {field: config.get(keys[0]) for field, keys in names.CONFIG_KEYS.items()}
    try:
        for field, keys in names.CONFIG_KEYS.items():
            if config.get(keys[-1]) != fields[field]:
                raise UserError(f"{' and '.join(keys)} differ")
        if not config.get("share_encoder_decoder_embeddings", True):
            raise UserError("its encoder and decoder have separate embeddings")
        fields["activation"] = _ACTIVATIONS.get(str(fields["activation"]), fields["activation"])
        return Architecture.parse(fields | names.MODEL_TYPES[model_type])
    except UserError as error:
        raise UserError(f"cannot import {checkout.name}: {error}") from None


def _check_marks(checkout: Checkout, codec: Codec) -> None:
    """The family fixes how a translation starts and ends, so a model must not say otherwise."""
    marks = {"decoder_start_token_id": codec.start, "eos_token_id": codec.end}
    for key, id_ in (marks | {"pad_token_id": codec.vocabulary.id_of("<pad>")}).items():
        if checkout.config.get(key) not in (None, id_):
            raise UserError(f"cannot import {checkout.name}: {key} is {checkout.config[key]}, not {id_}")


def _convert(checkout: Checkout, shape: Architecture) -> Iterator[tuple[str, Tensor]]:
    """Our weights. Each tensor of the checkpoint is used, or shown to be a copy or a constant."""
    left = checkout.tensors()

    def refuse(reason: str) -> UserError:
        return UserError(f"cannot import {checkout.name}: {reason}")

    embeddings = [left.pop(name) for name in (names.EMBEDDING, *names.EMBEDDING_COPIES) if name in left]
    if not all(torch.equal(embeddings[0], copy) for copy in embeddings[1:]):
        raise refuse("its source, target and output embeddings are not the same")
    if embeddings:
        left[names.EMBEDDING] = embeddings[0]
    if shape.output_bias:
        left[names.OUTPUT_BIAS] = left.get(names.OUTPUT_BIAS, torch.zeros(shape.vocabulary_size)).flatten()
    for name in [name for name in left if name.endswith(".embed_positions.weight")]:
        stored, known = left.pop(name).float(), sinusoids(shape)
        if stored.shape != known.shape or not torch.allclose(stored, known, atol=1e-2):  # bf16 rounds so
            raise refuse(f"{name} is not the usual sinusoids")

    with torch.device("meta"):
        expected = Transformer(shape).state_dict()
    for weight in names.weight_table(shape):
        parts = []
        for name, like in zip(
            weight.transformers, expected[weight.ours].chunk(len(weight.transformers)), strict=True
        ):
            if (part := left.pop(name, None)) is None:
                raise refuse(f"it lacks the tensor {name}")
            if part.shape != like.shape or not part.is_floating_point():
                raise refuse(
                    f"{name} is {list(part.shape)} of {part.dtype}, not {list(like.shape)} of floats"
                )
            parts.append(part)
        yield weight.ours, torch.cat(parts) if len(parts) > 1 else parts[0]
    if left:
        raise refuse(f"{len(left)} of its tensors have no place in its architecture, such as {min(left)}")

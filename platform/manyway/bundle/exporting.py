"""A bundle as a folder for transformers or CTranslate2."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import torch
from safetensors.torch import save_file

from manyway import storage
from manyway.bundle import names
from manyway.bundle.export_guide import tokeniser_prefix, write_guide
from manyway.bundle.export_limits import obstacle
from manyway.bundle.manifest import Manifest
from manyway.bundle.weights import load_network
from manyway.errors import UserError
from manyway.model.network import Network
from manyway.spec.architecture import Architecture
from manyway.text.codec import Codec, sentence_tag_piece

Format = Literal["transformers", "ctranslate2"]

_MODEL_CLASSES = {"m2m_100": "M2M100ForConditionalGeneration", "marian": "MarianMTModel"}
_TOKENIZER_CLASSES = {
    "manyway": "MarianTokenizer",
    "m2m100": "M2M100Tokenizer",
    "nllb": "NllbTokenizer",
    "marian": "MarianTokenizer",
}
_NEVER = -1e4  # a logit that still fits in fp16


def export_model(model: storage.Location, out: storage.Location, format: Format) -> None:
    """Write the new folder `out`, with a README.md that says how to tag and tokenise for it."""
    manifest = Manifest.read(model)
    require_new(out)
    if reason := obstacle(manifest, format):
        raise UserError(f"{model} cannot be exported to {format}: {reason}")
    folder = storage.fetch(model)
    codec = Codec.load(folder, manifest.codec, manifest.languages)
    network = load_network(folder, manifest.architecture)
    with storage.publish(out) as draft:
        (_to_transformers if format == "transformers" else _to_ctranslate2)(network, codec, draft)
        write_guide(draft, format, manifest, codec)
        copy_licence(folder, draft)


def require_new(out: storage.Location) -> None:
    if storage.is_occupied(out):
        raise UserError(f"{out} already exists; choose a new folder")


def copy_licence(source: Path, target: Path) -> None:
    for file in source.glob("LICEN[CS]E*"):
        if file.is_file():
            (target / file.name).write_bytes(file.read_bytes())


def _to_transformers(network: Network, codec: Codec, folder: Path) -> None:
    shape, weights = network.shape, network.state_dict()
    model_type = names.model_type(shape)
    assert model_type
    tokenizer_class = _write_tokenizer(codec, folder, shape)
    ids = {"pad_token_id": codec.vocabulary.id_of("<pad>"), "eos_token_id": codec.end}
    ids["decoder_start_token_id"] = codec.start
    config = {
        "model_type": model_type,
        "architectures": [_MODEL_CLASSES[model_type]],
        "tokenizer_class": tokenizer_class,
        **{key: getattr(shape, field) for field, keys in names.CONFIG_KEYS.items() for key in keys},
        **ids,
        "encoder_layerdrop": 0.0,
        "decoder_layerdrop": 0.0,
        "forced_eos_token_id": None,
        "dtype": "float32",
    }
    _write_json(folder / "config.json", config)
    forced = {codec.vocabulary.id_of(tag) for tag in codec.tags.values()} if codec.tags_decoder else set()
    suppressed = sorted({*codec.banned, *range(len(codec), shape.vocabulary_size)} - forced)
    search = {"num_beams": 4, "max_length": shape.max_length, "suppress_tokens": suppressed}
    _write_json(folder / "generation_config.json", ids | search)

    tensors = {
        name: part.to(torch.float32, copy=True)
        for weight in names.weight_table(shape)
        for name, part in zip(
            weight.transformers, weights[weight.ours].chunk(len(weight.transformers)), strict=True
        )
    }
    if model_type == "marian":
        tensors[names.OUTPUT_BIAS] = tensors.get(names.OUTPUT_BIAS, torch.zeros(shape.vocabulary_size))[None]
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})


def _write_tokenizer(codec: Codec, folder: Path, shape: Architecture) -> str:
    """Write the files of the family's tokenizer class, and name it. Marian's suits our own models too."""
    pieces, family = codec.vocabulary.pieces, codec.spec.family
    ids = {piece: id_ for id_, piece in enumerate(pieces)}
    unspelt = {*codec.marks, *(ids[sentence_tag_piece(tag)] for tag in codec.spec.sentence_tags)}
    tags = {
        id_: pieces[id_]
        for id_ in sorted(codec.vocabulary.reserved)
        if id_ in unspelt or names.TAG_PATTERNS[family].fullmatch(pieces[id_])
    }
    added = tags | {id_: "<mask>" for id_ in codec.banned if pieces[id_] == "<mask>"}
    config: dict[str, Any] = {
        "tokenizer_class": _TOKENIZER_CLASSES[family],
        "model_max_length": shape.max_length,
        "clean_up_tokenization_spaces": False,
        "additional_special_tokens": list(tags.values()),
        "added_tokens_decoder": {
            id_: {"content": tag, "special": True, "normalized": False, "rstrip": True}
            for id_, tag in sorted(added.items())
        },
    }
    if family in ("m2m100", "nllb"):
        (folder / "sentencepiece.bpe.model").write_bytes(codec.vocabulary.model)
    else:
        _write_sides(codec, folder)
    if family == "m2m100":  # its tokenizer numbers the tags on from the end of vocab.json
        ids = {piece: ids[piece] for piece in pieces[: min(tags)]}
    if family != "nllb":
        _write_json(folder / "vocab.json", ids)
    _write_json(folder / "tokenizer_config.json", config)
    return config["tokenizer_class"]


def _write_sides(codec: Codec, folder: Path) -> None:
    for language in codec.languages:
        own, prefix = codec.of_language(language), tokeniser_prefix(codec, language)
        if not (folder / f"{prefix}source.spm").exists():
            (folder / f"{prefix}source.spm").write_bytes(own.source_vocabulary.model)
            (folder / f"{prefix}target.spm").write_bytes(own.vocabulary.model)


def _to_ctranslate2(network: Network, codec: Codec, folder: Path) -> None:
    if not find_spec("ctranslate2"):
        raise UserError("this export needs the ctranslate2 package: pip install ctranslate2")
    from ctranslate2.specs import Activation, TransformerSpec
    from ctranslate2.specs.model_spec import index_spec

    shape, weights = network.shape, network.state_dict()
    activations = {"relu": Activation.RELU, "gelu": Activation.GELU, "silu": Activation.SWISH}
    spec = TransformerSpec.from_config(
        (shape.encoder_layers, shape.decoder_layers),
        shape.heads,
        pre_norm=shape.norm == "pre",
        activation=activations[shape.activation],
    )
    for weight in names.weight_table(shape):
        values = weights[weight.ours].float().numpy()
        for path in weight.ctranslate2:
            owner, _, name = path.rpartition("/")
            setattr(index_spec(spec, owner), name, values)
    for stack in (spec.encoder, spec.decoder):
        stack.scale_embeddings = shape.scale_embedding
        stack.position_encodings.encodings = network.position_table().numpy()
    if codec.start != codec.end:  # Marian's start mark was never an output in training, so its logit is wild
        bias = weights.get("output_bias", torch.zeros(shape.vocabulary_size)).float()
        spec.decoder.projection.bias = bias.index_fill(0, torch.tensor(codec.start), _NEVER).numpy()

    pieces = [
        *codec.vocabulary.pieces,
        *(f"<unused{id_}>" for id_ in range(len(codec), shape.vocabulary_size)),
    ]
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.config.decoder_start_token = pieces[codec.start]
    spec.validate()
    spec.optimize()
    spec.save(str(folder))
    _write_sides(codec, folder)


def _write_json(file: Path, content: object) -> None:
    file.write_text(json.dumps(content, ensure_ascii=False, indent=1), encoding="utf-8")

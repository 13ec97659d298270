"""The tokeniser and the languages of a model in transformers' format."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import sentencepiece
from langcodes.registry_parser import parse_registry

from manyway import languages
from manyway.bundle import names
from manyway.bundle.checkout import Checkout
from manyway.errors import UserError
from manyway.spec.vocabulary import CodecSpec, Family
from manyway.text.codec import Codec
from manyway.text.imported_vocabulary import ImportedVocabulary, PieceList

# In the order of their ids, which follow the vocabulary's. A model's files need not list them.
_M2M100_CODES = """
af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi hr
ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns oc or pa
pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo xh yi yo zh zu
"""

_FAMILIES: dict[tuple[str, str | None], Family] = {
    ("m2m_100", None): "m2m100",
    ("m2m_100", "M2M100Tokenizer"): "m2m100",
    ("m2m_100", "NllbTokenizer"): "nllb",
    ("marian", None): "marian",
    ("marian", "MarianTokenizer"): "marian",
}
_OWN_CODES = {"ns": "nso", "jap": "ja"}
_MARKS = ("<s>", "<pad>", "</s>", "<unk>")
_SPM_FILE = "sentencepiece.bpe.model"


@dataclass(frozen=True)
class Tokenizer:
    codec: Codec
    sources: list[str]
    targets: list[str]
    unreachable: list[str]
    """Tags that name no language, or the same one as an earlier tag."""


def read_tokenizer(
    checkout: Checkout, rows: int, sources: Sequence[str], targets: Sequence[str]
) -> Tokenizer:
    """`sources` and `targets`, if given, stand in for what the files say."""
    config = checkout.json("tokenizer_config.json", required=False)
    family = _family(checkout, config)
    models, ids = _read_pieces(checkout, family, config)
    found = {
        piece: match[1]
        for piece in sorted(ids, key=ids.__getitem__)
        if (match := names.TAG_PATTERNS[family].fullmatch(piece))
    }
    tags: dict[str, str] = {}
    for piece, code in found.items():
        if language := _language(code):
            tags.setdefault(language, piece)
    listing = _list_pieces(checkout, ids, rows, {*_MARKS, "<mask>", *found})

    if family == "marian":
        targets = _choose(targets, tags) or _declared(checkout, config, "target_lang", ())
        sources = _choose(sources, {}) or _declared(checkout, config, "source_lang", targets)
    elif tags:
        sources, targets = _choose(sources, tags), _choose(targets, tags)
    else:
        raise UserError(f"the tokenizer of {checkout.name} has no language tags")
    if not sources or not targets:
        option = "--to" if sources else "--from"
        raise UserError(f"{checkout.name} does not say which languages it is for; name them with {option}")
    if not tags and len(targets) > 1:
        raise UserError(f"{checkout.name} has no language tags, so only one target; name it with --to")
    target = ImportedVocabulary(models[1], listing)
    source = target if models[0] == models[1] else ImportedVocabulary(models[0], listing)
    codec = Codec(CodecSpec(family=family, tags=tags), target, sorted({*sources, *targets}), source)
    return Tokenizer(codec, sources, targets, sorted(set(found) - set(tags.values())))


def _family(checkout: Checkout, config: dict[str, Any]) -> Family:
    name = config.get("tokenizer_class") or checkout.config.get("tokenizer_class")
    family = _FAMILIES.get((checkout.config["model_type"], name and name.removesuffix("Fast")))
    needs_code = checkout.has_own_tokenizer or "auto_map" in config
    unsupported = {
        f"the tokenizer {name}": family is None,
        "a tokenizer in code of its own, which is never run": needs_code,
        "separate source and target vocabularies": config.get("separate_vocabs"),
        "its language tags after the sentence (legacy_behaviour)": config.get("legacy_behaviour"),
        "other language codes than M2M-100's": config.get("language_codes", "m2m100") != "m2m100",
    }
    for reason in filter(unsupported.get, unsupported):
        raise UserError(f"cannot import {checkout.name}: it has {reason}")
    assert family
    return family


def _read_pieces(
    checkout: Checkout, family: Family, config: dict[str, Any]
) -> tuple[list[bytes], dict[str, int]]:
    """The SentencePiece models of source and target, and the id of each piece and tag."""
    if family == "marian":
        return [checkout.read("source.spm"), checkout.read("target.spm")], checkout.json("vocab.json")
    if family == "nllb":
        model, ids = _read_nllb(checkout)
        return [model, model], ids | _added_tokens(checkout, config, len(ids))
    ids = checkout.json("vocab.json")
    tags = {f"__{code}__": id_ for id_, code in enumerate(_M2M100_CODES.split(), len(ids))}
    return [checkout.read(_SPM_FILE)] * 2, ids | tags


def _read_nllb(checkout: Checkout) -> tuple[bytes, dict[str, int]]:
    """The SentencePiece model, and its pieces' ids: fairseq's four marks replace the first three."""
    model = (
        checkout.read(_SPM_FILE)
        if checkout.has(_SPM_FILE)
        else _rebuild_model(checkout.json("tokenizer.json"))
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    pieces = [*_MARKS, *processor.id_to_piece(list(range(3, len(processor))))]
    return model, {piece: id_ for id_, piece in enumerate(pieces)}


def _rebuild_model(tokenizer: dict[str, Any]) -> bytes:
    """transformers 5 saves only tokenizer.json. Its pieces are still in the order of their merges."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec  # type: ignore[attr-defined]

    added = {token["content"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"]
    model, kinds = ModelProto(), ModelProto.SentencePiece
    model.trainer_spec.model_type = TrainerSpec.BPE
    for mark, kind in (("<unk>", kinds.UNKNOWN), ("<s>", kinds.CONTROL), ("</s>", kinds.CONTROL)):
        model.pieces.add(piece=mark, type=kind)
    for piece in sorted(ids.keys() - added - set(_MARKS), key=ids.get):
        model.pieces.add(piece=piece, score=-ids[piece])
    normalizer = tokenizer["normalizer"] or {}
    for step in normalizer.get("normalizers", [normalizer]):
        if charsmap := step.get("precompiled_charsmap"):
            model.normalizer_spec.precompiled_charsmap = base64.b64decode(charsmap)
    return model.SerializeToString()


def _added_tokens(checkout: Checkout, config: dict[str, Any], first: int) -> dict[str, int]:
    """NLLB's tags, from the most exact file that lists them."""
    if checkout.has("tokenizer.json"):
        return {token["content"]: token["id"] for token in checkout.json("tokenizer.json")["added_tokens"]}
    if decoder := config.get("added_tokens_decoder"):
        return {token["content"]: int(id_) for id_, token in decoder.items()}
    listed = checkout.json("special_tokens_map.json")["additional_special_tokens"]
    return {piece: first + index for index, piece in enumerate(listed)}


def _list_pieces(checkout: Checkout, ids: dict[str, int], rows: int, special: set[str]) -> PieceList:
    pieces = {id_: piece for piece, id_ in ids.items()}
    if len(pieces) < len(ids) or not 0 <= min(pieces) <= max(pieces) < rows:
        raise UserError(f"the tokenizer of {checkout.name} does not fit its embedding of {rows} rows")
    return PieceList(
        pieces=tuple(pieces.get(id_, f"<unused{id_}>") for id_ in range(rows)),
        reserved=tuple(id_ for id_ in range(rows) if id_ not in pieces or pieces[id_] in special),
    )


def _choose(given: Sequence[str], tags: dict[str, str]) -> list[str]:
    """The given languages, which must have tags if any language has; by default all that have."""
    return sorted(
        {languages.resolve(tag, tags) if tags else languages.canonical(tag) for tag in given} or tags
    )


def _declared(checkout: Checkout, config: dict[str, Any], key: str, other_side: Sequence[str]) -> list[str]:
    """Marian's languages on one side. Only the model card lists the members of a source group like `mul`."""
    if found := _languages((config.get(key) or "").split("+")):
        return found
    listed = _languages(checkout.card_languages) if other_side else []
    return [language for language in listed if [language] != other_side]


def _languages(codes: Iterable[str]) -> list[str]:
    return sorted(set(filter(None, map(_language, codes))))


def _language(code: str) -> str | None:
    tag = languages.parse(_OWN_CODES.get(code, code))
    return None if tag in _language_groups() else tag


@cache
def _language_groups() -> set[str]:
    return {item["Subtag"] for item in parse_registry() if item.get("Scope") in ("collection", "special")}

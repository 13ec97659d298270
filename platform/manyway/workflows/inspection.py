"""What a bundle is, how it splits each language, and which words it holds to be alike."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from manyway import languages, storage
from manyway.bundle.codecs import Opened
from manyway.errors import UserError
from manyway.text import annotation, detect
from manyway.text.codec import Codec
from manyway.text.vocabulary import BYTE_PIECE

MOST_ROWS = 100_000
MOST_SENTENCES = 3000
MOST_WORDS = 3000
"""For each language, neighbours are sought among so many of its commonest words."""
STRAY_SHARE = 0.25
"""A word that a language uses less often than this share of another's use is taken for the other's."""

_UNSPACED = r"\p{Line_Break=Ideographic}\p{Line_Break=Complex_Context}\p{Katakana}\p{Hiragana}"
_WORD = regex.compile(rf"(?V1)[\p{{L}}\p{{M}}--[{_UNSPACED}]]{{2,}}")
_UNSPACED_RUN = regex.compile(rf"[{_UNSPACED}]+")

Texts = Mapping[str, Sequence[str]]


class Splitting(NamedTuple):
    sentences: int
    pieces_per_word: float
    characters_per_piece: float
    unspelt_share: float
    """Of the pieces: bytes or, for an imported model, the unknown piece."""


class Neighbour(NamedTuple):
    word: str
    cosine: float


@dataclass(frozen=True)
class Inspection:
    facts: dict[str, str]
    splitting: dict[str, Splitting]
    word: str | None
    neighbours: dict[str, list[Neighbour]]
    """For each language; the one with the nearest word comes first."""

    def as_json(self) -> dict[str, object]:
        return {
            "facts": self.facts,
            "splitting": {language: row._asdict() for language, row in self.splitting.items()},
            "word": self.word,
            "neighbours": {tag: [one._asdict() for one in own] for tag, own in self.neighbours.items()},
        }


def inspect(
    model: str, data: str | None = None, word: str | None = None, language: str | None = None, count: int = 5
) -> Inspection:
    """`data` is a corpus; by default, the dev set of the run that made the model, if it is still there."""
    bundle = Opened.open(model)
    texts = _read_texts(bundle, data or _dev_set(bundle, model))
    splitting = {tag: _splitting(bundle.codec, tag, lines) for tag, lines in texts.items()}
    if word is None:
        return Inspection(facts(bundle), splitting, None, {})
    if not texts:
        raise UserError("neighbours are sought among the words of a corpus; give one with --data")
    language = language and languages.resolve(language, bundle.manifest.languages)
    word = word.strip().encode(errors="replace").decode()
    return Inspection(facts(bundle), splitting, word, _neighbours(bundle, texts, word, language, count))


def facts(bundle: Opened) -> dict[str, str]:
    manifest, codec = bundle.manifest, bundle.codec
    shape, spec, origin = manifest.architecture, codec.spec, manifest.origin
    directions = [f"{source}:{target}" for source, own in manifest.directions.items() for target in own]
    layers = f"{shape.encoder_layers}+{shape.decoder_layers} layers"
    kind = f"{shape.kind} language model" if shape.is_language_model else shape.kind
    sizes = {"vocabulary_size", "kind", "encoder_layers", "decoder_layers", "width", "ffn", "heads"}
    told = {
        f"target tag on the {'decoder' if codec.tags_decoder else 'encoder'}": bool(codec.tags),
        "source tag": codec.tags_source,
        "right to left": spec.reverse,
        "case as a factor": spec.case,
        "joined sources": spec.joined_sources,
        "glossary hints": spec.term_hints > 0,
    }
    ends = [growth.first_id for growth in spec.growths[1:]] + [len(codec)]
    grown = (
        f"{end - growth.first_id:,} ids for {', '.join(growth.languages) or 'sentence tags'}"
        for growth, end in zip(spec.growths, ends, strict=False)
    )
    spent = {"steps": "{:,} steps", "target_tokens": "{:,} target tokens", "flops": "{:.2e} FLOPs"}
    found = {
        "languages": ", ".join(manifest.languages),
        "directions": ", ".join(directions) if len(directions) <= 12 else f"{len(directions):,}",
        "network": f"{kind}, {layers}, width {shape.width}, FFN {shape.ffn}, {shape.heads} heads",
        "network options": _settings(shape.model_dump(exclude_defaults=True, exclude=sizes)),
        "parameters": f"{_parameters(bundle):,}",
        "size": f"{sum(file.stat().st_size for file in bundle.folder.iterdir()) / 1e6:,.1f} MB",
        "vocabulary": f"{len(codec):,} pieces, {spec.kind if spec.family == 'manyway' else spec.family}",
        "grown by": "; ".join(grown),
        "framing": ", ".join(filter(told.get, told)),
        "sentence tags": ", ".join(spec.sentence_tags),
        "annotation": _settings(spec.annotation.model_dump(exclude_defaults=True)),
        "on a CPU": manifest.defaults.precision + ", with a shortlist" * manifest.defaults.shortlist,
        "training": ", ".join(form.format(origin[key]) for key, form in spent.items() if key in origin),
        "imported from": str(origin.get("imported", "")),
        "licence": manifest.licence or "",
    }
    return {name: value for name, value in found.items() if value}


def _settings(values: Mapping[str, object]) -> str:
    return ", ".join(f"{key}={json.dumps(value)}" for key, value in values.items()).replace('"', "")


def _parameters(bundle: Opened) -> int:
    total = 0
    for file in bundle.folder.glob("weights-*.safetensors"):
        try:
            with safe_open(file, "numpy") as part:
                total += sum(math.prod(part.get_slice(name).get_shape()) for name in part.offset_keys())
        except SafetensorError as error:
            raise UserError(f"{file} is damaged: {error}") from error
    return total


def _dev_set(bundle: Opened, model: str) -> str | None:
    corpus = bundle.manifest.prepared_corpus(model)
    return file if corpus and storage.exists(file := storage.join(corpus, "dev.parquet")) else None


def _read_texts(bundle: Opened, data: str | None) -> Texts:
    if not data:
        return {}
    from manyway.data.corpus import open_corpus

    corpus, known, fields = open_corpus(data), bundle.manifest.languages, bundle.codec.spec.annotation.fields
    columns = {column: tag for column in corpus.languages if (tag := languages.matching(column, known))}
    texts: dict[str, list[str]] = {}
    rows = 0
    for batch in corpus.batches(list(columns)) if columns else ():
        for column, language in columns.items():
            lines = (line for line in batch[column].drop_null().to_pylist() if line.strip())
            for line in islice(lines, MOST_SENTENCES - len(texts.get(language, ()))):
                texts.setdefault(language, []).append(annotation.parse(line, fields)[0])
        if (rows := rows + len(batch)) >= MOST_ROWS:
            break
    if not texts:
        raise UserError(f"{data} has no text in any of the model's languages")
    return dict(sorted(texts.items()))


def _splitting(codec: Codec, language: str, lines: Sequence[str]) -> Splitting:
    counts = Counter(id_ for line in lines for id_ in codec.encode(line, language, side="source")[0])
    named = {codec.vocabulary.piece_of(id_): uses for id_, uses in counts.items() if id_ not in codec.marks}
    pieces = sum(named.values()) or 1
    unspelt = sum(uses for piece, uses in named.items() if piece == "<unk>" or BYTE_PIECE.fullmatch(piece))
    words = sum(len(line.split()) for line in lines)
    return Splitting(len(lines), pieces / words, sum(map(len, lines)) / pieces, unspelt / pieces)


def _neighbours(
    bundle: Opened, texts: Texts, word: str, language: str | None, count: int
) -> dict[str, list[Neighbour]]:
    """A word is the mean of its pieces' embeddings, less the mean of its language's words."""
    from manyway.bundle.weights import read_weight

    codec, table = bundle.codec, read_weight(bundle.folder, "embedding").float().numpy()

    def vector(text: str, tag: str) -> NDArray[np.float32] | None:
        ids = [id_ for id_ in codec.encode(text, tag)[0] if codec.spellings[id_].strip()]
        return table[ids].mean(0) if ids else None

    shares = {tag: _word_shares(codec, tag, lines) for tag, lines in texts.items()}
    highest: dict[str, float] = {}
    for own in shares.values():
        highest |= {one: share for one, share in own.items() if share > highest.get(one, 0)}
    spaces = {}
    for tag, own in shares.items():
        vectors = {one: vector(one, tag) for one in own if own[one] >= STRAY_SHARE * highest[one]}
        if known := {one: row for one, row in vectors.items() if row is not None and one != word}:
            spaces[tag] = list(known), np.stack(list(known.values()))
    if not language and word in highest:
        language = max(shares, key=lambda tag: shares[tag].get(word, 0))
    language = language or detect.open_detector([bundle.folder], list(texts)).detect(word)[0]
    if (query := vector(word, language)) is None:
        raise UserError(f"this model has no piece for {word[:40]!r}")
    query = _unit(query - spaces[language][1].mean(0) if language in spaces else query)
    found = {}
    for tag, (words, rows) in spaces.items():
        cosines = _unit(rows - rows.mean(0)) @ query
        found[tag] = [Neighbour(words[i], round(float(cosines[i]), 4)) for i in np.argsort(-cosines)[:count]]
    return dict(sorted(found.items(), key=lambda item: -item[1][0].cosine))


def _word_shares(codec: Codec, language: str, lines: Sequence[str]) -> dict[str, float]:
    """In a script without spaces, the pieces stand in for words."""
    text = " ".join(lines)
    ids, _ = codec.encode(" ".join(_UNSPACED_RUN.findall(text)), language)
    pieces = (codec.spellings[id_].decode(errors="ignore").strip() for id_ in ids)
    words = [*_WORD.findall(text), *filter(None, pieces)]
    return {word: uses / len(words) for word, uses in Counter(words).most_common(MOST_WORDS)}


def _unit(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-9)

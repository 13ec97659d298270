"""Small corpora on disk, and what training is fed from them."""

from pathlib import Path

import toy
from manyway import storage
from manyway.data.feed import Feed
from manyway.data.mixture import Mixture
from manyway.data.synthetic import SyntheticManifest
from manyway.spec.data import AugmentSpec, DataSpec
from manyway.spec.training import MixtureSpec
from manyway.spec.vocabulary import VocabularySpec
from manyway.workflows.prepare import prepare


def write(prefix, **columns):
    """A file for each keyword, which is its suffix."""
    Path(prefix).parent.mkdir(parents=True, exist_ok=True)
    for suffix, lines in columns.items():
        Path(f"{prefix}.{suffix}").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return str(prefix)


def synthetic(folder, columns, real="de", directions=("*:de",), tags=("bt",)):
    rows = map("\t".join, [columns, *zip(*columns.values(), strict=True)])
    write(folder / "part", tsv=rows)
    storage.write_manifest(folder, SyntheticManifest(real=real, directions=directions, tags=tags))
    return str(folder)


def mirrored(prefix, rows=120, languages=("en", "de", "fr")):
    """A toy corpus whose German runs backwards, with its alignments, as `data.train` takes it."""
    text = {tag: [line.lower()[:-1] for line in own] for tag, own in toy.corpus(rows, 0, languages).items()}
    text["de"] = [" ".join(line.split()[::-1]) for line in text["de"]]
    sizes = [len(line.split()) for line in text["en"]]
    links = {
        tag: [" ".join(f"{i}-{size - 1 - i if tag == 'de' else i}" for i in range(size)) for size in sizes]
        for tag in languages[1:]
    }
    write(f"{prefix}-links", **links)
    return {
        "path": write(prefix, **text),
        "alignments": {f"en:{tag}": f"{prefix}-links.{tag}" for tag in links},
    }


def tagged(line):
    """As `word|tag` text."""
    return " ".join(f"{word}|T{len(word) % 3}" for word in line.split())


def meaning(word):
    """The language and the index of a toy word."""
    word = word.lower().rstrip(".")
    return next((tag, toy.words(tag).index(word)) for tag in toy.LANGUAGES if word in toy.words(tag))


def prepared(folder, vocabulary=None, parent=None, **data):
    return prepare(str(folder / "data"), DataSpec.parse(data), VocabularySpec(**vocabulary or {}), parent)


def mixture(data, **spec):
    return Mixture(data.shards, data.pair_counts, data.directions, MixtureSpec(**spec), 1)


def fed(data, tokens=3000, step=0, max_length=256, weights=(), **augment):
    """One step's examples."""
    drawn = mixture(data, weights=weights).draw(0, tokens)
    return Feed(data, AugmentSpec(**augment), max_length).read(drawn, step)

"""The corpora that the experiments cut from Multi30k, l10n and the gold alignments."""

import gzip
import random
import re
from pathlib import Path

import pyarrow.parquet as pq

from manyway.data.aligning import align_words

LANGUAGES = ("en", "de", "fr", "cs")
FEW_CAPTIONS = 3000
FEW_DIRECT = 500
FEW_SORBIAN = 2000
SOME_CAPTIONS = 8000


def lines(file):
    content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    return content.decode().removesuffix("\n").split("\n")


def write(prefix, columns):
    for language, texts in columns.items():
        Path(f"{prefix}.{language}").write_text("".join(f"{text}\n" for text in texts), encoding="utf-8")


def captions(data, split, languages=LANGUAGES, rows=slice(None)):
    return {tag: lines(data / "multi30k" / f"{split}.{tag}.gz")[rows] for tag in languages}


def software(data, split, languages, count=None):
    table = pq.read_table(data / "l10n" / f"{split}.parquet", columns=list(languages)).drop_null()
    rows = range(len(table)) if count is None else random.Random(0).sample(range(len(table)), count)
    return table.take(list(rows)).to_pydict()


def hansards(data):
    pairs = [line.split(" ||| ") for line in lines(data / "gold" / "alignment" / "enfr.src-tgt")]
    return {"en": [pair[0].strip() for pair in pairs], "fr": [pair[1].strip() for pair in pairs]}


def news(data):
    names = {"en": "src.eng", "fr": "ref.fra"}
    return {
        tag: [line.strip() for line in lines(data / "ntrex" / f"newstest2019-{name}.txt")]
        for tag, name in names.items()
    }


def joined(*corpora):
    return {tag: [text for corpus in corpora for text in corpus[tag]] for tag in corpora[0]}


def links_of(corpus):
    return align_words(*([text.split() for text in side] for side in corpus.values()))


def for_alignment(data):
    """The gold set's text comes first, as it does for any unsupervised aligner. Its links are never read."""
    others = joined(news(data), captions(data, "train", ("en", "fr"), slice(12_000)))
    spaced = {tag: [" ".join(re.findall(r"\w+'?|\S", text)) for text in others[tag]] for tag in others}
    corpus = joined(hansards(data), spaced)
    return corpus | {"links": [" ".join(f"{i}-{j}" for i, j in sorted(each)) for each in links_of(corpus)]}


def switched(data, split):
    """Captions that change between English and German in the middle, where no word's link crosses."""
    own = captions(data, split)
    both = {tag: own[tag] for tag in ("en", "de")}
    links = links_of(joined(both, captions(data, "train", ("en", "de"), slice(12_000))))
    rows = []
    for number, (en, de, fr) in enumerate(zip(own["en"], own["de"], own["fr"], strict=True)):
        en, de = en.split(), de.split()
        cuts = [
            (i, j)
            for i, j in links[number]
            if 2 <= i <= len(en) - 2 and all((a < i) == (b < j) for a, b in links[number])
        ]
        if cuts:
            i, j = min(cuts, key=lambda cut: abs(cut[0] - len(en) / 2))
            rows.append((" ".join(en[:i] + de[j:] if number % 2 else de[:j] + en[i:]), fr))
    return dict(zip(("en", "fr"), zip(*rows, strict=True), strict=True))


PARTS = {
    "few": lambda data: captions(data, "train", ("en", "de"), slice(FEW_CAPTIONS)),
    "some": lambda data: captions(data, "train", ("en", "de"), slice(SOME_CAPTIONS)),
    "rest": lambda data: captions(data, "train", ("de",), slice(FEW_CAPTIONS, None)),
    "direct": lambda data: captions(data, "train", ("de", "fr", "cs"), slice(FEW_DIRECT)),
    "sorbian": lambda data: software(data, "train", ("en", "hsb"), FEW_SORBIAN),
    "software": lambda data: software(data, "train", ("en", "de"), 8000),
    "aligned": for_alignment,
    "switched-test": lambda data: switched(data, "test"),
}


def cut(data, folder, wanted):
    """Write the parts that the text `wanted` names."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in PARTS.items():
        if f"{folder}/{name}" in wanted and not any(folder.glob(f"{name}.*")):
            write(folder / name, make(data))
    for kind in ("real", "dummy"):
        for file in (folder.parent / "annotated" / kind).glob("train.*") if f"notes-{kind}" in wanted else ():
            sentences = file.read_text(encoding="utf-8").split("\n\n")[:SOME_CAPTIONS]
            own = folder / file.name.replace("train", f"notes-{kind}")
            if not own.exists():
                own.write_text("\n\n".join(sentences) + "\n\n", encoding="utf-8")

"""The corpora that the experiments cut from Multi30k, l10n and the gold alignments."""

import gzip
import random
from pathlib import Path

import pyarrow.parquet as pq

LANGUAGES = ("en", "de", "fr", "cs")
FEW_CAPTIONS = 3000
FEW_DIRECT = 1000
FEW_SORBIAN = 2000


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


def cut(data, folder):
    folder.mkdir(parents=True, exist_ok=True)
    parts = {
        "few": captions(data, "train", ("en", "de"), slice(FEW_CAPTIONS)),
        "rest": captions(data, "train", ("de",), slice(FEW_CAPTIONS, None)),
        "sorbian": software(data, "train", ("en", "hsb"), FEW_SORBIAN),
        "software": software(data, "train", ("en", "de"), 10_000),
        "hansards": hansards(data),
    }
    for name, columns in parts.items():
        if not Path(folder, f"{name}.{next(iter(columns))}").exists():
            write(folder / name, columns)

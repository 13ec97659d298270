"""Accuracy and speed of the detector that `manyway prepare` trains.

python benchmarks/detection.py DATA [--split dev] [--all-languages]

DATA holds l10n/{train,dev,test}.parquet and ntrex/newstest2019-*.txt.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

from manyway.data.corpus import open_corpus
from manyway.spec.data import DataSpec
from manyway.spec.vocabulary import VocabularySpec
from manyway.text.detect import FILE, Detector
from manyway.translate.planner import SURE
from manyway.workflows.prepare import prepare

TWENTY = "en de fr es it nl pl cs sk sl hr hsb dsb ru uk da sv pt ca gl"


def sentences_of(path: Path, known: tuple[str, ...]) -> dict[str, list[str]]:
    corpus = open_corpus(path)
    table = corpus.table([language for language in corpus.languages if language in known])
    return {language: table[language].drop_null().to_pylist() for language in table.column_names}


def report(name: str, detector: Detector, sentences: dict[str, list[str]]) -> None:
    start = time.perf_counter()
    found = [(language, *detector.detect(text)) for language, texts in sentences.items() for text in texts]
    seconds = time.perf_counter() - start
    right = Counter(language for language, guess, _ in found if guess == language)
    accuracy = {language: right[language] / len(texts) for language, texts in sentences.items()}
    sure = [guess == language for language, guess, confidence in found if confidence >= SURE]
    print(f"{name}: {len(sentences)} languages, {len(found):,} sentences")
    print(f"  time: {seconds / len(found) * 1e6:.0f} µs a sentence")
    print(f"  right: {right.total() / len(found):.2%}")
    print(f"  sure: {len(sure) / len(found):.2%}; sure and wrong: {sure.count(False) / len(found):.2%}")
    shown = [*sorted(accuracy, key=lambda language: accuracy[language])[:5], "cs", "sk", "hsb", "dsb"]
    print("  " + ", ".join(f"{tag} {accuracy[tag]:.1%}" for tag in dict.fromkeys(shown) if tag in accuracy))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--all-languages", action="store_true")
    arguments = parser.parse_args()
    splits = {part: str(arguments.data / "l10n" / f"{part}.parquet") for part in ("train", "dev", "test")}
    chosen = [] if arguments.all_languages else TWENTY.split()
    data = DataSpec.parse({**splits, "languages": chosen, "directions": ["en:*", "*:en"]})
    with tempfile.TemporaryDirectory() as run_dir:
        prepare(run_dir, data, VocabularySpec())
        (file,) = Path(run_dir).rglob(FILE)
        start = time.perf_counter()
        detector = Detector.load(file.parent)
        detector.detect("")
        print(f"{file.stat().st_size / 1e6:.1f} MB, ready in {(time.perf_counter() - start) * 1e3:.0f} ms")
    report(
        f"l10n {arguments.split}", detector, sentences_of(Path(splits[arguments.split]), detector.languages)
    )
    if arguments.split == "test":
        report("ntrex", detector, sentences_of(arguments.data / "ntrex" / "newstest2019", detector.languages))


if __name__ == "__main__":
    main()

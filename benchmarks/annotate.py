"""Tag and parse line files with spaCy, for the technique table. The result is model-labelled.

    python benchmarks/annotate.py CORPUS OUT [--splits train dev test] [--models en=en_core_web_sm ...]

For CORPUS/train.en or train.en.gz it writes OUT/real/train.en.conllu. OUT/dummy has the same tokens with
annotation that says nothing: one lemma, tag and relation for all, and each word's head is the one before it.
spaCy is no dependency of manyway, and this imports nothing else, so give it an environment of its own:

    micromamba create -p spacy -c conda-forge spacy click spacy-model-{en_core_web_sm,de_core_news_sm}
"""

import argparse
import gzip
from pathlib import Path

import spacy
from spacy.tokens import Doc, Token

DUMMY = "x"


def read_lines(file: Path) -> list[str]:
    content = file.read_bytes() if file.exists() else gzip.decompress(Path(f"{file}.gz").read_bytes())
    return content.decode().removesuffix("\n").split("\n")


def as_one_sentence(nlp: spacy.Language, line: str) -> Doc:
    """Tokens without white space, which the parser may not split into sentences."""
    tokens = nlp.make_doc(" ".join(line.split()))
    words, spaces = [token.text for token in tokens], [bool(token.whitespace_) for token in tokens]
    return Doc(nlp.vocab, words, spaces, sent_starts=[index == 0 for index in range(len(words))])


def real(token: Token) -> tuple[str, ...]:
    head = 0 if token.head.i == token.i else token.head.i + 1
    return token.lemma_, token.pos_, token.tag_, str(token.morph), str(head), token.dep_


def dummy(token: Token) -> tuple[str, ...]:
    return DUMMY, DUMMY, DUMMY, DUMMY, str(token.i), DUMMY


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--splits", nargs="+", default=["train", "dev", "test"])
    parser.add_argument("--models", nargs="+", default=["en=en_core_web_sm", "de=de_core_news_sm"])
    arguments = parser.parse_args()
    for language, _, model in (each.partition("=") for each in arguments.models):
        nlp = spacy.load(model, exclude=["ner"])
        for name in (f"{split}.{language}" for split in arguments.splits):
            lines = read_lines(arguments.corpus / name)
            if not all(map(str.strip, lines)):
                raise SystemExit(f"{name} has an empty line, which CoNLL-U cannot hold")
            sentences = list(nlp.pipe((as_one_sentence(nlp, line) for line in lines), batch_size=256))
            for annotate in (real, dummy):
                (folder := arguments.out / annotate.__name__).mkdir(parents=True, exist_ok=True)
                with (folder / f"{name}.conllu").open("w", encoding="utf-8") as file:
                    for sentence in sentences:
                        for token in sentence:
                            spacing = "" if token.whitespace_ else "SpaceAfter=No"
                            cells = (str(token.i + 1), token.text, *annotate(token), "", spacing)
                            print(*(cell or "_" for cell in cells), sep="\t", file=file)
                        print(file=file)
            print(f"{name}: {len(sentences):,} sentences, by {model} {nlp.meta['version']}", flush=True)


if __name__ == "__main__":
    main()

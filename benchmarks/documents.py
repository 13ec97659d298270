"""What a document costs over the same sentences as plain lines, and how that grows with its size.

    python benchmarks/documents.py MODEL SENTENCES_FILE [--from en] [--to de] [--sentences 1000] [--rounds 3]

Each sentence is a paragraph, cue or entry of its own, which is the most structure that a file can have.
`--tagged` puts two words of every fourth sentence in bold. Times are the best of the rounds, with no cache.
Growth compares the file with the mean of its ten tenths, so that both sides translate the same sentences.
"""

import argparse
import html
import io
import json
import time
from collections import defaultdict
from functools import partial

import docx

import manyway
from manyway.text.lines import read_lines
from manyway.translate.documents import open_document


def bolden(rows, start, end, escape=html.escape):
    return [escape(a) + (start + escape(b) + end if b else "") + escape(c) for a, b, c in rows]


def each(template, texts, head="", foot=""):
    def clock(n):
        return f"{n // 3600:02}:{n // 60 % 60:02}:{n % 60:02}"

    return (
        head + "".join(template.format(t, n=n, at=clock(n)) for n, t in enumerate(texts, 1)) + foot
    ).encode()


def word_document(rows):
    document, file = docx.Document(), io.BytesIO()
    for before, bold, after in rows:
        paragraph = document.add_paragraph(before)
        if bold:
            paragraph.add_run(bold).bold = True
            paragraph.add_run(after)
    document.save(file)
    return file.getvalue()


def files(sentences, tagged):
    rows = []
    for number, sentence in enumerate(sentences):
        words = sentence.split()
        cut = tagged and number % 4 == 0 and len(words) > 3
        rows.append(
            (f"{words[0]} ", " ".join(words[1:3]), f" {' '.join(words[3:])}") if cut else (sentence, "", "")
        )
    escaped, literal = bolden(rows, "<b>", "</b>"), bolden(rows, "<b>", "</b>", str)
    quoted = [json.dumps(text, ensure_ascii=False) for text in literal]
    return {
        "a.txt": each("{}\n", literal),
        "a.md": each("{}\n\n", bolden(rows, "**", "**", str)),
        "a.html": each("<p>{}</p>\n", escaped, "<html><body>", "</body></html>"),
        "1.2.xlf": each(
            '<trans-unit id="{n}"><source>{}</source></trans-unit>\n',
            bolden(rows, '<g id="1">', "</g>"),
            '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2"><file><body>',
            "</body></file></xliff>",
        ),
        "2.0.xlf": each(
            '<unit id="{n}"><segment><source>{}</source></segment></unit>\n',
            bolden(rows, '<pc id="1">', "</pc>"),
            '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0"><file id="f">',
            "</file></xliff>",
        ),
        "a.po": each('#: a.c:{n}\nmsgid {}\nmsgstr ""\n\n', quoted),
        "a.json": each(',\n"key{n}": {}', quoted, '{"empty": ""', "}"),
        "a.srt": each("{n}\n{at},000 --> {at},900\n{}\n\n", literal),
        "a.vtt": each("{at}.000 --> {at}.900\n{}\n\n", escaped, "WEBVTT\n\n"),
        "a.docx": word_document(rows),
    }


def time_document(translate, name, data, target):
    """Seconds in all, and of those in reading and writing the file."""
    start = time.perf_counter()
    document = open_document(name, data, target)
    opened = time.perf_counter()
    results = translate(document.segments)
    translated = time.perf_counter()
    document.render([result.segment for result in results])
    end = time.perf_counter()
    return end - start, end - start - (translated - opened)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("file")
    parser.add_argument("--from", dest="source", default="en")
    parser.add_argument("--to", default="de")
    parser.add_argument("--sentences", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tagged", action="store_true")
    args = parser.parse_args()

    sentences = list(dict.fromkeys(read_lines(args.file)))[: args.sentences]
    large = files(sentences, args.tagged)
    tenths = [files(sentences[start::10], args.tagged) for start in range(10)]
    translate = partial(manyway.load(args.model, cache=0).translate, to=args.to, source=args.source)
    for name, data in tenths[0].items():
        time_document(translate, name, data, args.to)
    plain, times = [], defaultdict(list)
    for _ in range(args.rounds):
        for number, name in enumerate(large):
            if number % 5 == 0:
                start = time.perf_counter()
                translate(sentences)
                plain.append(time.perf_counter() - start)
            whole, handling = time_document(translate, name, large[name], args.to)
            small = [time_document(translate, name, tenth[name], args.to)[0] for tenth in tenths]
            times[name].append((whole, handling, sum(small) / 10))

    print(f"{len(sentences):,} sentences as plain lines: {min(plain):.3f} s (slowest {max(plain):.3f} s)")
    print("| File | Reading and writing | Whole job over plain lines | 10x the size |\n|---|---|---|---|")
    for name, rounds in times.items():
        whole, handling, tenth = map(min, zip(*rounds, strict=True))
        print(
            f"| {name} | {handling / min(plain):.1%} | {whole / min(plain) - 1:+.1%} | {whole / tenth:.1f}x |"
        )


if __name__ == "__main__":
    main()

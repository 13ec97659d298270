"""Made-up tasks that a model can pass only with one of the codec's techniques, and their controls."""

import random
import re
from dataclasses import replace
from itertools import product

import pytest

import manyway
import ranks
import toy
from manyway.text.codec import Codec
from manyway.workflows.plan import plan_run

EN, DE, FR = (toy.words(language)[:8] for language in ("en", "de", "fr"))


@pytest.fixture(autouse=True)
def uncalibrated(monkeypatch):
    monkeypatch.setattr(ranks, "plan_run", lambda *given: replace(plan_run(*given), calibrates=False))


def write(prefix, rows):
    for language in rows[0]:
        prefix.with_suffix(f".{language}").write_text("".join(f"{row[language]}\n" for row in rows))
    return prefix


def meanings(count, seed):
    draw = random.Random(seed)
    return [draw.sample(range(len(EN)), draw.randint(3, 4)) for _ in range(count)]


def said(meaning, words):
    return " ".join(words[index] for index in meaning)


def trained(folder, corpus, *keys):
    ranks.train(folder / "run", corpus, *ranks.LEARNS, "data.directions=en:*", "train.steps=150", *keys)
    return manyway.load(folder / "run", precision="fp32", shortlist=False, threads=1)


def share_right(model, sources, expected, to="de", **options):
    found = model.translate(sources, to=to, source="en", beam=1, **options)
    return sum(one.text == text for one, text in zip(found, expected, strict=True)) / len(expected)


def plain_and_loud(folder):
    """Nothing in a source says which of four translations is wanted."""
    for seed, (name, end) in enumerate((("plain", "."), ("loud", "!"))):
        rows = [
            {"en": said(one, EN), "de": said(one, DE) + end, "fr": said(one, FR) + end}
            for one in meanings(400, seed)
        ]
        write(folder / name, rows)


def test_the_decoders_tag_and_a_sentence_tag_steer_a_right_to_left_model(tmp_path):
    plain_and_loud(tmp_path)
    corpora = f"[{{path: {tmp_path}/plain}}, {{path: {tmp_path}/loud, tags: [loud]}}]"
    model = trained(tmp_path, corpora, "vocabulary.target_tag=decoder", "vocabulary.reverse=true")
    test = meanings(20, 2)
    for (to, words), (tags, end) in product((("de", DE), ("fr", FR)), (((), "."), (("loud",), "!"))):
        expected = [said(one, words) + end for one in test]
        assert share_right(model, [said(one, EN) for one in test], expected, to, tags=tags) >= 0.8


def test_without_a_sentence_tag_the_ending_is_a_guess(tmp_path):
    plain_and_loud(tmp_path)
    model, test = trained(tmp_path, f"[{tmp_path}/plain,{tmp_path}/loud]"), meanings(20, 2)
    sources = [said(one, EN) for one in test]
    shares = [share_right(model, sources, [said(one, DE) + end for one in test]) for end in ".!"]
    assert min(shares) <= 0.5 and sum(shares) >= 0.8


@pytest.mark.parametrize(("case", "least", "most"), [(True, 0.8, 1), (False, 0, 0.6)])
def test_case_is_copied_and_a_word_is_known_in_a_case_that_training_lacked(tmp_path, case, least, most):
    """Each word has its source's case. The first word of the language was only ever in lower case."""

    def row(meaning, cases):
        return {
            language: " ".join(cases.get(index, str)(words[index]) for index in meaning)
            for language, words in (("en", EN), ("de", DE))
        }

    draw = random.Random(0)
    rows = [
        row(one, {index: draw.choice((str, str.title, str.upper)) for index in one if index})
        for one in meanings(800, 0)
    ]
    model = trained(tmp_path, write(tmp_path / "train", rows), f"vocabulary.case={case}")
    test = [
        (one, {index: draw.choice((str.title, str.upper)) for index in one[1:]}) for one in meanings(40, 1)
    ]
    sources = [row(one, cases | {0: str.upper})["en"] for one, cases in test]
    assert sum(EN[0].upper() in text for text in sources) > 15
    found = model.translate(sources, to="de", source="en", beam=1)
    texts = (re.sub(DE[0], DE[0], one.text, flags=re.IGNORECASE) for one in found)
    expected = (row(one, cases | {0: str})["de"] for one, cases in test)
    share = sum(map(str.__eq__, texts, expected)) / len(test)
    assert least <= share <= most


def annotated(meaning, draw):
    """A source word's tag chooses its translation. The target's last word heads the others."""
    tags = [draw.choice("NV") if index < 2 else "N" for index in meaning]
    heads = [len(meaning)] * (len(meaning) - 1) + [0]
    words = [(DE if tag == "N" else FR)[index] for index, tag in zip(meaning, tags, strict=True)]
    return {
        "en": " ".join(f"{EN[index]}|{tag}|_" for index, tag in zip(meaning, tags, strict=True)),
        "de": " ".join(f"{word}|{tag}|{head}" for word, tag, head in zip(words, tags, heads, strict=True)),
        "text": " ".join(words),
        "marks": ["<open:>", *(f"<word:{tag}>" for tag in tags), "<close>"],
    }


def trained_on_annotation(folder, *uses):
    """The model, and test rows that hold a word with two senses."""
    draw, keys = random.Random(0), (f"data.annotation.{key}" for key in ("fields=[tag,head]", *uses))
    made = (annotated(one, draw) for one in meanings(800, 0))
    corpus = write(folder / "train", [{key: row[key] for key in ("en", "de")} for row in made])
    return trained(folder, corpus, *keys), [annotated(one, draw) for one in meanings(60, 1) if min(one) < 2]


def test_without_input_factors_a_sense_is_a_guess(tmp_path):
    model, test = trained_on_annotation(tmp_path)
    assert 0.2 < share_right(model, [one["en"] for one in test], [one["text"] for one in test]) < 0.65


def test_input_factors_settle_a_sense_and_the_decoder_writes_tags_and_a_tree(tmp_path, monkeypatch):
    model, test = trained_on_annotation(tmp_path, "input=tag", "interleave=tag", "tree=head")

    written, target_text = {}, Codec.target_text

    def recording(codec, ids):
        text = target_text(codec, ids)
        written[text] = [codec.vocabulary.piece_of(id_) for id_ in ids if id_ in codec.marks]
        return text

    monkeypatch.setattr(Codec, "target_text", recording)
    assert share_right(model, [one["en"] for one in test], [one["text"] for one in test]) >= 0.8
    marks = [[mark.replace("<open:0>", "<open:>") for mark in written.get(one["text"], ())] for one in test]
    assert sum(own == one["marks"] for own, one in zip(marks, test, strict=True)) >= 0.8 * len(test)
    plain = [one for one in meanings(80, 2) if min(one) >= 2]
    assert share_right(model, [said(one, EN) for one in plain], [said(one, DE) for one in plain]) >= 0.8


@pytest.mark.parametrize(
    ("key", "least", "most"),
    [
        ("vocabulary.kind=characters", 0.7, 1),
        ("augment.subword_sampling=0.3", 0.7, 1),
        ("vocabulary.kind=bpe", 0, 0.2),
    ],
)
def test_unseen_words_are_translated_by_their_parts(tmp_path, key, least, most):
    """Each word is two letters, translated one by one. BPE gives every word of the corpus a piece."""
    cipher, draw = str.maketrans("abcdefgh", "stuvwxyz"), random.Random(0)
    words = ["".join(pair) for pair in product("abcd", "efgh")]
    unseen, seen = words[::5], [word for index, word in enumerate(words) if index % 5]
    sources = [" ".join(draw.choices(seen, k=draw.randint(2, 3))) for _ in range(800)]
    rows = [{"en": text, "de": text.translate(cipher)} for text in sources]
    model = trained(tmp_path, write(tmp_path / "train", rows), key)
    test = [f"{one} {other}" for one, other in product(unseen, seen[:5])]
    assert least <= share_right(model, test, [text.translate(cipher) for text in test]) <= most

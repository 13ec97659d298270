import random

import pytest

from manyway.errors import UserError
from manyway.text.annotation import (
    CONLLU_COLUMNS,
    Token,
    carry,
    from_conllu,
    parse,
    phrases,
    read_sentences,
    write,
)
from manyway.text.lines import read_lines

CONLLU = """\
# text = Il parle du chat.
1\tIl\til\tPRON\t_\t_\t2\tnsubj\t_\t_
2\tparle\tparler\tVERB\t_\tMood=Ind|Person=3\t0\troot\t_\t_
2.1\tdit\tdire\tVERB\t_\t_\t_\t_\t_\t_
3-4\tdu\t_\t_\t_\t_\t_\t_\t_\t_
3\tde\tde\tADP\t_\t_\t5\tcase\t_\t_
4\tle\tle\tDET\t_\t_\t5\tdet\t_\t_
5\tchat\tchat\tNOUN\t_\t_\t2\tobl\t_\tSpaceAfter=No
6\t.\t.\tPUNCT\t_\t_\t2\tpunct\t_\t_

1-2\tAu\t_\t_\t_\t_\t_\t_\t_\t_
1\tà\tà\tADP\t_\t_\t2\tcase\t_\t_
2\tle\tle\tDET\t_\t_\t0\troot\t_\t_
3\t10 000\t10 000\tNUM\t_\t_\t1\tnummod\t_\t_
"""


def test_a_line_is_text_and_spans():
    text, tokens = parse("A|a|DET \tdog|_|NOUN ￭.|.|PUNCT ", ("lemma", "tag"))
    assert text == "A dog."
    assert tokens == ((0, 1, ("a", "DET")), (2, 5, ("", "NOUN")), (5, 6, (".", "PUNCT")))


@pytest.mark.parametrize("line", ["", "A dog.", "Home | News | Sport", "Use a|b or c", "|", "yes|no ?"])
def test_plain_text_may_hold_bars(line):
    assert parse(line, ("lemma", "tag")) == (line, ())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("A|DET|2 dog|NOUN runs|VERB|0", r"'dog\|NOUN' is not word\|tag\|head"),
        ("A|DET|2 dog runs|VERB|0", "'dog' is not"),
        ("A|DET|3 dog|NOUN|0", "the head '3' is not the number of a word"),
        ("A|2|DET dog|0|NOUN", "the head 'DET'"),
        ("A|DET|2 dog|NOUN|1", "go round in a circle"),
        pytest.param("a|X|0 " * 10_001, "over 10,000 tokens", id="long"),
    ],
)
def test_a_wrong_line_is_refused(line, message):
    with pytest.raises(UserError, match=message):
        parse(line, ("tag", "head"))


def test_any_tokens_are_written_and_read_back():
    draw = random.Random(0)

    def word():
        return "".join(draw.choices(["a", "|", " ", "\t", "￭", "&", "&#124;", "&#38;", "\u00a0"], k=3))

    for _ in range(300):
        text, tokens = "", []
        for _ in range(draw.randint(1, 4)):
            text, form = text + " " * (bool(text) and draw.random() < 0.5), word()
            tokens.append(Token(len(text), len(text := text + form), (word(), "")))
        assert parse(write(text, tokens), ("one", "two")) == (text, tuple(tokens))


@pytest.mark.parametrize(
    "saved", [CONLLU, CONLLU.replace("\n\n", "\n"), CONLLU.replace("\n", "\t\r\n\n"), CONLLU.rstrip()]
)
def test_conllu_gives_the_text_as_written_and_heads_among_its_tokens(saved):
    sentences = from_conllu(saved.split("\n"), ("tag", "features", "head"))
    assert [write(*sentence) for sentence in sentences] == [
        "Il|PRON|_|2 parle|VERB|Mood=Ind&#124;Person=3|0 du|ADP|_|4 chat|NOUN|_|2 ￭.|PUNCT|_|2",
        "Au|DET|_|0 10&#32;000|NUM|_|1",
    ]


@pytest.mark.parametrize(
    ("saved", "fields", "message"),
    [
        (CONLLU.replace("\t", " "), ("tag",), "line 2 is not CoNLL-U"),
        (CONLLU.replace("5\tchat", "7\tchat"), ("tag",), "before line 11 are not numbered"),
        (CONLLU.replace("3-4", "3-9"), ("tag",), "before line 11 are not numbered"),
        (CONLLU.replace("2\tobl", "9\tobl"), ("head",), "the head '9'"),
        (CONLLU, ("pos",), "no field pos; it has lemma, tag"),
    ],
)
def test_wrong_conllu_is_refused(saved, fields, message):
    with pytest.raises(UserError, match=message):
        list(from_conllu(saved.split("\n"), fields))


@pytest.mark.parametrize("language", ["en", "de", "cs", "fr"])
def test_a_treebank_gives_its_own_text(real_data, language):
    lines = list(read_lines(real_data / f"gold/pud/{language}_pud-ud-test.conllu.gz"))
    stated = [line.removeprefix("# text = ") for line in lines if line.startswith("# text = ")]
    sentences = list(from_conllu(lines, list(CONLLU_COLUMNS)))
    assert [text for text, _ in sentences] == stated
    assert all(parse(write(*one), list(CONLLU_COLUMNS)) == one for one in sentences[:100])


@pytest.mark.parametrize(
    ("line", "other", "found"),
    [
        ("Open|x %|x ￭s|x files|x", "Open {0} files", "Open _ _ files"),
        ("Has|x 0|x or|x %d|x of|x 0|x", "Has 0 or {0} of 0", "Has 0 or _ of 0"),
        ("<|x ￭b|x ￭>|x ￭big|x cab|x", "big cab", "_ _ _ big cab"),
        ("A|x dog|x ￭.|x A|x cat|x ￭.|x", "A cat.", "_ _ _ A cat ."),
        ("A|x dog|x ￭.|x A|x cat|x ￭.|x", "A dog.", "A dog . _ _ _"),
    ],
)
def test_tokens_are_carried_into_a_changed_text(line, other, found):
    carried = carry(*parse(line, ("tag",)), other)
    assert " ".join(other[start:end] or "_" for start, end, _ in carried) == found


def test_phrases_are_the_longest_unbroken_runs_below_each_word():
    draw = random.Random(0)
    for _ in range(300):
        order = draw.sample(range(1, (size := draw.randint(1, 9)) + 1), size)
        heads = {number: draw.choice(order[:rank] or [0]) for rank, number in enumerate(order)}
        expected = []
        for head in heads:
            below = {head}
            for number in order:
                below |= {number} if heads[number] in below else set()
            first = next(n for n in range(head, 0, -1) if n - 1 not in below)
            last = next(n for n in range(head, size + 1) if n + 1 not in below)
            expected += [(first - 1, head - 1, last - 1)] * (first < last)
        found = phrases([heads[number] for number in sorted(heads)])
        assert sorted(found) == sorted(expected)
        for rank, (first, _, last) in enumerate(found):
            assert not any(start <= first and last <= end for start, _, end in found[rank + 1 :])


def test_a_mistake_in_a_conllu_file_names_the_file(tmp_path):
    (tmp_path / "in.conllu").write_text(CONLLU.replace("\t", " "), encoding="utf-8")
    with pytest.raises(UserError, match=r"in\.conllu, line 2 is not CoNLL-U"):
        list(read_sentences(str(tmp_path / "in.conllu"), ()))

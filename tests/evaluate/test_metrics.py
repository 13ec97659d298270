import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU, CHRF

from manyway.errors import UserError
from manyway.evaluate.bootstrap import Estimate
from manyway.evaluate.metrics import METRICS, Scorer, chrf, score_counts
from manyway.text.lines import read_lines


def sacrebleu(folder, outputs, references, flags, *more):
    """What the command prints for BLEU, chrF and chrF++."""
    files = [folder / f"ref{index}" for index in range(len(references))]
    for file, lines in zip([folder / "hyp", *files], [outputs, *references], strict=True):
        file.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    command = [sys.executable, "-m", "sacrebleu", *files, "-i", folder / "hyp", "-w", "14", *flags, *more]
    both, plus = (
        json.loads(subprocess.check_output([*command, "-m", *metrics], stderr=subprocess.DEVNULL))
        for metrics in (["bleu", "chrf"], ["chrf", "--chrf-word-order", "2"])
    )
    return [*both, plus]


def assert_equal_to_the_command(folder, target, flags, outputs, *references):
    expected, scorer = sacrebleu(folder, outputs, references, flags), Scorer(target)
    found = scorer.statistics(outputs, *references).scores
    assert [float(f"{score:.14f}") for score in found.values()] == [each["score"] for each in expected]
    assert list(scorer.signatures(len(references)).values()) == [each["signature"] for each in expected]
    assert 0 < found["bleu"] < 100


@pytest.mark.parametrize(
    ("target", "flags", "output", "reference"),
    [
        ("zh-Hant", ["-l", "en-zh"], "一隻狗在公園裡跑步。", "一隻狗在雪地裡跑步。"),
        ("ja", ["-l", "en-ja"], "犬が公園の中を走っています。", "犬が雪の中を走っています。"),
        ("ko", ["-l", "en-ko"], "개가 공원에서 달리고 있습니다.", "개가 눈밭에서 달리고 있습니다."),
        ("th", ["--tokenize", "char"], "สุนัขวิ่งในสวน", "สุนัขวิ่งบนหิมะ"),
    ],
)
def test_each_script_gets_the_tokeniser_of_the_sacrebleu_command(tmp_path, target, flags, output, reference):
    assert_equal_to_the_command(tmp_path, target, flags, [output, ""], [reference, "OK"])


@pytest.mark.parametrize(("target", "file"), [("de", "deu"), ("ja", "jpn"), ("zh-Hans", "zho-CN")])
def test_news_with_two_references_scores_as_in_the_sacrebleu_command(tmp_path, real_data, target, file):
    news = list(read_lines(real_data / f"ntrex/newstest2019-ref.{file}.txt"))[:100]
    outputs = [line[: len(line) // 2] + other[-15:] for line, other in zip(news, news[::-1], strict=True)]
    second = [line[: len(line) * 2 // 3] if index % 7 else "" for index, line in enumerate(news)]
    assert_equal_to_the_command(tmp_path, target, ["-l", f"en-{target[:2]}"], outputs, news, second)


def test_intervals_are_those_of_the_sacrebleu_command(tmp_path):
    draw = np.random.default_rng(0)
    outputs, references = ([" ".join(draw.choice(list("abcd"), 9)) for _ in range(41)] for _ in range(2))
    expected = sacrebleu(tmp_path, outputs, [references], [], "--confidence")
    intervals = Estimate.of(Scorer("de").statistics(outputs, references), 41).intervals()
    halves = [(high - low) / 2 for low, high in intervals.values()]
    assert halves == pytest.approx([each["confidence_var"] for each in expected], abs=1e-4)


LINE = st.lists(st.sampled_from(["a", "b", "ab,", "(c)", "dddd", " ", "É."]), max_size=7).map(" ".join)


@given(st.integers(2, 4).flatmap(lambda n: st.lists(st.tuples(*[LINE] * n), min_size=1, max_size=4)))
def test_counts_and_the_formula_on_arrays_agree_with_the_library(rows):
    outputs, *references = zip(*rows, strict=True)
    expected = [each.corpus_score(outputs, references).score for each in (BLEU(), CHRF(), CHRF(word_order=2))]
    statistics = Scorer("de").statistics(outputs, *references)
    assert list(statistics.scores.values()) == expected
    assert [score_counts(name, statistics.counts.sum(axis=0)) for name in METRICS] == pytest.approx(expected)


def test_unequal_lists_are_refused():
    with pytest.raises(UserError, match="1 translations against 2 references"):
        chrf(["a"], ["a", "b"])

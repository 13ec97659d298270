"""`manyway.load` with the real engine."""

import subprocess
import sys

import pytest

import manyway
import toy

TEXT = toy.corpus(12, seed=7)


@pytest.fixture(scope="module")
def translator(tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    toy.bundle(run / "model", trained=True)
    return manyway.load(run, precision="fp32", threads=1, cache=0)


def test_the_source_is_detected_and_many_targets_equal_separate_calls(translator):
    together = translator.translate(TEXT["en"], ["de", "fr", "cs"])
    for target, results in together.items():
        apart = translator.translate(TEXT["en"], to=target)
        assert [r.text for r in results] == [r.text for r in apart]
        assert [r.score for r in results] == pytest.approx([r.score for r in apart], abs=1e-4)
        assert sum(r.text == right for r, right in zip(results, TEXT[target], strict=True)) >= 10
        assert {(r.source, r.route) for r in results} == {("en", "direct")}


def test_a_line_of_two_thousand_words_and_one_of_unseen_script_fit_the_engine(translator):
    long = " ".join(toy.words("en")[number * 7 % 23] for number in range(2000))
    results = translator.translate([TEXT["en"][0], long, "क" * 499], "de", "en", beam=1)
    assert len(results) == 3 and all(result.text for result in results)
    assert len(results[1].text.split()) > 60


def test_scores_agree_with_the_search_and_prefer_the_right_translation(translator):
    source = TEXT["en"][0]
    (result,) = translator.translate([source], "de", n_best=3)
    candidates = [result, *result.alternatives]
    assert len({candidate.text for candidate in candidates}) == 3
    scores = translator.score([source] * 4, [result.text, TEXT["de"][1], " ", "क" * 2000], "de")
    assert scores[0] == pytest.approx(result.score, abs=1e-3)
    assert scores[1] < scores[0] and scores[2:] == [None, None]


def test_prefixes_hold_and_samples_follow_their_seed(translator):
    word = toy.words("de")[0].capitalize()
    assert all(
        r.text.startswith(f"{word} ") for r in translator.translate(TEXT["en"], "de", prefix=f"{word} ")
    )

    def sampled(seed):
        return [r.text for r in translator.translate(TEXT["en"], "de", sample=True, temperature=2, seed=seed)]

    assert sampled(1) == sampled(1) != sampled(2)


def test_mistakes_are_named(tmp_path):
    with pytest.raises(manyway.UserError, match="no such model"):
        manyway.load(tmp_path / "absent")
    with pytest.raises(manyway.UserError, match="not a manyway model"):
        manyway.load(tmp_path)
    with pytest.raises(manyway.UserError, match="precision"):
        manyway.load(tmp_path, precision="int3")


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, manyway; assert 'numpy' not in sys.modules"
    script += "; manyway.load; assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_reranker_of_other_languages_is_refused(tmp_path):
    model, other = (toy.bundle(tmp_path / way[:2], directions=[way]) for way in ("en:de", "fr:cs"))
    with pytest.raises(manyway.UserError, match="knows none of the model's directions"):
        manyway.load(model, rerank=other)

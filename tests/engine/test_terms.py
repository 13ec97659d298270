import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import naive
import toy
from manyway.engine.engine import Engine
from manyway.search.request import Term, Terms
from manyway.spec.decoding import EngineSpec, SearchSpec
from manyway.translate.backend import Job

CORPUS = toy.corpus(30, seed=4)
SPEC = EngineSpec(device="cpu", threads=1)


def job(terms, text=CORPUS["en"][0], prefix="", **search):
    return Job(text, "en", "de", SearchSpec(**search), prefix, tuple(terms))


@pytest.fixture(scope="module")
def bad_engine():
    with Engine(naive.network(len(toy.codec())), toy.codec(), SPEC) as engine:
        yield engine


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return toy.bundle(tmp_path_factory.mktemp("terms") / "model", trained=True)


@given(
    st.lists(
        st.sampled_from(["{0}", "{1}", "{10}", "Pfei", "Pfei kä", "Straße", "東京", "C++"]),
        min_size=1,
        max_size=5,
    ),
    st.integers(1, 5),
    st.sampled_from(["", "Kei", "Kei ", "{0}"]),
)
def test_a_bad_model_writes_every_term(bad_engine, terms, beam, prefix):
    (output,) = bad_engine.run([job(terms, prefix=prefix, beam=beam, n_best=beam, max_length=4)])
    for hypothesis in output.hypotheses:
        text = hypothesis.text
        assert text.startswith(prefix)
        for term in sorted(terms, key=len, reverse=True):
            before, after = (r"(?<![a-zA-Z0-9ß])", r"(?![a-zA-Z0-9ß])")
            pattern = (
                before * term[0].isascii() * term[0].isalpha() + re.escape(term) + after * (term[-1] in "iäe")
            )
            text, found = re.subn(pattern, "#", text, count=1)
            assert found, (term, hypothesis.text)


def test_terms_that_the_model_would_write_change_nothing(trained, either_path):
    engine = Engine.open(trained, SPEC)
    free = [output.hypotheses[0] for output in engine.run([job((), text) for text in CORPUS["en"]])]
    jobs = [
        job(one.text.rstrip(".").split()[::-2], text) for one, text in zip(free, CORPUS["en"], strict=True)
    ]
    bound = [output.hypotheses[0] for output in engine.run(jobs)]
    assert [one.text for one in bound] == [one.text for one in free]
    assert [one.score for one in bound] == pytest.approx([one.score for one in free], abs=1e-5)


def test_an_unwanted_term_leaves_the_rest_of_the_sentence(trained):
    terms = [next(word for word in toy.words("de") if word not in text.lower()) for text in CORPUS["de"]]
    outputs = Engine.open(trained, SPEC).run(
        [job([t], text) for t, text in zip(terms, CORPUS["en"], strict=True)]
    )
    kept = 0
    for term, output, reference in zip(terms, outputs, CORPUS["de"], strict=True):
        words = re.findall(r"\w+", output.hypotheses[0].text)
        assert term in words
        kept += len(set(re.findall(r"\w+", reference)) - set(words)) <= 1
    assert kept >= 25


def test_terms_that_cannot_be_met_are_left_out(bad_engine):
    (output,) = bad_engine.run([job(["", "two\nlines", "é" * 200, "{0}", *(f"<{n}>" for n in range(500))])])
    assert "{0}" in output.hypotheses[0].text
    assert "lines" not in output.hypotheses[0].text


@pytest.mark.parametrize(
    ("text", "terms", "missing", "at_edge"),
    [
        ("a car", ["car"], [], True),
        ("a scar, cars", ["car"], ["car"], False),
        ("„car“", ["car"], [], False),
        ("a car park.", ["car", "car park"], ["car"], False),
        ("x{0}y", ["{0}", "{0}"], ["{0}"], False),
        ("私は東京へ", ["東京"], [], False),
        ("これはAPIです", ["API"], [], False),
    ],
)
def test_a_term_counts_as_whole_words(text, terms, missing, at_edge):
    left, edge = Terms([Term(term, (), ()) for term in terms]).check(text.encode())
    assert ([term.text for term in left], edge) == (missing, at_edge)

"""Decoding through codecs that reverse, mark, tag or grow."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch

import naive
import toy
import toy_codecs
from manyway.engine.engine import Engine
from manyway.engine.shortlist import Shortlist
from manyway.errors import UserError
from manyway.spec.decoding import EngineSpec, SearchSpec
from manyway.translate.backend import Job

CORPUS = toy.corpus(100)
SPEC = EngineSpec(threads=1, device="cpu")


def engine_of(codec, *liked):
    network = naive.network(len(codec), output_bias=True, source_factors=codec.source_factor_sizes)
    for rank, piece in enumerate(liked):
        network.output_bias[codec.vocabulary.id_of(piece)] = 200 - 20 * rank
    return Engine(network, codec, SPEC)


def job(text=CORPUS["en"][0], prefix="", terms=(), **search):
    return Job(text, "en", "de", SearchSpec(**{"max_length": 4} | search), prefix, terms)


@pytest.fixture(scope="module")
def cased():
    return toy_codecs.learn(CORPUS, size=500, case=True)


def test_attention_is_in_reading_order_whichever_way_the_model_writes(codec):
    backward, text = codec.with_spec(reverse=True), CORPUS["de"][0]
    source, network = (
        codec.source_ids(CORPUS["en"][0], "en", "de"),
        naive.network(len(codec), output_bias=True),
    )
    attention = engine_of(backward).align([job()], [text])[0].hypotheses[0].attention
    assert "".join(text[start:end] for start, end in attention.target) == text.replace(" ", "")
    _, weights, _ = naive.read(network, source, [codec.end], backward.target_ids(text))
    np.testing.assert_allclose(attention.weights, weights[:-1, 1:-1].flip(0), atol=1e-4)


def test_each_hypothesis_has_the_attention_of_its_own_text(tmp_path):
    engine = Engine.open(toy.bundle(tmp_path / "model", trained=True), SPEC)
    asked = [job(text, align=True, n_best=2, max_length=20) for text in CORPUS["en"][:3]]
    for one, output in zip(asked, engine.run(asked), strict=True):
        best, second = output.hypotheses
        given = engine.align([one], [best.text])[0].hypotheses[0]
        np.testing.assert_allclose(best.attention.weights, given.attention.weights, atol=1e-5)
        assert "".join(second.text[slice(*span)] for span in second.attention.target) == second.text.replace(
            " ", ""
        )


@pytest.mark.parametrize("terms", [("{0}", "{1}"), ("Pfei", "IBM kä"), ("straße", "C++")])
def test_terms_are_written_backward_and_in_their_own_case(codec, cased, terms):
    for own in (codec.with_spec(reverse=True), cased, cased.with_spec(reverse=True)):
        (output,) = engine_of(own).run([job(terms=terms, n_best=3)])
        for term in terms:
            before, after = (r"(?<!\w)" * term[0].isalpha(), r"(?!\w)" * term[-1].isalpha())
            assert all(re.search(before + re.escape(term) + after, one.text) for one in output.hypotheses)


def test_case_marks_are_not_a_translation_and_leave_a_prefix_alone(cased):
    engine = engine_of(cased, "<case:upper>", "</s>", "<0x61>")
    free, prefixed = engine.run([job(beam=1), job(prefix="Kei pfä", beam=1)])
    assert free.hypotheses[0].text == "a"
    assert prefixed.hypotheses[0].text == "Kei pfä"


def test_interleaved_tags_lengthen_the_cap_and_rule_out_what_lacks_them():
    tagged = {tag: [re.sub(r"(\S+)", r"\1|X", line) for line in lines] for tag, lines in CORPUS.items()}
    codec = toy_codecs.learn(tagged, {"fields": ["tag"], "interleave": "tag"}, size=500)
    engine = engine_of(codec, *(codec.vocabulary.piece_of(mark) for mark in codec.marks), "<0x61>")
    (output,) = engine.run([job(max_length=None, beam=1)])
    assert output.hypotheses[0].text == "a"
    assert output.tokens - 1 == 4 * len(codec.target_ids(CORPUS["en"][0])) + 10
    with pytest.raises(UserError, match=r"prefix .* data.annotation.interleave"):
        engine.run([job(prefix="Kei")])
    with pytest.raises(UserError, match=r"data\.annotation\.interleave cannot score"):
        engine.score([job()], ["Kei"])


def test_a_translation_that_is_spelt_out_has_room_for_its_letters(tmp_path):
    def room(codec, text, target):
        (output,) = engine_of(codec, "<0x61>").run(
            [replace(job(text, max_length=None, beam=1), target=target)]
        )
        return output.tokens - 1

    chinese, english = (
        "我们必须考虑国际环境。",
        "We must take the international environment into consideration.",
    )
    assert room(toy_codecs.learn({"en": [chinese], "de": [english]}, kind="characters"), chinese, "de") > len(
        english
    )
    texts = {"en": CORPUS["en"], "el": toy_codecs.GREEK}
    grown, source = toy_codecs.learn(texts, parent=toy.bundle(tmp_path / "parent"), grow=1), CORPUS["en"][0]
    assert room(grown, source, "el") > len(grown.target_ids(texts["el"][0], "el")) > room(grown, source, "de")


def test_a_prefix_is_refused_from_right_to_left(codec):
    with pytest.raises(UserError, match=r"prefix .* vocabulary.reverse"):
        engine_of(codec.with_spec(reverse=True)).run([job(prefix="Kei")])


def test_sentence_tags_reach_the_encoder():
    codec = toy_codecs.learn(CORPUS, tags=("formal",), size=400)
    engine = engine_of(codec)
    plain, formal = engine.score([job(), replace(job(), tags=("formal",))], ["Kei"] * 2)
    assert plain != formal
    with pytest.raises(UserError, match="no sentence tag 'rude'"):
        engine.run([replace(job(), tags=("rude",))])


@pytest.mark.parametrize("listed", [False, True])
def test_new_ids_stay_out_of_the_old_languages(tmp_path, codec, either_path, listed):
    grown = toy_codecs.learn(
        {"en": CORPUS["en"], "el": toy_codecs.GREEK}, parent=toy.bundle(tmp_path / "parent")
    )
    parent, child = naive.network(len(codec)), naive.network(len(grown))
    embedding = torch.cat([parent.embedding, 5 * child.embedding[len(codec) :]])
    child.load_state_dict(parent.state_dict() | {"embedding": embedding})

    def run(network, own, target):
        order = np.array([*range(len(codec))[::-1], *range(len(codec), len(own))], np.int32)
        shortlist = Shortlist(order, {"de": (np.arange(-(-len(own) // 64)) % 2).astype(np.uint8)})
        return Engine(network, own, SPEC, shortlist if listed else None).run(
            [replace(job(n_best=4), target=target)]
        )

    (old,), (new,), (greek,) = run(parent, codec, "de"), run(child, grown, "de"), run(child, grown, "el")
    assert [(one.text, one.score) for one in new.hypotheses] == [
        (one.text, pytest.approx(one.score, abs=1e-5)) for one in old.hypotheses
    ]
    assert re.search("[α-ω]", greek.hypotheses[0].text)

"""Every network decodes, a token at a time, as it was trained on whole sentences."""

import numpy as np
import pytest

import naive
import toy
import toy_codecs
from manyway.engine.engine import Engine
from manyway.errors import UserError
from manyway.spec.architecture import Architecture
from manyway.spec.decoding import EngineSpec, SearchSpec
from manyway.translate.backend import Job

CORPUS = toy.corpus(9, seed=3)
LM = {"encoder_layers": 0, "decoder_layers": 2, "width": 40, "ffn": 64, "heads": 2}
SHAPES = {
    "learned positions": {"positions": "learned"},
    "rotary": {"positions": "rotary"},
    "rotary, odd heads": {"positions": "rotary", "width": 36, "heads": 3},
    "no residual": {"residual_free_layer": 1},
    "no residual, post-norm": {"residual_free_layer": 2, "norm": "post"},
    "output factors": {"target_factors": (5,)},
    "gru": {"kind": "gru", "encoder_layers": 3},
    "lstm": {"kind": "lstm", "width": 72, "heads": 3},
    "deep gru": {"kind": "gru", "transition_depth": 3, "decoder_layers": 3, "guided_alignment": True},
    "deep lstm": {"kind": "lstm", "transition_depth": 2, "coverage_input": True},
    "coverage": {"coverage_input": True, "fertility": True, "width": 48, "heads": 6},
    "deep fusion": {"language_model": {}},
    "recurrent fusion": {"language_model": {"kind": "gru", "output_bias": True}, "positions": "rotary"},
    "few adapters": {"adapter_width": 8, "adapter_languages": ("fr", "de")},
}


def network_of(codec, **shape):
    if "language_model" in shape:
        shape["language_model"] = Architecture(vocabulary_size=len(codec), **LM | shape["language_model"])
    return naive.network(len(codec), **shape)


def engine_of(network, codec, precision="fp32", threads=2):
    return Engine(network, codec, EngineSpec(precision=precision, threads=threads, device="cpu"))


def jobs(**search):
    return [Job(text, "en", "de", SearchSpec(**search)) for text in CORPUS["en"]]


def expected(network, codec, job, translation):
    """The score, and the attention between the sentence's own pieces."""
    source, pieces = codec.read(job.text, job.source, job.target), codec.target_ids(translation)
    adapters = [network.shape.adapter_of(language) for language in (job.source, job.target)]
    frame = codec.frame(job.source, job.target)
    log_probs, weights, _ = naive.read(
        network, source.ids, frame.target_prefix, pieces, adapters, source.factors
    )
    own = None if weights is None else weights[:-1, len(frame.source_prefix) : -1].numpy()
    return naive.score(log_probs, pieces, codec.end), own


@pytest.mark.parametrize("name", SHAPES)
def test_scores_and_attention_are_those_of_whole_sentences(codec, either_path, name):
    network = network_of(codec, **SHAPES[name])
    engine, pairs = engine_of(network, codec), zip(jobs(), CORPUS["de"], strict=True)
    scores, weights = zip(*(expected(network, codec, *pair) for pair in pairs), strict=True)
    assert engine.score(jobs(), CORPUS["de"]) == pytest.approx(scores, abs=2e-4)
    for output, own in zip(engine.align(jobs(), CORPUS["de"]), weights, strict=True):
        np.testing.assert_allclose(output.hypotheses[0].attention.weights, own, atol=2e-4)


@pytest.mark.parametrize("name", ["rotary", "gru", "deep lstm", "recurrent fusion"])
@pytest.mark.parametrize(("precision", "drift"), [("bf16", 0.1), ("int8", 0.3)])
def test_narrow_precisions_stay_near_and_ignore_batch_mates(codec, name, precision, drift):
    network = network_of(codec, **SHAPES[name])
    exact, narrow = engine_of(network, codec), engine_of(network, codec, precision, threads=3)
    assert narrow.score(jobs(), CORPUS["de"]) == pytest.approx(exact.score(jobs(), CORPUS["de"]), abs=drift)
    asked, alone = jobs(n_best=3, max_length=5), engine_of(network, codec, precision, threads=1)
    assert narrow.run(asked) == [alone.run([one])[0] for one in asked]


@pytest.mark.parametrize("name", ["deep gru", "deep lstm", "recurrent fusion"])
def test_each_hypothesis_of_a_beam_keeps_its_own_state(codec, either_path, name):
    network, (job, *_) = network_of(codec, **SHAPES[name]), jobs(n_best=4, min_length=5, max_length=5)
    model = naive.next_log_probs(network, codec.source_ids(job.text, "en", "de"), [codec.end])
    found = naive.search(model, 4, codec.end, 5, 5, banned=naive.unwritten(codec))
    (output,) = engine_of(network, codec).run([job])
    assert output.hypotheses[0].score == pytest.approx(max(total for _, total in found) / 6, abs=2e-4)


def test_input_factors_reach_the_encoder(either_path):
    codec = toy_codecs.learn(toy.corpus(200), size=500, case=True)
    network = naive.network(len(codec), source_factors=codec.source_factor_sizes)
    asked = [Job(text, "en", "de", SearchSpec()) for text in ("Thee wooshay.", "thee WOOSHAY.")]
    scores = engine_of(network, codec).score(asked, ["Kei pfä."] * 2)
    assert scores == pytest.approx([expected(network, codec, job, "Kei pfä.")[0] for job in asked], abs=2e-4)
    assert abs(scores[0] - scores[1]) > 1e-3


@pytest.mark.parametrize("shape", [{}, {"kind": "lstm"}])
def test_a_language_model_scores_and_does_nothing_else(codec, either_path, shape):
    network = naive.network(len(codec), **LM | shape)
    engine, pairs = engine_of(network, codec), zip(jobs(), CORPUS["de"], strict=True)
    scores = [expected(network, codec, *pair)[0] for pair in pairs]
    assert engine.score(jobs(), CORPUS["de"]) == pytest.approx(scores, abs=2e-4)
    with pytest.raises(UserError, match="language model cannot translate"):
        engine.run(jobs())
    with pytest.raises(UserError, match="language model cannot align"):
        engine.align(jobs(), CORPUS["de"])

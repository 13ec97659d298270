"""Ensembles, several sources, shallow fusion and coverage penalties, against their formulas."""

from dataclasses import replace

import pytest
import torch

import naive
import toy
import toy_codecs
from manyway.engine import wording
from manyway.engine.engine import Engine
from manyway.engine.models import Model, Models
from manyway.errors import UserError
from manyway.spec.decoding import EngineSpec, SearchSpec
from manyway.translate.backend import Job

CORPUS = toy.corpus(4, seed=5)
SOURCE, TARGET = CORPUS["en"][0], CORPUS["de"][0]
SPEC = EngineSpec(threads=1, device="cpu")


def engine_of(*models, lm=None, precision="fp32"):
    return Engine(Models(models, lm), models[0].codec, SPEC.model_copy(update={"precision": precision}))


def model_of(codec, seed=0, **shape):
    return Model(naive.network(len(codec), seed, **shape), codec)


def lm_of(codec, **shape):
    return model_of(codec, 7, encoder_layers=0, **shape)


def job(text=SOURCE, others=(), terms=(), **search):
    return Job(text, "en", "de", SearchSpec(**{"max_length": 5} | search), others=others, terms=terms)


def read(model, pieces, text=SOURCE, language="en"):
    codec = model.codec
    adapters = [model.network.shape.adapter_of(each) for each in (language, "de")]
    frame = codec.frame(language, "de").target_prefix
    return naive.read(model.network, codec.source_ids(text, language, "de"), frame, pieces, adapters)


def assert_search_equals(engine, asked, log_probs):
    """`log_probs(pieces)` is the formula for what comes next."""
    codec = engine.codec
    found = naive.search(
        lambda pieces: log_probs(pieces).tolist(), 3, codec.end, 4, 1, (), naive.unwritten(codec)
    )
    ranked = sorted((total / (len(pieces) + 1), codec.target_text(pieces)) for pieces, total in found)
    expected = {text: score for score, text in ranked}
    search = asked.search.model_copy(update={"beam": 3, "n_best": 3, "max_length": 4})
    (output,) = engine.run([replace(asked, search=search)])
    assert {one.text: one.score for one in output.hypotheses} == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_what_adds_nothing_equals_plain_decoding(codec, precision):
    model = model_of(codec)
    ways = [{"n_best": 4}, {"sample": True, "n_best": 2}, {"terms": ("Pfei",)}]

    def run(engine, **more):
        outputs = engine.run([job(text, **way | more) for text in CORPUS["en"] for way in ways])
        return [(one.text, one.score) for output in outputs for one in output.hypotheses]

    alone = engine_of(model, precision=precision)
    plain = run(alone)
    assert run(alone, over_penalty=0, under_penalty=0) == run(alone, align=True) == plain
    assert run(engine_of(model, lm=lm_of(codec), precision=precision), lm_weight=0) == plain
    assert run(engine_of(model, replace(model_of(codec, 1), weight=0), precision=precision)) == plain
    thrice = run(engine_of(model, model, model, precision=precision))
    assert thrice == [(text, pytest.approx(score, abs=1e-4)) for text, score in plain]


def test_probabilities_are_averaged_over_models_and_sources(codec, either_path):
    models = [
        replace(model_of(codec, adapter_width=8, adapter_languages=("de", "en")), weight=3),
        model_of(codec, 1, kind="gru", width=32),
        model_of(codec, 2, adapter_width=8, adapter_languages=("fr", "de"), max_length=64),
    ]
    sources = [(SOURCE, "en"), (" ".join(CORPUS["fr"][:2]), "fr"), ("Ří.", "cs")]

    def mean(pieces):
        each = [
            model.weight * read(model, pieces, *source)[0][-1].exp() for model in models for source in sources
        ]
        return (sum(each) / 15).log()

    assert_search_equals(engine_of(*models), job(others=tuple(sources[1:])), mean)


def test_a_model_that_was_trained_on_joined_sources_reads_them_as_one(codec):
    joining, others = codec.with_spec(joined_sources=True), ((CORPUS["fr"][0], "fr"),)
    model, pieces = model_of(joining), codec.target_ids(TARGET)
    source = joining.read(SOURCE, "en", "de", others=others).ids
    expected = naive.score(naive.read(model.network, source, [codec.end], pieces)[0], pieces, codec.end)
    assert engine_of(model).score([job(others=others)], [TARGET]) == pytest.approx([expected], abs=1e-4)


@pytest.mark.parametrize("tags", [("encoder", "encoder"), ("encoder", "decoder"), ("decoder", "encoder")])
@pytest.mark.parametrize("kind", ["transformer", "lstm"])
def test_fusion_adds_weighted_logs_whatever_the_frames(codec, either_path, tags, kind):
    model, lm = (
        model_of(codec.with_spec(target_tag=tags[0])),
        lm_of(codec.with_spec(target_tag=tags[1]), kind=kind),
    )
    engine = engine_of(model, lm=lm)
    for given, weight in ((0.7, 0.7), (None, wording.LM_WEIGHT)):
        assert_search_equals(
            engine,
            job(lm_weight=given),
            lambda pieces, weight=weight: read(model, pieces)[0][-1] + weight * read(lm, pieces)[0][-1],
        )


@pytest.mark.parametrize("tag", ["encoder", "decoder"])
@pytest.mark.parametrize("fertility", [False, True])
def test_penalties_count_attention_beyond_and_short_of_what_is_due(codec, either_path, tag, fertility):
    model = model_of(codec.with_spec(target_tag=tag), fertility=fertility, output_bias=True)
    model.network.output_bias[codec.end] = 8  # a rival of the best pieces
    own = slice(len(model.codec.frame("en", "de").source_prefix), -1)

    def penalised(pieces):
        log_probs, weights, due = read(model, pieces, "Thee.")
        now, before = (weights[:rows, own].sum(0) - due[own] for rows in (None, -1))
        over, under = (now.relu() - before.relu()).sum(), before.neg().relu().sum()
        return log_probs[-1] - torch.where(torch.arange(len(codec)) == codec.end, 3 * under, 2 * over)

    assert_search_equals(engine_of(model), job("Thee.", over_penalty=2, under_penalty=3), penalised)


def test_a_model_sits_out_for_languages_that_it_never_wrote(codec):
    model, only_french = model_of(codec), {"targets": {"fr"}}
    (plain,) = engine_of(model).run([job()])
    engine = engine_of(
        model, replace(model_of(codec, 1), **only_french), lm=replace(lm_of(codec), **only_french)
    )
    german, french = engine.run([job(), replace(job(), target="fr")])
    assert german.hypotheses == plain.hypotheses
    assert wording.UNFUSED.format("de") in german.warnings
    assert french.hypotheses != engine_of(model).run([replace(job(), target="fr")])[0].hypotheses


def test_bundles_open_together(tmp_path, codec):
    main, other = (toy.bundle(tmp_path / f"seed {seed}", seed=seed) for seed in range(2))
    lm = toy.bundle(tmp_path / "lm", encoder_layers=0)

    def score(*models, **more):
        with Engine.open(models[0], SPEC, models[1:], **more) as engine:
            return engine.score([job()], [TARGET])[0]

    assert score(main, other, weights=(0, 1)) == score(other)
    assert score(main, other, lm=lm) == pytest.approx(
        score(other, main) + wording.LM_WEIGHT * score(lm), abs=1e-4
    )


def test_models_that_do_not_fit_together_are_refused(codec):
    model, foreign = model_of(codec), toy_codecs.learn(toy.corpus(50), size=400)
    for other, lm, cause in [
        (model_of(foreign), None, "vocabularies differ; train one with vocabulary.like"),
        (model_of(codec.with_spec(reverse=True)), None, "ensemble: they differ in vocabulary.reverse"),
        (model_of(codec.with_spec(target_tag="decoder")), None, "differ in vocabulary.target_tag"),
        (lm_of(codec), None, "is a language model"),
        (model, lm_of(foreign), "cannot be fused: their vocabularies differ"),
        (model, lm_of(codec.with_spec(reverse=True)), "fused: they differ in vocabulary.reverse"),
        (model, model, "not a language model"),
    ]:
        with pytest.raises(UserError, match=cause):
            engine_of(model, other, lm=lm)
    engine = engine_of(model)
    for asked, cause in [
        (job(lm_weight=0.1), "lm_weight applies only with lm"),
        (job(under_penalty=1, sample=True), "under_penalty .* sample"),
        (job(others=((SOURCE, "fr"),) * 16), "17 sources"),
    ]:
        with pytest.raises(UserError, match=cause):
            engine.run([asked])

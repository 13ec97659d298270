"""What the engine finds."""

import os
import platform
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import naive
import toy
from manyway.engine import wording
from manyway.engine.engine import Engine
from manyway.engine.models import Model, Models
from manyway.errors import UserError
from manyway.spec.decoding import EngineSpec, SearchSpec
from manyway.translate.backend import NO_TEXT, Job

CORPUS = toy.corpus(40, seed=3)
SHAPES = [
    {},
    {
        "norm": "post",
        "activation": "silu",
        "positions": "marian",
        "output_bias": True,
        "scale_embedding": False,
    },
    {"activation": "gelu", "width": 36, "heads": 3, "decoder_layers": 1},
]


def engine_of(network, codec, precision="fp32", threads=2):
    return Engine(network, codec, EngineSpec(precision=precision, threads=threads, device="cpu"))


def job(text=CORPUS["en"][0], target="de", prefix="", **search):
    return Job(text, "en", target, SearchSpec(**search), prefix)


def liking(codec, *pieces, **shape):
    """A network that prefers these pieces to all others, the first most."""
    network = naive.network(len(codec), output_bias=True, **shape)
    for rank, piece in enumerate(pieces):
        network.output_bias[codec.vocabulary.id_of(piece)] = 200 - 20 * rank
    return network


@pytest.mark.parametrize("shape", SHAPES)
def test_the_engine_equals_a_naive_search(codec, either_path, shape):
    if shape:
        codec = codec.with_spec(target_tag="decoder", source_tag=True)
    network = naive.network(len(codec) + 3, **shape)
    network.embedding[codec.end] *= 4 if shape else 1  # so that hypotheses end early, not at the cap
    if network.output_bias is not None:
        network.output_bias[codec.end] = 4
    jobs = [job(text, beam=beam, n_best=beam, max_length=6) for text in CORPUS["en"][:4] for beam in (1, 4)]
    jobs.append(job(prefix="Pfei kä", n_best=4, min_length=2, max_length=4, length_penalty=0.5))
    banned = [*naive.unwritten(codec), *range(len(codec), len(codec) + 3)]
    lengths = set()
    for asked, output in zip(jobs, engine_of(network, codec).run(jobs), strict=True):
        search, prefix = asked.search, codec.target_ids(asked.prefix)
        model = naive.next_log_probs(
            network, codec.source_ids(asked.text, "en", "de"), codec.frame("en", "de").target_prefix
        )
        bounds = len(prefix) + search.max_length, len(prefix) + search.min_length
        expected = {}
        for pieces, total in naive.search(model, search.beam, codec.end, *bounds, prefix, banned):
            score, text = total / (len(pieces) + 1) ** search.length_penalty, codec.target_text(pieces)
            expected[text] = max(score, expected.get(text, score))
            lengths.add(len(pieces))
        assert [one.text for one in output.hypotheses] == sorted(expected, key=expected.get, reverse=True)
        assert {one.text: one.score for one in output.hypotheses} == pytest.approx(expected, abs=1e-4)
    assert min(lengths) < 6 if shape else max(lengths) >= 6


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("precision", "drift"), [("fp32", 1e-4), ("bf16", 0.1), ("int8", 0.3)])
def test_scores_are_the_training_network_s(codec, shape, precision, drift):
    network, pieces = naive.network(len(codec), **shape), codec.target_ids(CORPUS["de"][0])
    model = naive.next_log_probs(network, codec.source_ids(CORPUS["en"][0], "en", "de"), [codec.end])
    expected = sum(model(pieces[:index])[token] for index, token in enumerate([*pieces, codec.end]))
    (score,) = engine_of(network, codec, precision).score([job()], [CORPUS["de"][0]])
    assert score == pytest.approx(expected / (len(pieces) + 1), abs=drift)


@pytest.mark.parametrize("precision", ["fp32", "bf16", "int8"])
def test_nothing_depends_on_batch_mates_order_or_threads(codec, precision):
    network = naive.network(len(codec), max_length=512)
    searches = [{"beam": 1}, {"n_best": 4}, {"beam": 32}, {"sample": True, "n_best": 3, "top_p": 0.9}]
    jobs = [
        job(text, target, max_length=8, **search)
        for text in CORPUS["en"][:8]
        for target in ("de", "cs")
        for search in searches
    ]
    jobs += [job("It costs €7.45."), job(" ".join(CORPUS["en"]), max_length=40)]
    one_thread, three_threads = (engine_of(network, codec, precision, threads) for threads in (1, 3))
    alone = [one_thread.run([one])[0] for one in jobs]
    assert three_threads.run(jobs) == alone
    assert three_threads.run(jobs[::-1] * 2) == alone[::-1] * 2


DIGEST = """
import naive, toy
from manyway.engine.engine import Engine
from manyway.ops.decoding.tile import TILE_ROWS
from manyway.spec.decoding import EngineSpec, SearchSpec
from manyway.translate.backend import Job

codec = toy.codec()
jobs = [Job(text, "en", "de", SearchSpec(n_best=4, max_length=8)) for text in toy.corpus(9)["en"]]
network = naive.network(len(codec), activation="gelu")
digest = [Engine(network, codec, EngineSpec(precision=p, device="cpu")).run(jobs) for p in ("int8", "fp32")]
paired = Engine(network, codec, EngineSpec(precision="bf16", device="cpu")).score(jobs, toy.corpus(9)["de"])
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere every test takes the portable path")
def test_the_portable_path_gives_the_same_results(tmp_path):
    here = {}
    exec(DIGEST, here)
    without_avx512 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+sse2,+avx2,+fma"}
    places = {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(Path(toy.__file__).parent)}
    command = [sys.executable, "-c", DIGEST + "print(TILE_ROWS, ascii(digest)); print(*paired)"]
    there = subprocess.check_output(command, env=os.environ | without_avx512 | places, text=True)
    exact, paired = there.splitlines()
    assert exact == f"4 {here['digest']!a}"
    assert list(map(float, paired.split())) == pytest.approx(here["paired"], abs=0.02)
    assert any(tmp_path.rglob("products.product*.nbc"))


@pytest.mark.parametrize(
    "shape", [{"experts": 5}, {"experts": 3, "experts_per_token": 1, "width": 40}, {"adapter_width": 8}]
)
def test_experts_and_adapters_decode_as_they_train(codec, either_path, shape):
    languages = toy.LANGUAGES[::-1] if "adapter_width" in shape else ()
    network = naive.network(len(codec), adapter_languages=languages, **shape)
    directions = [("en", "de"), ("fr", "de"), ("en", "cs")]  # the first two share the encoder's tokens
    jobs = [Job(text, *direction, SearchSpec()) for text in CORPUS["en"][:4] for direction in directions]
    pieces, expected = [*codec.target_ids(CORPUS["de"][0]), codec.end], []
    for one in jobs:
        adapters = [toy.LANGUAGES[::-1].index(language) for language in (one.source, one.target)]
        model = naive.next_log_probs(
            network, codec.source_ids(one.text, one.source, one.target), [codec.end], adapters
        )
        expected.append(sum(model(pieces[:index])[token] for index, token in enumerate(pieces)) / len(pieces))
    for precision, drift in (("fp32", 1e-4), ("int8", 0.4)):
        scores = engine_of(network, codec, precision).score(jobs, CORPUS["de"][:1] * len(jobs))
        assert scores == pytest.approx(expected, abs=drift)


def test_a_score_is_what_the_search_gave(tmp_path, either_path):
    engine = Engine.open(toy.bundle(tmp_path / "model", trained=True), EngineSpec(device="cpu"))
    jobs = [job(text, length_penalty=0.7) for text in CORPUS["en"][:9]]
    best = [output.hypotheses[0] for output in engine.run(jobs)]
    assert sum(one.text == right for one, right in zip(best, CORPUS["de"], strict=False)) >= 7
    assert engine.score(jobs, [one.text for one in best]) == pytest.approx(
        [one.score for one in best], abs=1e-5
    )


def test_samples_are_fixed_by_the_seed_and_the_sentence(codec, either_path):
    engine, sample = engine_of(naive.network(len(codec)), codec), job(sample=True, n_best=5, max_length=5)
    other_seed, only_the_best = (
        replace(sample, search=sample.search.model_copy(update=change))
        for change in ({"seed": 1}, {"top_k": 1})
    )
    first, again, other, narrow, greedy = (
        [one.text for one in output.hypotheses]
        for output in engine.run([sample, sample, other_seed, only_the_best, job(beam=1, max_length=5)])
    )
    assert first == again != other
    assert len(set(first)) == 5
    assert narrow == greedy * 5


def test_a_loop_is_bounded_by_its_own_source_and_reported(codec):
    word = codec.vocabulary.piece_of(codec.target_ids(CORPUS["de"][0])[1])
    texts = ["No.", " ".join(CORPUS["en"][:2]), " ".join(CORPUS["en"][:9])]
    outputs = engine_of(liking(codec, word), codec).run([job(text) for text in texts])
    caps = [min(3 * len(codec.target_ids(text)) + 10, 126) for text in texts]
    assert [output.tokens - 1 for output in outputs] == caps
    assert caps[0] < caps[1] < caps[2] == 126
    assert {output.warnings for output in outputs} == {(wording.CAPPED, wording.LOOPED)}


@pytest.mark.parametrize("pieces", [["</s>"], ["▁", "</s>"], ["</s>", "<0x20>", "<0x09>"]])
@pytest.mark.parametrize("search", [{"beam": 1}, {"n_best": 4}, {"sample": True}, {"max_length": 1}])
def test_a_model_that_likes_to_say_nothing_says_something(codec, pieces, search):
    (output,) = engine_of(liking(codec, *pieces), codec).run([job(**search)])
    assert all(one.text.strip() for one in output.hypotheses)
    assert NO_TEXT not in output.warnings


def test_banned_ids_and_line_breaks_are_never_chosen(codec, either_path):
    network = liking(codec, "<unk>", "__fr__", "<pad>", "<s>", "<0x0A>", "<0x0D>", "<0x0C>", "<0x41>")
    (output,) = engine_of(network, codec).run([job(max_length=3)])
    assert output.hypotheses[0].text == "AAA"


def test_line_breaks_and_blanks_spelt_in_bytes_do_not_get_out(codec):
    words = wording.Wording(Models([Model(naive.network(len(codec)), codec)]), None)

    def output(source, spelt):
        pieces = [codec.vocabulary.id_of(f"<0x{byte:02X}>") for byte in spelt.encode()]
        return words.output(job(source), words.request(job(source)), [wording.Finished(pieces, -1.0)])

    assert output("One line.", "a\u2028b\x85c").hypotheses[0].text == "a b c"
    assert output("Two\u2028lines.", "a\u2028b").hypotheses[0].text == "a\u2028b"
    blank = output("One line.", "\u3000\xa0")
    assert (blank.hypotheses[0].text, blank.warnings) == ("One line.", (NO_TEXT,))


def test_a_prefix_is_kept_with_its_last_space(codec):
    engine = engine_of(liking(codec, "<0x41>", "</s>"), codec)
    joined, spaced = engine.run([job(prefix=prefix, max_length=2) for prefix in ("Ünseen €", "Ünseen € ")])
    assert joined.hypotheses[0].text == "Ünseen €AA"
    assert spaced.hypotheses[0].text.startswith("Ünseen € ")


def test_text_that_does_not_fit_is_refused(codec):
    engine, long = engine_of(naive.network(len(codec)), codec), " ".join(CORPUS["en"])
    with pytest.raises(UserError, match=r"a sentence of .*the limit is 128"):
        engine.run([job(long)])
    with pytest.raises(UserError, match=r"a target text of .*the limit is 126"):
        engine.score([job()], [long])
    with pytest.raises(UserError, match="cannot write"):
        engine.run([job(prefix="a\nb")])


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("sample", [False, True])
def test_a_broken_model_fails_and_gives_no_text(codec, precision, sample):
    network = naive.network(len(codec))
    network.decoder[0].ffn_out.bias[3] = torch.nan
    with pytest.raises(FloatingPointError):
        engine_of(network, codec, precision).run([job(sample=sample)])

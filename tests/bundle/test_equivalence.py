"""Each family gives the same ids, logits and greedy output here, in transformers and in CTranslate2."""

import re
from functools import cache

import ctranslate2
import pytest
import torch

import foreign
import toy
from manyway.bundle.exporting import export_model
from manyway.bundle.manifest import Manifest
from manyway.bundle.weights import load_network
from manyway.cli import main
from manyway.engine.engine import Engine
from manyway.model.packed import Packed
from manyway.ops.layout import Layout
from manyway.spec.decoding import EngineSpec, SearchSpec
from manyway.text.codec import Codec
from manyway.translate.backend import Job

ROWS = toy.corpus(6, seed=7)
ODD_TEXTS = ["Yeethoo 你好 ﬁ ², wooshee!", "Shayshoo  wooshee\u00a0yeethoo", "Käkü … qué"]
MOST_PIECES = 12


@pytest.fixture(params=["manyway", *foreign.FAMILIES])
def case(request, case_of):
    return case_of(request.param)


@cache
def exported(bundle, format):
    export_model(bundle, bundle.with_name(format), format)
    return bundle.with_name(format)


def codec_of(case):
    manifest = Manifest.read(case.bundle)
    return Codec.load(case.bundle, manifest.codec, manifest.languages)


def source_pieces(codec, *arguments):
    return [*map(codec.vocabulary.piece_of, codec.source_ids(*arguments))]


def peers(case):
    """The model that was imported, and what our export makes of it."""
    return [(case.model, case.tokenizer), foreign.load(exported(case.bundle, "transformers"))]


def our_logits(case, source_ids, target_ids):
    network = load_network(case.bundle, Manifest.read(case.bundle).architecture)
    source, target, heads = Layout.of([len(source_ids)]), Layout.of([len(target_ids)]), network.shape.heads
    memory = network.encode(Packed(heads, source), torch.tensor(source_ids))
    states = network.decode(Packed(heads, target, source), torch.tensor(target_ids), memory)
    return torch.nn.functional.linear(states, network.embedding, network.output_bias)


def our_greedy(case):
    search = SearchSpec(beam=1, min_length=3, max_length=MOST_PIECES)
    with Engine.open(case.bundle, EngineSpec(precision="fp32", threads=1)) as engine:
        outputs = engine.run([Job(text, "en", "de", search) for text in ROWS["en"]])
    texts = [output.hypotheses[0].text for output in outputs]
    assert len(set(texts)) > 2 and len(set(" ".join(texts).split())) > 5, "too dull to tell models apart"
    return texts


def test_ids_equal_those_of_transformers(case):
    codec = codec_of(case)
    for _, tokenizer in peers(case):
        for text in [*ROWS["en"], *ODD_TEXTS]:
            ids, forced = foreign.frame(case.family, tokenizer, text, "en", "de")
            assert codec.source_ids(text, "en", "de") == ids
            assert list(codec.frame("en", "de").target_prefix[1:]) == forced
        for text in ROWS["de"]:
            assert codec.target_ids(text) == foreign.pieces(case.family, tokenizer, text)
            assert codec.target_text(codec.target_ids(text)) == text


def test_logits_equal_those_of_transformers(case):
    codec, models = codec_of(case), [model for model, _ in peers(case)]
    for text, translation in zip(ROWS["en"], ROWS["de"], strict=True):
        source = codec.source_ids(text, "en", "de")
        target = [*codec.frame("en", "de").target_prefix, *codec.target_ids(translation)]
        ours = our_logits(case, source, target)
        for model in models:
            theirs = model(torch.tensor([source]), decoder_input_ids=torch.tensor([target])).logits[0]
            torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)


def test_log_probabilities_equal_those_of_ctranslate2(case):
    codec = codec_of(case)
    translator = ctranslate2.Translator(str(exported(case.bundle, "ctranslate2")), compute_type="float32")
    for text, translation in zip(ROWS["en"], ROWS["de"], strict=True):
        target = [*codec.frame("en", "de").target_prefix, *codec.target_ids(translation), codec.end]
        logits = our_logits(case, codec.source_ids(text, "en", "de"), target[:-1])
        if "marian" in case.family:
            logits[:, codec.start] = -torch.inf
        ours = logits.log_softmax(-1)[range(len(logits)), target[1:]]
        pieces = [codec.vocabulary.piece_of(id_) for id_ in target[1:-1]]
        (theirs,) = translator.score_batch([source_pieces(codec, text, "en", "de")], [pieces])
        torch.testing.assert_close(ours, torch.tensor(theirs.log_probs), atol=1e-4, rtol=0)


def test_greedy_output_equals_that_of_transformers(case):
    ours, banned = our_greedy(case), codec_of(case).banned
    for model, tokenizer in peers(case):
        theirs = []
        for text in ROWS["en"]:
            ids, forced = foreign.frame(case.family, tokenizer, text, "en", "de")
            output = model.generate(
                torch.tensor([ids]),
                decoder_input_ids=torch.tensor([[model.config.decoder_start_token_id, *forced]]),
                num_beams=1,
                min_new_tokens=3,
                max_new_tokens=MOST_PIECES,
                suppress_tokens=banned,
                forced_eos_token_id=None,
            )
            theirs.append(tokenizer.decode(output[0, 1 + len(forced) :], skip_special_tokens=True).strip())
        assert ours == theirs


def test_greedy_output_equals_that_of_ctranslate2_on_the_pieces_that_encode_prints(case, tmp_path, capfd):
    codec = codec_of(case)
    (tmp_path / "input").write_text("\n".join(ROWS["en"]))
    main(["encode", str(case.bundle), str(tmp_path / "input"), "--from", "en", "--to", "de"])
    sources = [line.split() for line in capfd.readouterr().out.splitlines()]
    forced = [codec.tags["de"]] if codec.tags_decoder else []
    translator = ctranslate2.Translator(str(exported(case.bundle, "ctranslate2")), compute_type="float32")
    results = translator.translate_batch(
        sources,
        [forced] * len(sources),
        beam_size=1,
        min_decoding_length=3 + len(forced),
        max_decoding_length=MOST_PIECES + len(forced),
        suppress_sequences=[[codec.vocabulary.piece_of(id_)] for id_ in codec.banned],
    )
    ids = [list(map(codec.vocabulary.id_of, result.hypotheses[0][len(forced) :])) for result in results]
    assert our_greedy(case) == list(map(codec.target_text, ids))


@pytest.mark.parametrize("format", ["transformers", "ctranslate2"])
def test_the_example_in_an_export_runs_and_tags_as_we_do(case, format, monkeypatch):
    monkeypatch.chdir(exported(case.bundle, format))
    guide = (exported(case.bundle, format) / "README.md").read_text()
    source, target = re.search(r"translates from (\S+) to (\S+),", guide).groups()
    example = re.search(r"```python(.*)```", guide, re.DOTALL)[1].replace("Hello, world.", ROWS["en"][0])
    example = example.replace("generate(", "generate(max_new_tokens=20, ")
    example = example.replace("beam_size=4", "beam_size=4, max_decoding_length=20")
    exec(example, names := {})
    codec = codec_of(case)
    if format == "ctranslate2":
        assert names["pieces"] == source_pieces(codec, ROWS["en"][0], source, target)
    else:
        prefix = list(codec.frame(source, target).target_prefix)
        assert names["output"][0, : len(prefix)].tolist() == prefix
        assert names["inputs"].input_ids[0].tolist() == codec.source_ids(ROWS["en"][0], source, target)
    assert names["translation"]
    if case.family == "manyway":
        assert names["translation"] == toy.translation(ROWS["en"][0], source, target)

"""Exports of the vocabularies, frames and networks that are not the default."""

import re

import ctranslate2
import pytest
import torch

import toy
from manyway import storage
from manyway.bundle.codecs import Opened
from manyway.bundle.exporting import export_model
from manyway.bundle.weights import load_network, save_weights
from manyway.cli import main
from manyway.errors import UserError
from manyway.model.build import build_network
from manyway.model.packed import Packed
from manyway.ops.layout import Layout
from manyway.text.detect import Detector
from toy_codecs import GREEK, learn

TEXTS = toy.corpus(60, languages=("en", "de"))
TAGGED = {tag: [re.sub(r"\S+", r"\g<0>|X", line) for line in lines] for tag, lines in TEXTS.items()}
SENTENCE = TEXTS["en"][0]


def publish(folder, codec, directions=("*:*",), **shape):
    shape |= {"vocabulary_size": len(codec), "source_factors": codec.source_factor_sizes}
    manifest = toy.manifest(codec.languages, directions, **shape).model_copy(update={"codec": codec.spec})
    with storage.publish(folder) as draft, torch.random.fork_rng():
        torch.manual_seed(0)
        codec.save(draft)
        Detector.train(TEXTS | {"el": GREEK}).save(draft)
        save_weights(draft, build_network(manifest.architecture).state_dict().items())
        storage.write_manifest(draft, manifest)
    return folder


def run_guide(bundle, format, monkeypatch, text=SENTENCE):
    """Export, and run the guide's example with a search that writes the translation of our choice."""
    export_model(bundle, out := bundle.with_name(format), format)
    monkeypatch.chdir(out)
    guide = (out / "README.md").read_text()
    source, target = re.search(r"translates from (\S+) to (\S+),", guide).groups()
    example = re.search(r"```python(.*)```", guide, re.DOTALL)[1].replace("Hello, world.", text)
    example = example.replace("generate(", "generate(max_new_tokens=4, ")
    *search, decode = example.replace("beam_size=4", "max_decoding_length=4").strip().split("\n")[:-1]
    exec("\n".join(search), names := {})

    codec = Opened.open(bundle).codec
    prefix, source_ids = (
        list(codec.frame(source, target).target_prefix),
        codec.source_ids(text, source, target),
    )
    written = [*prefix, *sorted(codec.marks)[:1], *codec.target_ids(TEXTS["de"][1], target)]
    if format == "ctranslate2":
        assert [*map(codec.vocabulary.id_of, names["pieces"])] == source_ids
        assert [*map(codec.vocabulary.id_of, names["output"])][: len(prefix) - 1] == prefix[1:]
        names["output"] = [*map(codec.vocabulary.piece_of, written[1:])]
    else:
        assert names["inputs"].input_ids[0].tolist() == source_ids
        assert names["output"][0, : len(prefix)].tolist() == prefix
        names["output"] = torch.tensor([[*written, codec.end]])
    exec(decode, names)
    assert names["translation"] == TEXTS["de"][1]
    return guide, names


@pytest.mark.parametrize("format", ["transformers", "ctranslate2"])
@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "unigram", "target_tag": "decoder", "tags": ["bt"]},
        {"kind": "wordpiece", "source_tag": True, "reverse": True},
        {"kind": "characters", "annotation": {"fields": "tag", "interleave": "tag"}},
    ],
)
def test_the_guide_frames_and_joins_as_we_do(tmp_path, monkeypatch, keys, format):
    codec = learn(TAGGED if "annotation" in keys else TEXTS, size=400, **keys)
    guide, _ = run_guide(publish(tmp_path / "bundle", codec), format, monkeypatch)
    assert ("<tag:bt>" in guide) == ("tags" in keys)


def test_a_grown_vocabulary_exports_a_tokeniser_for_each_language(tmp_path, monkeypatch, capfd):
    old = learn(TEXTS, size=400)
    codec = learn({"el": GREEK}, parent=publish(tmp_path / "parent", old))
    bundle = publish(tmp_path / "bundle", codec, ["el:de"])
    _, names = run_guide(bundle, "ctranslate2", monkeypatch, GREEK[0])
    assert names["later"] == codec.vocabulary.pieces[len(old) :]
    with pytest.raises(UserError, match="different tokenizers; export to ctranslate2"):
        export_model(bundle, tmp_path / "out", "transformers")

    (tmp_path / "input").write_text(GREEK[0])
    main(["encode", str(publish(tmp_path / "both", codec)), str(tmp_path / "input"), "--to", "de"])
    assert capfd.readouterr().out.split() == names["pieces"]


def test_learned_positions_and_parts_for_training_export(tmp_path):
    extras = {"guided_alignment": True, "dependency_head": True, "fertility": True, "target_factors": (5,)}
    bundle = publish(tmp_path / "bundle", codec := toy.codec(), positions="learned", **extras)
    export_model(bundle, tmp_path / "out", "ctranslate2")
    source, target = codec.source_ids(SENTENCE, "en", "de"), codec.target_ids(TEXTS["de"][0])
    network = load_network(bundle, Opened.open(bundle).manifest.architecture)
    source_layout, layout = Layout.of([len(source)]), Layout.of([len(target) + 1])
    memory = network.encode(Packed(4, source_layout), torch.tensor(source))
    states = network.decode(Packed(4, layout, source_layout), torch.tensor([codec.start, *target]), memory)
    ours = (states @ network.embedding.T).log_softmax(-1)[range(len(states)), [*target, codec.end]]
    pieces = ([[*map(codec.vocabulary.piece_of, ids)]] for ids in (source, target))
    (theirs,) = ctranslate2.Translator(str(tmp_path / "out"), compute_type="float32").score_batch(*pieces)
    torch.testing.assert_close(ours, torch.tensor(theirs.log_probs), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("shape", "reason"),
    [
        ({"experts": 2}, "mixture-of-experts"),
        ({"adapter_width": 8, "adapter_languages": toy.LANGUAGES}, "adapters"),
        ({"kind": "gru", "transition_depth": 2}, "recurrent"),
        ({"encoder_layers": 0}, "language model"),
        ({"positions": "rotary"}, "rotary"),
        ({"residual_free_layer": 1}, "without its residual"),
        ({"coverage_input": True}, "coverage"),
        ({"source_factors": (3,)}, r"vocabulary\.case"),
        ({"language_model": toy.SHAPE | {"encoder_layers": 0, "vocabulary_size": 1}}, "fused"),
        ({"lora_rank": 2}, "lora_rank"),
    ],
)
@pytest.mark.parametrize("format", ["transformers", "ctranslate2"])
def test_what_an_export_has_no_place_for_is_refused(tmp_path, shape, reason, format):
    storage.write_manifest(tmp_path, toy.manifest(**shape))
    with pytest.raises(UserError, match=f"cannot be exported to {format}: .*{reason}"):
        export_model(tmp_path, tmp_path / "out", format)


def test_encode_prints_sentence_tags_and_factors(tmp_path, capfd):
    codec = learn(TAGGED, {"fields": "tag", "input": "tag"}, tags=["formal"], case=True)
    word = toy.words("en")[0]
    (tmp_path / "input").write_text(f"{word.upper()}|X\n{word}\n")
    bundle = publish(tmp_path / "bundle", codec)
    main(["encode", str(bundle), str(tmp_path / "input"), "--to", "de", "--tag", "formal"])
    assert capfd.readouterr().out.splitlines() == [
        f"__de__|_|_ <tag:formal>|_|_ ▁{word}|{factors} </s>|_|_" for factors in ("X|upper", "_|_")
    ]

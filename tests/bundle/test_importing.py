import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
from safetensors.torch import load_file, save_file

import foreign
import manyway
import toy
from manyway.bundle.exporting import export_model
from manyway.bundle.importing import import_model
from manyway.bundle.manifest import Manifest
from manyway.bundle.pieces import encoder_pieces
from manyway.cli import main
from manyway.errors import UserError
from manyway.spec.data import DataSpec
from manyway.spec.vocabulary import VocabularySpec
from manyway.workflows.prepare import prepare

TEXT = toy.corpus(3, seed=7)
WEIGHTS = "weights-000.safetensors"


@pytest.fixture
def copy_of(case_of, tmp_path):
    return lambda family: Path(shutil.copytree(case_of(family).original, tmp_path / "model"))


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def assert_same_weights(bundle, other):
    torch.testing.assert_close(load_file(bundle / WEIGHTS), load_file(other / WEIGHTS), atol=0, rtol=0)


def test_languages_are_bcp_47_and_the_licence_is_kept(case_of):
    m2m100, nllb, marian, multi = (Manifest.read(case_of(family).bundle) for family in foreign.FAMILIES)
    assert len(m2m100.languages) == 100 and len(m2m100.directions["de"]) == 99
    assert [m2m100.codec.tags[tag] for tag in ("zh-Hans", "nso", "fil")] == ["__zh__", "__ns__", "__tl__"]
    assert [nllb.codec.tags[tag] for tag in ("de", "zh-Hant", "ar")] == ["deu_Latn", "zho_Hant", "arb_Arab"]
    assert len(nllb.languages) + len(nllb.origin.get("unreachable_tags", [])) == 202
    assert marian.directions == {"en": ("de",)}
    assert multi.directions == {"en": ("de", "fr")}
    assert marian.licence == "cc-by-4.0"
    export_model(case_of("marian").bundle, out := case_of("marian").bundle.with_name("out"), "ctranslate2")
    assert "cc-by-4.0" in (out / "README.md").read_text()


def test_an_imported_model_translates_only_its_own_way(case_of):
    translator = manyway.load(case_of("marian").bundle)
    (result,) = translator.translate(TEXT["en"][:1], to="deu_Latn", source="en")
    assert result.text and result.route == "direct"
    with pytest.raises(UserError, match="cannot translate de to en"):
        translator.translate(["Käkü."], to="en", source="de")


def test_encode_detects_the_source_for_a_model_that_tags_it(case_of):
    lines = ["The weather is very nice today.", "Das Wetter ist heute sehr schön."]
    found = encoder_pieces(case_of("m2m100").bundle, lines, "fr")
    assert [pieces[0] for pieces in found] == ["__en__", "__de__"]


def test_an_old_bin_file_with_copies_and_positions_gives_the_same_bundle(case_of, copy_of, tmp_path):
    folder, state = copy_of("marian"), case_of("marian").model.state_dict()
    assert {"lm_head.weight", "model.encoder.embed_positions.weight"} <= set(state)
    (folder / "model.safetensors").unlink()
    torch.save(state, folder / "pytorch_model.bin", _use_new_zipfile_serialization=False)
    (folder / "LICENSE").write_text("Terms")
    import_model(str(folder), tmp_path / "out")
    assert_same_weights(tmp_path / "out", case_of("marian").bundle)
    assert (tmp_path / "out" / "LICENSE").read_text() == "Terms"


def test_weights_in_several_files_give_the_same_bundle(case_of, copy_of, tmp_path):
    folder = copy_of("m2m100")
    (folder / "model.safetensors").unlink()
    case_of("m2m100").model.save_pretrained(folder, max_shard_size="60KB")
    assert len(list(folder.glob("*.safetensors"))) > 2
    import_model(str(folder), tmp_path / "out")
    assert_same_weights(tmp_path / "out", case_of("m2m100").bundle)


def test_a_half_precision_model_translates(copy_of, tmp_path):
    file = copy_of("marian") / "model.safetensors"
    save_file({name: tensor.half() for name, tensor in load_file(file).items()}, file)
    import_model(str(file.parent), tmp_path / "out")
    assert manyway.load(tmp_path / "out").translate(TEXT["en"][:1], to="de", source="en")[0].text


@pytest.mark.parametrize("missing", ["sentencepiece.bpe.model", "tokenizer.json"])
def test_either_of_nllbs_tokenizer_files_is_enough(case_of, copy_of, tmp_path, missing):
    case, folder = case_of("nllb"), copy_of("nllb")
    (folder / missing).unlink()
    added = {id_: {"content": token.content} for id_, token in case.tokenizer.added_tokens_decoder.items()}
    edit_json(folder / "tokenizer_config.json", added_tokens_decoder=added)
    import_model(str(folder), tmp_path / "out")
    lines = [*TEXT["en"], "ﬁ  你好 qué"]
    assert list(encoder_pieces(tmp_path / "out", lines, "de", "en")) == list(
        encoder_pieces(case.bundle, lines, "de", "en")
    )


def test_a_pickle_that_would_run_code_is_refused(copy_of, tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    folder = copy_of("marian")
    (folder / "model.safetensors").unlink()
    torch.save({"weight": Touch()}, folder / "pytorch_model.bin")
    with pytest.raises(UserError, match="more than tensors"):
        import_model(str(folder), tmp_path / "out")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "tensor", "message"),
    [
        ("model.encoder.adapter.weight", torch.zeros(2), "no place.*adapter"),
        ("model.decoder.layers.2.fc1.bias", None, "lacks the tensor model.decoder.layers.2.fc1.bias"),
        ("model.decoder.layers.2.fc1.bias", torch.zeros(7), r"fc1.bias is \[7\]"),
        ("lm_head.weight", torch.zeros(3, 32), "embeddings are not the same"),
        ("model.encoder.embed_positions.weight", torch.zeros(128, 32), "not the usual sinusoids"),
    ],
)
def test_every_tensor_is_accounted_for(copy_of, tmp_path, name, tensor, message):
    file = copy_of("marian") / "model.safetensors"
    save_file({k: v for k, v in (load_file(file) | {name: tensor}).items() if v is not None}, file)
    with pytest.raises(UserError, match=message):
        import_model(str(file.parent), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", {"model_type": "nllb-moe"}, "is a nllb-moe model"),
        ("config.json", {"decoder_ffn_dim": 64}, "encoder_ffn_dim and decoder_ffn_dim differ"),
        ("config.json", {"activation_function": "gelu_new"}, "activation"),
        ("config.json", {"decoder_start_token_id": 0}, "decoder_start_token_id is 0"),
        ("config.json", {"share_encoder_decoder_embeddings": False}, "separate embeddings"),
        ("config.json", {"vocab_size": 50}, "does not fit its embedding"),
        ("tokenizer_config.json", {"separate_vocabs": True}, "separate source and target"),
        ("tokenizer_config.json", {"tokenizer_class": "OwnTokenizer"}, "OwnTokenizer"),
        ("tokenizer_config.json", {"target_lang": None}, "name them with --to"),
        ("vocab.json", {"</s>": "first"}, "damaged"),
    ],
)
def test_what_cannot_be_imported_is_refused_with_the_reason(copy_of, tmp_path, file, change, message):
    folder = copy_of("marian")
    edit_json(folder / file, **change)
    with pytest.raises(UserError, match=message):
        import_model(str(folder), tmp_path / "out")


@pytest.mark.parametrize("file", ["config.json", "source.spm", "vocab.json", "model.safetensors"])
def test_a_cut_file_is_one_line_and_status_2(copy_of, tmp_path, capfd, file):
    folder = copy_of("marian")
    (folder / file).write_bytes((folder / file).read_bytes()[:50])
    capfd.readouterr()
    with pytest.raises(SystemExit, match="2"):
        main(["import", str(folder), str(tmp_path / "out")])
    (line,) = capfd.readouterr().err.splitlines()
    assert "damaged" in line


def test_a_group_of_sources_comes_from_the_card_or_from_the_option(copy_of, tmp_path):
    folder = copy_of("marian")
    edit_json(folder / "tokenizer_config.json", source_lang="gem")
    assert import_model(str(folder), tmp_path / "card").directions == {"en": ("de",), "no": ("de",)}
    (folder / "README.md").unlink()
    with pytest.raises(UserError, match="--from"):
        import_model(str(folder), tmp_path / "none")
    main(["import", str(folder), str(tmp_path / "given"), "--from", "nl,sv"])
    assert Manifest.read(tmp_path / "given").directions == {"nl": ("de",), "sv": ("de",)}


def test_a_hub_name_fetches_one_set_of_weights_and_no_code(case_of, tmp_path, monkeypatch):
    original, asked = case_of("marian").original, {}
    names = [*(file.name for file in original.iterdir()), "pytorch_model.bin", "tf_model.h5", "run.py"]
    info = SimpleNamespace(sha="abc", siblings=[SimpleNamespace(rfilename=name) for name in names])
    monkeypatch.setattr(huggingface_hub, "model_info", lambda name: info)
    monkeypatch.setattr(
        huggingface_hub, "snapshot_download", lambda name, **given: asked.update(given) or original
    )
    manifest = import_model("some-lab/opus-mt-en-de", tmp_path / "out")
    assert sorted(asked["allow_patterns"]) == sorted(names[:-3])
    assert manifest.origin == {"imported": "some-lab/opus-mt-en-de", "revision": asked["revision"]}


def test_nothing_is_overwritten(case_of):
    case = case_of("marian")
    with pytest.raises(UserError, match="already exists"):
        import_model(str(case.original), case.bundle)
    with pytest.raises(UserError, match="already exists"):
        export_model(case.bundle, case.bundle, "transformers")


def test_a_shape_that_transformers_lacks_is_refused_and_goes_to_ctranslate2(tmp_path):
    bundle = toy.bundle(tmp_path / "bundle", norm="post")
    with pytest.raises(UserError, match="post-norm layers, fairseq positions; export to ctranslate2"):
        export_model(bundle, tmp_path / "out", "transformers")
    main(["export", str(bundle), str(tmp_path / "out"), "--format", "ctranslate2"])
    assert (tmp_path / "out" / "model.bin").exists()


@pytest.mark.parametrize("family", ["manyway", *foreign.FAMILIES])
def test_a_parents_data_is_stored_in_the_ids_of_its_own_tokenisers(case_of, tmp_path, family):
    case, text = case_of(family), toy.corpus(20, languages=("en", "de"))
    data = DataSpec(train=toy.write_corpus(tmp_path / "train", 20, languages=("en", "de")))
    prepared = prepare(str(tmp_path / "run"), data, VocabularySpec(), str(case.bundle))
    assert prepared.directions == [("de", "en"), ("en", "de")]["marian" in family :]
    (shard,) = prepared.shards
    german, english = (shard.ids[shard.offsets[cell] : shard.offsets[cell + 1]].tolist() for cell in (0, 1))
    frame = prepared.codec.frame("en", "de")
    source_ids, _ = foreign.frame(family, case.tokenizer, text["en"][0], "en", "de")
    assert [*frame.source_prefix, *english, frame.end] == source_ids
    assert german == foreign.pieces(family, case.tokenizer, text["de"][0])
    with pytest.raises(UserError, match=r"model\.parent"):
        prepare(str(tmp_path / "run"), data, VocabularySpec())


@pytest.mark.parametrize(
    ("settings", "message"),
    [({}, "cs cannot be both"), ({"directions": ["en:de", "de:en"]}, "cannot take de:en")],
)
def test_data_that_the_parent_cannot_take_is_refused(case_of, tmp_path, settings, message):
    data = DataSpec(train=toy.write_corpus(tmp_path / "train", 20), **settings)
    with pytest.raises(UserError, match=message):
        prepare(str(tmp_path / "run"), data, VocabularySpec(), str(case_of("marian").bundle))

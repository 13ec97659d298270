from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import manyway
import ranks
import toy
from manyway.bundle.manifest import Manifest
from manyway.errors import UserError
from manyway.spec.recipe import Recipe

GREEK = str.maketrans("abcdefghijklmnopqrstuvwxyzüäSKPG", "αβψδεφγηιξκλμνοπθρστυωςχήζύάΣΚΠΓ")
OLD = toy.corpus(40, seed=7)


@pytest.fixture
def parent(tmp_path):
    return toy.bundle(tmp_path / "parent", trained=True)


@pytest.fixture
def greek(tmp_path):
    """The toy German in another script."""
    for name, rows, seed in ("train", 150, 0), ("dev", 20, 5):
        text = toy.corpus(rows, seed)
        (tmp_path / f"{name}.en").write_text("\n".join(text["en"]), encoding="utf-8")
        (tmp_path / f"{name}.el").write_text("\n".join(text["de"]).translate(GREEK), encoding="utf-8")
    return [f"data.train={tmp_path}/train", f"data.dev={tmp_path}/dev", "data.directions=en:el"]


def child(folder, parent, *keys, kill_at=None):
    shared = [key for key in ranks.LEARNS if key.startswith(("train.", "model.dropout"))]
    recipe = Recipe.from_arguments([f"run_dir={folder}", f"model.parent={parent}", *shared, *keys])
    ranks.run_recipe(recipe, kill_at)
    return folder / "model"


def weights(bundle):
    return load_file(bundle / "weights-000.safetensors")


def old_outputs(bundle):
    model = manyway.load(bundle, "fp32")
    results = [
        model.translate(OLD[source], target, source) for source, target in (("en", "de"), ("cs", "fr"))
    ]
    return [result.text for each in results for result in each], [r.score for each in results for r in each]


def dialect(german):
    """The toy German, with two of its words swapped."""
    first, second = toy.words("de")[:2]
    words = german.lower().rstrip(".").split()
    return " ".join({first: second, second: first}.get(word, word) for word in words).capitalize() + "."


def write_dialect(prefix, rows, language):
    toy.write_corpus(prefix, rows, languages=("en",))
    Path(f"{prefix}.{language}").write_text("\n".join(map(dialect, toy.corpus(rows)["de"])), encoding="utf-8")
    return f"data.train={prefix}", f"data.directions=en:{language}"


def dialect_accuracy(bundle, language):
    """On sentences that differ from German."""
    pairs = [(en, dialect(de)) for en, de in zip(OLD["en"], OLD["de"], strict=True) if dialect(de) != de]
    results = manyway.load(bundle).translate([en for en, _ in pairs], language, "en")
    return sum(result.text == right for result, (_, right) in zip(results, pairs, strict=True)) / len(pairs)


def test_greek_joins_a_latin_model_with_no_unknown_piece_and_old_outputs_unchanged(parent, greek, tmp_path):
    grown = child(
        tmp_path / "run",
        parent,
        *greek,
        "train.steps=1",
        "train.learning_rate=1e-12",
        "model.keep_directions=true",
    )
    codec, old = manyway.load(grown).backend.codec, toy.codec()
    assert codec.vocabulary.pieces[: len(old)] == old.vocabulary.pieces
    ids = codec.target_ids(sentence := OLD["de"][0].translate(GREEK), "el")
    assert codec.target_text(ids) == sentence and not any(
        codec.vocabulary.piece_of(i).startswith("<") for i in ids
    )
    (texts, scores), (old_texts, old_scores) = old_outputs(grown), old_outputs(parent)
    assert texts == old_texts and scores == pytest.approx(old_scores, abs=1e-5)


def test_adapters_learn_a_language_that_too_few_pairs_cannot_and_change_no_other(parent, tmp_path):
    keys = *write_dialect(tmp_path / "train", 40, "nl"), "train.steps=150"
    tuned = child(tmp_path / "run", parent, *keys, "model.adapter_width=16", "train.freeze=parent")
    alone = ranks.bundle(Recipe.from_arguments([f"run_dir={tmp_path}/alone", *ranks.LEARNS, *keys]))
    assert dialect_accuracy(tuned, "nl") > 0.6 > 0.3 > dialect_accuracy(alone, "nl")
    (texts, scores), (old_texts, old_scores) = old_outputs(tuned), old_outputs(parent)
    assert texts == old_texts and scores == pytest.approx(old_scores, abs=1e-5)


def test_replay_keeps_what_fine_tuning_forgets(parent, greek, tmp_path):
    old = toy.write_corpus(tmp_path / "old", 300, seed=2, languages=("en", "de"))
    keys = *greek, "train.steps=150", "train.learning_rate=3e-3", "train.average_of=last"
    forgetful = child(tmp_path / "alone", parent, *keys, "model.keep_directions=true")
    both = f"data.train=[{tmp_path}/train,{old}]", "data.directions=[en:el,en:de]"
    replayed = child(tmp_path / "replayed", parent, *keys, *both)
    assert (
        toy.accuracy(manyway.load(forgetful), "en", "de")
        < 0.3
        < 0.7
        < toy.accuracy(manyway.load(replayed), "en", "de")
    )


def test_directions_that_may_have_changed_are_not_offered(parent, greek, tmp_path):
    assert Manifest.read(child(tmp_path / "run", parent, *greek, "train.steps=1")).directions == {
        "en": ("el",)
    }


@pytest.mark.parametrize("stage", [1, 3])
def test_frozen_parts_stay_to_the_bit_on_two_workers_in_bf16_and_through_a_resume(
    parent, greek, tmp_path, stage
):
    keys = *greek, "train.freeze=[embedding,encoder]", "train.steps=30", "train.validations=2"
    keys += "train.workers=2", f"train.zero_stage={stage}", "train.precision=bf16"
    child(tmp_path / "run", parent, *keys, kill_at=20)
    before, after = weights(parent), weights(child(tmp_path / "run", parent, *keys))
    moved = {
        name.split(".")[0] for name, old in before.items() if not torch.equal(after[name][: len(old)], old)
    }
    assert moved == {"decoder", "decoder_norm"}


def test_lora_makes_a_change_of_its_rank_and_leaves_a_plain_bundle(parent, tmp_path):
    keys = write_dialect(tmp_path / "train", 600, "de")
    tuned = child(tmp_path / "run", parent, *keys, "model.lora_rank=2", "train.steps=200")
    before, after = weights(parent), weights(tuned)
    assert before.keys() == after.keys() and torch.equal(before["embedding"], after["embedding"])
    change = after["decoder.0.ffn_in.weight"] - before["decoder.0.ffn_in.weight"]
    assert torch.linalg.matrix_rank(change, atol=1e-4) == 2
    assert dialect_accuracy(tuned, "de") > 0.7 > 0.1 > dialect_accuracy(parent, "de")


def test_freezing_all_with_nothing_added_is_refused(parent, tmp_path):
    corpus = toy.write_corpus(tmp_path / "train")
    with pytest.raises(UserError, match=r"train\.freeze leaves nothing to learn"):
        child(tmp_path / "run", parent, f"data.train={corpus}", "train.freeze=parent")

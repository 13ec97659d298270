"""Overlap with the training data, and lengths beyond it."""

import json
import shutil

import pytest

import toy
from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.spec.profile import Profile
from manyway.spec.recipe import Recipe
from manyway.workflows.compare import compare
from manyway.workflows.evaluate import evaluate
from manyway.workflows.prepare import prepare_recipe

LANGUAGES = ("en", "de")
LONG = range(12)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A run, and a test set of 10 rows: 3 from its training data in capitals, 5 new, and 2 long."""
    folder = tmp_path_factory.mktemp("overlap")
    data = {
        "train": toy.write_corpus(folder / "train", 60, languages=LANGUAGES),
        "dev": toy.write_corpus(folder / "dev", 5, seed=1, languages=LANGUAGES),
    }
    prepared = prepare_recipe(Recipe.parse({"run_dir": str(folder / "run"), "data": data}))
    bundle = toy.bundle(folder / "run/model")
    origin = {"data": prepared.fingerprint, "lengths": prepared.manifest.long_sentences}
    storage.write_manifest(bundle, Manifest.read(bundle).model_copy(update={"origin": origin}))
    for language in LANGUAGES:
        old = [line.upper().rstrip(".") for line in toy.corpus(60)[language][:3]]
        new = [toy.sentence([row, row], language) for row in range(5)]
        long = [toy.sentence(meaning, language) for meaning in (LONG, LONG[::-1])]
        (folder / f"test.{language}").write_text("\n".join(old + new + long), encoding="utf-8")
    return folder


def loaded_from(path):
    translator = toy.scripted(lambda job: " ".join(toy.right_answer(job).split()[:7]))
    translator.profile = path and Profile.of(path)
    return translator


@pytest.mark.parametrize(("model", "train"), [("run", None), (None, "train"), (None, "run")])
def test_seen_and_long_sentences_are_scored_apart(folder, tmp_path, model, train):
    translator = loaded_from(model and folder / model)
    report = evaluate(translator, folder / "test", ["en:de"], tmp_path, train=train and folder / train)
    assert (report.overall.rates["overlap"], report.overall.rates["beyond_training"]) == (0.3, 0.2)
    assert report.by_training["beyond_training"].length_ratio < 0.7
    assert report.directions["en:de"].unseen_chrf == pytest.approx(report.by_training["unseen"].chrf)
    assert report.warnings[0].startswith("30.0% of the test pairs have a side in the training data")
    assert json.loads((tmp_path / "manifest.json").read_text())["rows_in_training"]["de"] == [1, 2, 3]
    warnings = compare(loaded_from(None), tmp_path).warnings
    assert "30.0% of the test pairs have a side in B's training data." in warnings


def test_a_bundle_alone_tells_lengths_but_not_what_it_saw(folder, tmp_path):
    shutil.copytree(folder / "run/model", tmp_path / "model")
    rates = evaluate(loaded_from(tmp_path / "model"), folder / "test").overall.rates
    assert (rates["overlap"], rates["beyond_training"]) == (None, 0.2)


def test_another_run_s_data_beside_a_bundle_is_not_taken_for_its_own(folder):
    assert (
        evaluate(loaded_from(toy.bundle(folder / "run/other")), folder / "test").overall.rates["overlap"]
        is None
    )


def test_a_bundle_cannot_name_another_store_for_its_data(folder, tmp_path):
    fs, inner = storage.filesystem("memory://elsewhere/data")
    fs.put(str(folder / "run/data"), inner, recursive=True)
    bundle = shutil.copytree(folder / "run/model", tmp_path / "model")
    manifest = Manifest.read(bundle)
    for place, overlap in (str(folder / "run/data"), 0.3), ("memory://elsewhere/data", None):
        origin = manifest.origin | {"data_dir": place}
        storage.write_manifest(bundle, manifest.model_copy(update={"origin": origin}))
        assert evaluate(loaded_from(bundle), folder / "test").overall.rates["overlap"] == overlap
    report = evaluate(
        loaded_from(bundle), folder / "test", train="memory://elsewhere/data", out="memory://out"
    )
    assert report.overall.rates["overlap"] == 0.3
    assert compare("memory://out", loaded_from(bundle)).macro.verdict() == "identical"

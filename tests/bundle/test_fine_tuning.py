import pytest

import manyway
import ranks
import toy
from manyway.bundle.exporting import export_model
from manyway.bundle.manifest import Manifest
from manyway.evaluate.metrics import chrf
from toy_codecs import GREEK


@pytest.mark.parametrize(("family", "target"), [("marian-multi", "fr"), ("nllb", "fr")])
def test_an_imported_model_learns_a_new_direction_and_still_exports(
    case_of, tmp_path, monkeypatch, family, target
):
    parent, text = case_of(family).bundle, toy.corpus(20, seed=5)
    corpus = toy.write_corpus(tmp_path / "train", 600, languages=("en", target))
    monkeypatch.setattr(ranks, "SMALL", [s for s in ranks.SMALL if not s.startswith("model.")])
    settings = ("data.directions=en:*", "train.steps=60", "train.learning_rate=0.005")
    ranks.train(tmp_path / "run", corpus, f"model.parent={parent}", *settings)

    def score(model):
        results = manyway.load(model, precision="fp32").translate(text["en"], to=target, source="en")
        return chrf([result.text for result in results], text[target])

    child = tmp_path / "run" / "model"
    assert score(child) > score(parent) + 10
    assert Manifest.read(child).licence == "cc-by-4.0"
    export_model(child, tmp_path / "out", "transformers")
    assert Manifest.read(parent).codec.tags[target] in (tmp_path / "out" / "README.md").read_text()


def test_an_imported_model_learns_a_language_and_a_script_that_it_lacks(case_of, tmp_path, monkeypatch):
    parent, english = case_of("m2m100").bundle, toy.corpus(len(GREEK))["en"]
    for language, lines in (("en", english), ("grc", GREEK)):
        (tmp_path / f"train.{language}").write_text("\n".join(lines))
    monkeypatch.setattr(ranks, "SMALL", [s for s in ranks.SMALL if not s.startswith("model.")])
    settings = (
        "data.directions=en:grc",
        "train.steps=100",
        "vocabulary.grow=200",
        "train.learning_rate=0.005",
    )
    ranks.train(tmp_path / "run", tmp_path / "train", f"model.parent={parent}", *settings)
    results = manyway.load(tmp_path / "run").translate(english[:20], to="grc", source="en")
    assert chrf([result.text for result in results], GREEK[:20]) > 15
    export_model(tmp_path / "run" / "model", tmp_path / "out", "ctranslate2")
    assert "| grc | `__grc__` |" in (tmp_path / "out" / "README.md").read_text()

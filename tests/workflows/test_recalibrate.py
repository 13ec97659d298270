import pytest

import corpora
import toy
from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.cli import main
from manyway.errors import UserError
from manyway.spec.vocabulary import AnnotationSpec
from manyway.workflows import recalibrate
from manyway.workflows.load import load


@pytest.fixture
def bundle(tmp_path):
    return toy.bundle(tmp_path / "model", trained=True)


def test_a_model_that_loses_nothing_in_int8_runs_in_it_from_then_on(bundle, tmp_path, capsys):
    before = Manifest.read(bundle)
    main(["calibrate", str(bundle), toy.write_corpus(tmp_path / "dev", 30, seed=8), "--threads", "1"])
    after = Manifest.read(bundle)
    assert "now runs in int8, without a shortlist" in capsys.readouterr().out
    assert after.defaults.chrf["fp32"] > 90
    assert after.model_copy(update={"defaults": before.defaults}) == before
    assert load(bundle, device="cpu").backend.spec.precision == "int8"


@pytest.mark.parametrize(("scores", "chosen"), [([50, 49.7, 49.9], "bf16"), ([50, 49.7, 49.7], "fp32")])
def test_a_precision_that_costs_too_much_is_passed_over(bundle, tmp_path, monkeypatch, scores, chosen):
    left = iter(scores)
    monkeypatch.setattr(recalibrate, "mean_chrf", lambda *_: next(left))
    dev = toy.write_corpus(tmp_path / "dev", 300, seed=8)
    assert recalibrate.recalibrate(bundle, dev, ["en:de"], threads=1).precision == chosen


def test_the_dev_set_may_name_regions_and_is_scored_without_its_annotation(bundle, tmp_path):
    manifest = Manifest.read(bundle)
    codec = manifest.codec.model_copy(update={"annotation": AnnotationSpec(fields="tag")})
    storage.write_manifest(bundle, manifest.model_copy(update={"codec": codec}))
    text = {tag: list(map(corpora.tagged, lines)) for tag, lines in toy.corpus(300, seed=8).items()}
    dev = corpora.write(tmp_path / "dev", en_US=text["en"], de_DE=text["de"])
    assert recalibrate.recalibrate(bundle, dev, ["en:de"], threads=1).chrf["fp32"] > 90


def test_too_few_sentences_decide_nothing(bundle, tmp_path):
    with pytest.raises(UserError, match=r"has 24 sentence pairs .* at least 300"):
        recalibrate.recalibrate(bundle, toy.write_corpus(tmp_path / "dev", 2))
    assert Manifest.read(bundle).defaults.precision == "fp32"

import pytest

import toy
from manyway import storage
from manyway.bundle.manifest import Defaults, Manifest
from manyway.data.prepared import Prepared
from manyway.engine.engine import Engine
from manyway.engine.shortlist import Shortlist
from manyway.ops.decoding.rows import PANEL
from manyway.spec.data import DataSpec
from manyway.spec.decoding import EngineSpec
from manyway.spec.vocabulary import VocabularySpec
from manyway.workflows import calibrate as module
from manyway.workflows.calibrate import calibrate
from manyway.workflows.prepare import prepare


@pytest.fixture
def prepared(tmp_path, monkeypatch):
    """The toy corpus, in the toy model's vocabulary."""
    vocabulary = toy.codec().vocabulary
    monkeypatch.setattr(type(vocabulary), "train", lambda *_: vocabulary)
    train, dev = toy.write_corpus(tmp_path / "train", 400), toy.write_corpus(tmp_path / "dev", 30, seed=1)
    return prepare(str(tmp_path / "run"), DataSpec(train=train, dev=dev), VocabularySpec())


@pytest.fixture
def bundle(tmp_path):
    return toy.bundle(tmp_path / "model", trained=True)


def test_speed_ups_that_cost_nothing_become_the_defaults(bundle, prepared):
    manifest = Manifest.read(bundle)
    defaults = calibrate(bundle, manifest, prepared).defaults
    assert (defaults.precision, defaults.shortlist) == ("int8", True)
    assert min(defaults.chrf.values()) > 90

    shortlist = Shortlist.load(bundle, len(prepared.codec))
    for language, sentences in toy.corpus(50, seed=2).items():
        ids = {id_ for sentence in sentences for id_ in prepared.codec.target_ids(sentence)}
        assert shortlist.panels[language][shortlist.order.argsort()[list(ids)] // PANEL].all()
        assert not shortlist.panels[language].all()

    storage.write_manifest(bundle, manifest.model_copy(update={"defaults": defaults}))
    chosen = Engine.open(bundle, EngineSpec(device="cpu")).spec
    assert (chosen.precision, chosen.shortlist) == ("int8", True)
    asked = Engine.open(bundle, EngineSpec(device="cpu", precision="fp32", shortlist=False)).spec
    assert (asked.precision, asked.shortlist) == ("fp32", False)


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([50, 49.9, 49.6], ("int8", False)),
        ([50, 49.7, 49.9], ("fp32", True)),
        ([50, 49.7, 49.7], ("fp32", False)),
    ],
)
def test_a_speed_up_that_costs_too_much_stays_off(bundle, prepared, monkeypatch, scores, expected):
    measured = iter(scores)
    monkeypatch.setattr(module, "mean_chrf", lambda *_: next(measured))
    defaults = calibrate(bundle, Manifest.read(bundle), prepared).defaults
    assert (defaults.precision, defaults.shortlist) == expected


def test_without_dev_data_nothing_is_switched_on(bundle, prepared, monkeypatch):
    monkeypatch.setattr(Prepared, "dev_pairs", lambda *_: [])
    assert calibrate(bundle, Manifest.read(bundle), prepared).defaults == Defaults()

import pytest

import manyway
import ranks
import toy
from manyway.bundle.manifest import Manifest
from manyway.errors import UserError
from manyway.spec.recipe import Recipe

LANGUAGES = ("en", "de", "fr")


def hub(folder, name, *keys, direct_pairs=0):
    """German and French meet only through English, on sentences of their own."""
    corpora = [
        toy.write_corpus(folder / tag, 600, seed, ("en", tag)) for seed, tag in enumerate(("de", "fr"))
    ]
    if direct_pairs:
        corpora.append(toy.write_corpus(folder / "direct", direct_pairs, 3, ("de", "fr")))
    dev = toy.write_corpus(folder / "dev", 40, seed=5, languages=LANGUAGES)
    paths = [f"run_dir={folder / name}", f"data.train=[{','.join(corpora)}]", f"data.dev={dev}"]
    return Recipe.from_arguments([*paths, *ranks.LEARNS, "train.steps=500", *keys])


def direct(bundle):
    return toy.accuracy(manyway.load(bundle), "de", "fr", route="direct")


@pytest.fixture(scope="module")
def control(tmp_path_factory):
    return ranks.bundle(hub(tmp_path_factory.mktemp("hub"), "run"))


def test_online_back_translation_teaches_the_unseen_directions(control, tmp_path):
    helped = ranks.bundle(hub(tmp_path, "run", "train.online_backtranslation=0.5"))
    assert direct(helped) > max(0.6, direct(control) + 0.3)


def test_a_small_direct_corpus_is_enough_beside_the_two_indirect_ones(control, tmp_path):
    assert direct(ranks.bundle(hub(tmp_path, "run", direct_pairs=60))) > max(0.6, direct(control) + 0.3)


def test_the_bundle_records_both_routes_of_each_unseen_direction_and_follows_the_better(control):
    routes = Manifest.read(control).routes
    assert routes.keys() == {"de:fr", "fr:de"} and routes["de:fr"].pivot > routes["de:fr"].direct
    (result,) = manyway.load(control).translate(toy.corpus(1)["de"], "fr", "de")
    assert (result.route, result.via) == ("pivot", "en")


def test_it_is_the_same_on_two_workers_and_through_a_kill(tmp_path):
    keys = "train.online_backtranslation=0.5", "train.steps=24", "train.validations=4"
    ranks.run_recipe(hub(tmp_path, "whole", *keys, "train.workers=2"))
    ranks.run_recipe(hub(tmp_path, "killed", *keys, "train.workers=2"), kill_at=20)
    ranks.run_recipe(hub(tmp_path, "killed", *keys, "train.workers=2"))
    whole, resumed = (ranks.last_state(tmp_path / name) for name in ("whole", "killed"))
    assert all(whole[name].equal(resumed[name]) for name in whole)


def test_it_is_refused_where_every_direction_has_data(tmp_path):
    with pytest.raises(UserError, match="leaves unseen"):
        ranks.run_recipe(hub(tmp_path, "run", "train.online_backtranslation=0.5", direct_pairs=60))

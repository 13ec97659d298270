import gzip
from pathlib import Path

import pytest

import manyway
import ranks
import toy
from manyway import storage
from manyway.cli import main
from manyway.data.corpus import open_corpus
from manyway.data.synthetic import SyntheticManifest
from manyway.errors import UserError
from manyway.spec.recipe import Recipe
from manyway.workflows.backtranslate import backtranslate, iterate
from manyway.workflows.chunks import Work, in_turn

GERMAN = toy.corpus(12)["de"]


@pytest.fixture
def work(tmp_path):
    (tmp_path / "news.de").write_text("\n".join(GERMAN), encoding="utf-8")
    return Work.parse({"profile": {"model": toy.bundle(tmp_path / "model")}, "chunk_lines": 6})


def scripted(answer=toy.right_answer, asked=None):
    def spread(chunks, names):
        for name in names:
            yield chunks.translate(name, toy.scripted(answer))
        if asked is not None:
            asked.append(len(names))

    return spread


def make(work, folder, spread, into=("en",), file="news.de"):
    return backtranslate(work, [str(folder / file)], str(folder / "out"), None, into, spread)


def test_the_corpus_is_tagged_trains_only_towards_its_real_side_and_says_where_it_came_from(work, tmp_path):
    assert make(work, tmp_path, scripted()).kept == 12
    manifest = storage.read_manifest(tmp_path / "out/de", SyntheticManifest)
    assert (manifest.directions, manifest.tags) == (("*:de",), ("bt",))
    assert manifest.provenance["models"] == {"model": str(tmp_path / "model")}
    assert manifest.provenance["text"] == [str(tmp_path / "news.de")]
    assert open_corpus(tmp_path / "out/de").table().to_pydict() == {"de": GERMAN, "en": toy.corpus(12)["en"]}


def test_by_default_lines_take_the_trained_languages_in_turn(work, tmp_path):
    make(work, tmp_path, scripted(), into=())
    table = open_corpus(tmp_path / "out/de").table()
    assert {tag: len(table[tag].drop_null()) for tag in table.column_names} == {
        "cs": 4,
        "de": 12,
        "en": 4,
        "fr": 4,
    }


def test_bad_translations_are_dropped_and_counted(work, tmp_path):
    wrong = {
        GERMAN[0]: GERMAN[0],
        GERMAN[1]: toy.translation(GERMAN[1], "de", "fr"),
        GERMAN[2]: " ".join(toy.words("en")),
    }
    tally = make(work, tmp_path, scripted(lambda job: wrong.get(job.text) or toy.right_answer(job)))
    assert tally.dropped == {"copied": 1, "in another language": 1, "of an unlikely length": 1}
    assert open_corpus(tmp_path / "out/de").table()["de"].to_pylist() == GERMAN[3:]


def test_nothing_usable_is_refused_and_publishes_nothing(work, tmp_path):
    with pytest.raises(UserError, match=r"no usable translation.*12 copied"):
        make(work, tmp_path, scripted(lambda job: job.text))
    assert not (tmp_path / "out/de").exists()


def test_a_finished_corpus_is_made_again_only_if_its_text_or_model_changed(work, tmp_path):
    asked = []
    for _ in range(2):
        assert make(work, tmp_path, scripted(asked=asked)).kept == 12
    toy.bundle(tmp_path / "model", seed=1)
    make(work, tmp_path, scripted(asked=asked))
    assert asked == [2, 2] and not (tmp_path / "out.manyway-chunks").exists()


def test_a_file_as_users_save_it(work, tmp_path):
    (tmp_path / "news.DEU.txt.gz").write_bytes(gzip.compress("\r\n\r\n".join(GERMAN).encode("utf-16")))
    make(work, tmp_path, scripted(), file="news.DEU.txt.gz")
    assert open_corpus(tmp_path / "out/de").table()["de"].to_pylist() == GERMAN


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("news.de", "either -o"),
        ("news.de -o out --rounds 2", "either -o"),
        ("news.txt -o out", "give --from"),
        ("news.de -o out --to de", "no other language"),
        ("news.de -o out --to xx", "unknown language"),
        ("missing.de -o out", "missing.de"),
    ],
)
def test_mistakes(work, tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main(["backtranslate", "model", *arguments.split()])
    assert message in capsys.readouterr().err


def test_monolingual_text_teaches_what_a_few_pairs_cannot(tmp_path):
    """Twenty pairs are learnt by heart. The German text, with a backward model, gives the rest."""
    few = toy.write_corpus(tmp_path / "few", 20, languages=("en", "de"))
    dev = toy.write_corpus(tmp_path / "dev", 30, seed=5, languages=("en", "de"))
    toy.write_corpus(tmp_path / "news", 800, seed=1, languages=("de",))
    keys = [f"run_dir={tmp_path}/run", f"data.train={few}", f"data.dev={dev}", "data.directions=en:de"]
    recipe = Recipe.from_arguments([*keys, *ranks.LEARNS])
    work = Work.parse({"profile": {"model": toy.bundle(tmp_path / "backward", trained=True)}})

    def corpus(work, folder):
        backtranslate(work, [str(tmp_path / "news.de")], folder, None, ["en"], in_turn)

    helped = iterate(work, recipe, 1, corpus, ranks.bundle)
    assert toy.accuracy(manyway.load(helped), "en", "de") > 0.6
    assert toy.accuracy(manyway.load(ranks.bundle(recipe)), "en", "de") < 0.2


def test_each_round_translates_with_the_last_rounds_model(work, tmp_path):
    recipe = Recipe.from_arguments([f"run_dir={tmp_path}/run", "data.train=real", "mixture.weights=[3]"])
    models, recipes = [], []

    def train(recipe):
        recipes.append(recipe)
        return f"{recipe.run_dir}/model"

    last = iterate(work, recipe, 2, lambda work, folder: models.append(work.profile.model), train)
    assert models == [str(tmp_path / "model"), f"{tmp_path}/run/round-1/model"]
    assert Path(last) == tmp_path / "run/round-2/model" and recipes[1].mixture.weights == (3, 1)
    assert [corpus.path for corpus in recipes[1].data.train] == ["real", f"{tmp_path}/run/round-2/synthetic"]

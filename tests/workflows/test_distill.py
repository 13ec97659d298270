import random

import pytest

import manyway
import ranks
import toy
from manyway.bundle.manifest import Manifest
from manyway.data.corpus import open_corpus
from manyway.data.prepared import Prepared
from manyway.errors import UserError
from manyway.spec.architecture import Architecture
from manyway.spec.recipe import Recipe
from manyway.spec.training import PRESETS, SHAPE_KEYS
from manyway.workflows.chunks import Work, in_turn
from manyway.workflows.distill import distill, student_shape


def recipe_of(folder, corpus, *keys):
    dev = toy.write_corpus(folder / "dev", 30, seed=5, languages=("en", "de"))
    paths = [f"run_dir={folder}/run", f"data.train={corpus}", f"data.dev={dev}"]
    return Recipe.from_arguments([*paths, "data.directions=en:de", *ranks.LEARNS, *keys])


@pytest.fixture
def teacher(tmp_path):
    return Work.parse(
        {"profile": {"model": toy.bundle(tmp_path / "teacher", trained=True)}, "chunk_lines": 100}
    )


def test_a_student_learns_from_the_teacher_where_the_references_are_useless(teacher, tmp_path):
    corpus = toy.write_corpus(tmp_path / "train", 800, languages=("en", "de"))
    shuffled = random.Random(0).sample(toy.corpus(800)["de"], 800)
    (tmp_path / "train.de").write_text("\n".join(shuffled), encoding="utf-8")
    tallies = []
    student = distill(teacher, recipe_of(tmp_path, corpus), False, in_turn, ranks.bundle, tallies.append)
    assert toy.accuracy(manyway.load(student), "en", "de") > 0.6
    sources = open_corpus(tmp_path / "run/synthetic/en").table()["en"].to_pylist()
    assert len(sources) == tallies[0].kept and len(set(sources)) > 750
    assert {"fp32", "int8"} < Manifest.read(student).defaults.chrf.keys()


def test_a_short_budget_translates_no_more_than_it_can_use(teacher, tmp_path):
    corpus = toy.write_corpus(tmp_path / "train", 2000, languages=("en", "de"))
    tallies, recipes = [], []
    distill(
        teacher,
        recipe_of(tmp_path, corpus, "train.tokens=1000"),
        True,
        in_turn,
        recipes.append,
        tallies.append,
    )
    assert 50 < tallies[0].kept < 400
    assert [each.path for each in recipes[0].data.train] == [corpus, f"{tmp_path}/run/synthetic"]


def test_each_source_is_translated_once(teacher, tmp_path):
    corpora = [
        toy.write_corpus(tmp_path / tag, rows, rows, ("en", tag)) for tag, rows in (("de", 330), ("fr", 70))
    ]
    recipe = recipe_of(tmp_path, f"[{','.join(corpora)}]", "data.directions=en:*")
    translator = toy.scripted()
    distill(
        teacher,
        recipe,
        True,
        lambda chunks, names: (chunks.translate(name, translator) for name in names),
        id,
        id,
    )
    asked = [(job.text, job.target) for job in translator.backend.jobs]
    assert len(asked) == len(set(asked)) == sum(Prepared.open(tmp_path / "run/real").sizes.values())


def test_a_direction_that_the_teacher_lacks_is_refused_before_any_work(tmp_path):
    corpus = toy.write_corpus(tmp_path / "train", 50, languages=("en", "de"))
    teacher = Work.parse({"profile": {"model": toy.bundle(tmp_path / "teacher", directions=("de:en",))}})
    with pytest.raises(UserError, match="cannot translate en to de"):
        distill(teacher, recipe_of(tmp_path, corpus), True, in_turn, ranks.bundle, print)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_has_a_student_with_a_deep_encoder_and_a_shallow_decoder(preset):
    teacher = Architecture(vocabulary_size=1, **dict(zip(SHAPE_KEYS, PRESETS[preset], strict=True)))
    student = Architecture(vocabulary_size=1, ffn=8, **student_shape(teacher))
    assert student.encoder_layers > teacher.encoder_layers and student.decoder_layers <= 2
    assert student.width <= teacher.width

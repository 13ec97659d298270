"""Held-out rows keep their tags and annotation wherever they are used again."""

import pytest

import corpora
import toy
from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.errors import UserError
from manyway.spec.recipe import Recipe
from manyway.translate.translator import Translator
from manyway.workflows import exam
from manyway.workflows.chunks import Work
from manyway.workflows.controls.runs import _bilingual_values
from manyway.workflows.distill import distill
from manyway.workflows.load import open_planner
from manyway.workflows.prepare import prepare_recipe

PAIR = "en", "de"


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    """Every other sentence has a placeholder, which the model sees masked."""
    folder, train = tmp_path_factory.mktemp("held-out"), []
    for seed, (other, tags) in enumerate([("de", "formal"), ("de", ()), ("fr", "legal")]):
        text = {
            tag: [corpora.tagged("{name} " * (row % 2) + line) for row, line in enumerate(lines)]
            for tag, lines in toy.corpus(100, seed, ("en", other)).items()
        }
        train.append({"path": corpora.write(folder / f"train{seed}", **text), "tags": tags})
    data = {"train": train, "directions": "en:*", "annotation": {"fields": "tag", "input": "tag"}}
    return Recipe.parse({"run_dir": str(folder / "run"), "data": data})


def dev_of(recipe):
    pairs = prepare_recipe(recipe).dev_pairs(PAIR)
    return sorted((pair.source, pair.reference, pair.example.tags, pair.annotation) for pair in pairs)


def model_that_knows(folder, codec):
    """A toy bundle whose manifest has these tags and fields."""
    bundle = toy.bundle(folder)
    known = {
        "sentence_tags": codec.sentence_tags,
        "annotation": codec.annotation.model_copy(update={"input": ()}),
    }
    manifest = Manifest.read(bundle)
    storage.write_manifest(
        bundle, manifest.model_copy(update={"codec": manifest.codec.model_copy(update=known)})
    )
    return str(bundle)


def answer(job):
    name, _, text = job.text.rpartition("} ")
    return f"{name}}} " * bool(name) + toy.translation(text, job.source, job.target)


def test_in_a_bilingual_control(recipe, tmp_path):
    control = recipe.with_values(_bilingual_values(recipe, prepare_recipe(recipe), PAIR, str(tmp_path)))
    dev = dev_of(control)
    assert dev == dev_of(recipe)
    assert {tags for _, _, tags, _ in dev} == {(), ("formal",)} and all(words for *_, words in dev)


def test_in_a_student_without_the_real_pairs(recipe, tmp_path):
    teacher = model_that_knows(tmp_path / "teacher", prepare_recipe(recipe).codec.spec)
    translator = Translator(open_planner(teacher), toy.Scripted(answer))

    def spread(chunks, names):
        return (chunks.translate(name, translator) for name in names)

    work, own = Work.parse({"profile": {"model": teacher}}), recipe.with_values({"run_dir": str(tmp_path)})
    with pytest.raises(UserError, match=r"annotation\.input needs the real pairs"):
        distill(work, own, False, None, None, None)
    own = own.with_values({"data.annotation.input": ()})
    assert distill(work, own, False, spread, dev_of, print) == dev_of(recipe)


@pytest.mark.parametrize("knows", [True, False])
def test_in_the_exam_of_a_model_that_knows_them(recipe, tmp_path, monkeypatch, knows):
    data, backend = prepare_recipe(recipe), toy.Scripted(answer)
    backend.close = lambda: None
    monkeypatch.setattr(exam, "open_backend", lambda *_: backend)
    bundle = model_that_knows(tmp_path, data.codec.spec) if knows else str(toy.bundle(tmp_path))
    assert exam.Exam.of(data, "dev", ["en:de"]).sit(bundle).chrf == {"en:de": 100}
    asked = {(job.text, job.tags, bool(job.annotation)) for job in backend.jobs}
    assert asked == {(source, tags * knows, knows) for source, _, tags, _ in dev_of(recipe)}

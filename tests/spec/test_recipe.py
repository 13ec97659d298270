import runpy
from pathlib import Path

import pytest

from manyway.errors import UserError
from manyway.spec.recipe import Recipe

TEXT = (
    "run_dir: runs/a\ndata:\n  train: corpus/größe\n  languages: [en, no, de]\ntrain: {learning_rate: 1e-3}\n"
)
LEAST = ["run_dir=a", "data.train=b"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_recipe_file_as_editors_save_it(tmp_path, encoding, line_end):
    (tmp_path / "recipe.yaml").write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    recipe = Recipe.from_arguments([str(tmp_path / "recipe.yaml"), "train.steps=5"])
    assert recipe.data.languages == ("en", "no", "de")
    assert [corpus.path for corpus in recipe.data.train] == ["corpus/größe"]
    assert (recipe.train.learning_rate, recipe.train.steps) == (0.001, 5)


def test_overrides_are_read_by_their_keys_type():
    keys = "run_dir=007", "data.languages=[en,no]", "data.directions=[en:*, *:en]", "train.tokens=2e6"
    recipe = Recipe.from_arguments([*LEAST, *keys, "model={width: 64}", "model.heads=2"])
    assert (recipe.run_dir, recipe.data.languages) == ("007", ("en", "no"))
    assert recipe.data.directions == ("en:*", "*:en")
    assert (recipe.train.tokens, recipe.model.width, recipe.model.heads) == (2_000_000, 64, 2)


def test_null_is_the_default():
    keys = "data.test=null", "train.seed=null", "mixture=null"
    assert Recipe.from_arguments([*LEAST, *keys]) == Recipe.from_arguments(LEAST)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "run_dir: Field required; data: Field required"),
        (["missing.yaml"], "missing.yaml: no such file"),
        ([*LEAST, "train.minute=1"], "train: unknown key 'minute' .did you mean minutes"),
        ([*LEAST, "train.minutes=-1"], "train.minutes: .*greater than 0"),
        ([*LEAST, "train.minutes=nan"], "train.minutes"),
        ([*LEAST, "train.zero_stage=4"], "train.zero_stage"),
        ([*LEAST, "data.languages=[en,xx]"], "data.languages.1: 'xx' is not a language"),
        ([*LEAST, "steps"], "dotted.key=value"),
        ([*LEAST, "run_dir.x=1"], "run_dir is not a section"),
        ([*LEAST, "model.parent=m", "model.width=64"], "model.parent fixes model.width"),
    ],
)
def test_a_mistake_is_one_line_that_names_its_key(arguments, message):
    with pytest.raises(UserError, match=message) as caught:
        Recipe.from_arguments(arguments)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("text", ["a: [", "- 1", "a: 1\na: 2", "[" * 5000, "a: &a [*a]"])
def test_a_broken_file_is_refused(tmp_path, text):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(UserError):
        Recipe.from_arguments([str(tmp_path / "recipe.yaml")])


def test_every_shipped_recipe_parses():
    files = list(Path(__file__).parents[2].glob("jobs/recipes/*.yaml"))
    assert files
    for file in files:
        assert Recipe.from_arguments([str(file)]).run_dir.endswith(file.stem)


def test_the_manuals_tables_are_those_of_the_specs():
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs/write_recipes.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run python docs/write_recipes.py"

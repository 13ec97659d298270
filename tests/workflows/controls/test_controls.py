import json
import random
from pathlib import Path

import pytest
from lxml import html

import ranks
import toy
from manyway.data.prepared import Prepared
from manyway.errors import UserError
from manyway.evaluate.metrics import Scorer
from manyway.spec.recipe import Recipe
from manyway.workflows.controls.findings import Effects, Findings
from manyway.workflows.controls.page import write_findings
from manyway.workflows.controls.runs import run_controls


def recipe(folder, *keys):
    """cs has few pairs. Its helper sk is the same language under another name."""
    small = toy.write_corpus(folder / "small", 300, 1, ("en", "cs"))
    large = toy.write_corpus(folder / "large", 3000, 2, ("en", "cs"))
    Path(f"{large}.cs").rename(f"{large}.sk")
    data = [f"data.train=[{small},{large}]", "data.directions=en:*", "mixture.temperature=1"]
    return Recipe.from_arguments([f"run_dir={folder}/run", *data, *ranks.SMALL, *keys])


def test_a_twin_language_is_found_to_transfer_and_the_controls_are_fair(tmp_path):
    recipes = {}

    def train(arm, recipe):
        recipes[arm] = recipe
        return ranks.bundle(recipe)

    keys = ["train.tokens=40000", "train.learning_rate=0.01", "model.dropout=0", "vocabulary.size=500"]
    experiment = run_controls(recipe(tmp_path, *keys), "EN:ces", train)
    findings = Findings.of(experiment)
    models = findings.models
    assert (findings.effects.gain.sign, findings.effects.transfer.sign) == (1, 1)
    for arm in ("scrambled", "same-budget"):
        assert models[arm].flops == pytest.approx(models["multilingual"].flops, rel=0.04)
    tokens = {arm: ranks.rows(each.run_dir)[-1]["target_tokens"] for arm, each in recipes.items()}
    assert tokens["same-passes"] == pytest.approx(40000 / 11, rel=0.45)
    assert models["same-budget"].passes > 5 * models["multilingual"].passes

    alone = recipes["same-budget"]
    assert (alone.model.dropout, alone.vocabulary.size, alone.train.batch_tokens) == (None, None, None)
    held_out = [Prepared.open(recipes[arm].prepared).pairs("dev", ("en", "cs")) for arm in recipes]
    assert held_out[0][0] and all(each == held_out[0] for each in held_out)
    assert Recipe.from_arguments([f"{experiment.folder}/scrambled.yaml"]) == recipes["scrambled"]

    text = html.parse(write_findings(findings, experiment.folder)).getroot().text_content()
    assert "accounts for +" in text and "give data.test" in text
    written = json.loads(Path(experiment.folder, "findings.json").read_text())
    assert written["effects"]["transfer"]["chrf"]["low"] > 0


@pytest.mark.parametrize(
    ("direction", "keys", "message"),
    [
        ("cs:en", [], "does not train cs:en"),
        ("en:*", [], "unknown language"),
        ("en:cs", ["data.directions=en:cs"], "nothing to test"),
        ("en:cs", ["augment.scramble=sk"], "already sets"),
    ],
)
def test_refusals_come_before_any_training(tmp_path, direction, keys, message):
    with pytest.raises(UserError, match=message):
        run_controls(recipe(tmp_path, *keys), direction, None)


def in_words(*shares_right):
    """For the models with as many passes, scrambled, with the same budget, and multilingual."""
    references, wrong = (toy.corpus(300, seed)["de"] for seed in (0, 1))
    luck = random.Random(0).sample(range(300), 300)
    counts = {
        arm: Scorer("de").statistics(
            [(references if luck[row] < share * 300 else wrong)[row] for row in range(300)], references
        )
        for arm, share in zip(
            ("same-passes", "scrambled", "same-budget", "multilingual"), shares_right, strict=True
        )
    }
    effects = Effects.of(counts)
    return effects, " ".join(effects.in_words("en:de", "fr"))


def test_a_gain_that_scrambled_text_gives_too_is_not_called_transfer():
    words = in_words(0.2, 0.6, 0.3, 0.6)[1]
    assert "No transfer is shown" in words and "Any extra data would have given +" in words


def test_scrambled_text_that_harms_does_not_swell_the_transfer():
    effects, words = in_words(0.4, 0.1, 0.9, 0.6)
    assert effects.transfer.chrf == effects.gain.chrf
    assert "100% of it" in words and "the bilingual model is the better choice" in words

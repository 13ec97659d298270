"""Every pair of training features works, or is refused with both named before any text is read.

The pairs that are accepted are packed into a few recipes, each of which is trained and then translates.
"""

from itertools import combinations, count
from pathlib import Path

import pytest

import manyway
import ranks
import toy
from manyway.bundle.codecs import CodecPlan
from manyway.errors import UserError
from manyway.spec.recipe import Recipe

LANGUAGES = ("en", "de", "fr")
FIELDS = "data.annotation.fields=[tag,head]"
PARENT = "model.parent={parent}"
FEATURES = {
    "gru": ["model.kind=gru"],
    "lstm": ["model.kind=lstm", "model.transition_depth=2"],
    "learned": ["model.positions=learned"],
    "rotary": ["model.positions=rotary"],
    "no residual": ["model.residual_free_layer=1"],
    "experts": ["model.experts=2"],
    "adapters": ["model.adapter_width=8"],
    "substrings": ["model.substring_buckets=64"],
    "coverage input": ["model.coverage_input=true"],
    "fertility": ["model.fertility=true", "train.coverage=0.1"],
    "deep fusion": ["model.language_model={lm}", "vocabulary.like={lm}"],
    "parent": [PARENT],
    "lora": [PARENT, "model.lora_rank=2"],
    "freeze": [PARENT, "train.freeze=encoder"],
    "language model": ["data.monolingual=true"],
    "guided": ["train.alignment=0.1", "data.alignments=auto"],
    "code switch": ["augment.code_switch=0.5", "data.alignments=auto"],
    "dependency": [FIELDS, "train.dependency=0.1"],
    "input factors": [FIELDS, "data.annotation.input=tag"],
    "output factors": [FIELDS, "data.annotation.output=tag"],
    "interleave": [FIELDS, "data.annotation.interleave=tag"],
    "tree": [FIELDS, "data.annotation.tree=tag"],
    "hints": ["data.term_hints=0.5"],
    "joined": ["augment.joined_sources=0.5"],
    "sampling": ["augment.subword_sampling=0.3"],
    "scramble": ["augment.scramble=fr"],
    "online": ["train.online_backtranslation=0.5", "data.directions=[en:*,*:en]"],
    "unigram": ["vocabulary.kind=unigram"],
    "wordpiece": ["vocabulary.kind=wordpiece"],
    "characters": ["vocabulary.kind=characters"],
    "case": ["vocabulary.case=true"],
    "reverse": ["vocabulary.reverse=true"],
    "decoder tag": ["vocabulary.target_tag=decoder"],
    "source tag": ["vocabulary.source_tag=true"],
    "average": ["train.average=2", "train.validations=2"],
    "zero 3": ["train.zero_stage=3", "train.recompute=true"],
}
_runs = count()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    pytest.importorskip("eflomal")
    folder = tmp_path_factory.mktemp("pairs")
    for split, rows in ("train", 120), ("dev", 6):
        toy.write_corpus(folder / "plain" / split, rows, rows, LANGUAGES)
        for language, lines in toy.corpus(rows, rows, LANGUAGES).items():
            annotated = (
                " ".join(f"{w}|T{len(w) % 3}|{n}" for n, w in enumerate(line.split())) for line in lines
            )
            Path(folder, f"{split}.{language}").write_text("\n".join(annotated), encoding="utf-8")
    toy.bundle(folder / "parent", languages=LANGUAGES)
    ranks.run_recipe(recipe_of(folder, ["language model"], "lm"))
    ranks.run_recipe(recipe_of(folder, ["language model", "reverse"], "reversed-lm"))
    return folder


def recipe_of(folder, names, run=None):
    lm = folder / ("reversed-lm" if "reverse" in names else "lm") / "model"
    parent = lm if "language model" in names else folder / "parent"
    keys = [key.format(lm=lm, parent=parent) for name in names for key in FEATURES[name]]
    text = folder if FIELDS in keys else folder / "plain"
    small = [key for key in ranks.SMALL if key.startswith("train.") or f"model.parent={parent}" not in keys]
    if "language model" in names:
        small = [key for key in small if "encoder_layers" not in key]
    paths = [f"run_dir={folder}/{run or next(_runs)}", f"data.train={text}/train", f"data.dev={text}/dev"]
    return Recipe.from_arguments([*paths, *small, "train.steps=4", "train.validation_sentences=6", *keys])


def are_alternatives(first, second):
    values = dict(key.split("=") for key in FEATURES[first])
    return any(values.get(key, value) != value for key, value in (key.split("=") for key in FEATURES[second]))


def refusal(folder, names):
    try:
        recipe = recipe_of(folder, names)
        CodecPlan.open(recipe.vocabulary, recipe.data.annotation, recipe.model.parent)
    except UserError as error:
        return str(error)
    return None


@pytest.fixture(scope="module")
def verdicts(folder):
    return {pair: refusal(folder, pair) for pair in combinations(FEATURES, 2) if not are_alternatives(*pair)}


def test_each_feature_is_accepted_alone(folder):
    assert {name: message for name in FEATURES if (message := refusal(folder, [name]))} == {}


def test_a_refusal_names_both(verdicts):
    def is_named(name, message):
        return any(key.partition("=")[0].rpartition(".")[2] in message for key in FEATURES[name])

    refused = {pair: message for pair, message in verdicts.items() if message}
    assert 0 < len(refused) < len(verdicts) / 5
    assert {pair: text for pair, text in refused.items() if not all(is_named(n, text) for n in pair)} == {}


def packed(accepted):
    """Sets of features that go together, which between them hold every accepted pair."""
    left = set(accepted)
    while left:
        names = list(min(left))
        while fitting := [
            n for n in FEATURES if all((n, o) in accepted or (o, n) in accepted for o in names)
        ]:
            names.append(max(fitting, key=lambda n: sum((n, o) in left or (o, n) in left for o in names)))
        left -= {(first, second) for first in names for second in names}
        yield names


def test_every_accepted_pair_trains_and_translates(folder, verdicts):
    text, failures = toy.corpus(2, 9, LANGUAGES), {}
    for names in packed({pair for pair, message in verdicts.items() if not message}):
        try:
            bundle = ranks.bundle(recipe_of(folder, names))
            if "language model" not in names:
                assert all(result.text for result in manyway.load(bundle).translate(text["en"], "de", "en"))
        except (UserError, AssertionError) as error:
            failures[" + ".join(names)] = error
    assert not failures, "\n".join(f"{names}: {error}" for names, error in failures.items())

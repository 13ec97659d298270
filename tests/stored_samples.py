"""What is read from a stored fixture: once when it is made, and again by the tests. All is plain JSON."""

from pathlib import Path

import corpora
import manyway
import ranks
import toy
import web_server
from manyway.bundle.manifest import Manifest
from manyway.data.corpus import open_corpus
from manyway.data.prepared import Prepared
from manyway.spec.recipe import Recipe
from manyway.train.checkpoint import Checkpoints

FIXTURES = Path(__file__).with_name("stored") / "fixtures"
EXPECTED = "expected.json"
SIGNED = {"Authorization": f"DeepL-Auth-Key {web_server.KEY}"}


def translations(bundle):
    """The texts, and apart from them the scores. A model with a detector is not told the source."""
    text, manifest, found = toy.corpus(4, seed=2), Manifest.read(bundle), []
    detects = manifest.codec.family == "manyway"
    for shortlist in False, True:
        model = manyway.load(bundle, precision="fp32", shortlist=shortlist)
        for source, targets in sorted(manifest.directions.items()):
            for target in targets:
                options = {"source": None if detects else source, "tags": manifest.codec.sentence_tags[-1:]}
                found += model.translate(text[source], to=target, **options)
    return [[each.source, each.text] for each in found], [each.score for each in found]


def prepared(folder):
    """Every pair as training gets it, and the dev set."""
    data = Prepared.open(folder)
    pairs = {
        " | ".join(
            [
                *example.direction,
                *example.tags,
                *map(data.codec.decode, (example.source, example.target)),
                str(example.source_factors.ravel().tolist()),
                str(example.links is not None and [side.tolist() for side in example.links.nonzero()]),
            ]
        )
        for example in corpora.fed(data, tokens=5 * data.tokens)
    }
    assert len(pairs) == sum(data.sizes.values())
    return {"train": sorted(pairs), "dev": list(data.pairs("dev", ("en", "de")))}


def rows(corpus):
    return open_corpus(corpus).table().to_pydict()


def next_step():
    """Resume the working directory's run for one step more."""
    recipe = Recipe.from_arguments(["recipe.yaml"])
    ranks.run_recipe(recipe.with_values({"train.steps": recipe.train.steps + 1}))
    position = Checkpoints(recipe.run_dir).latest().position
    loss = ranks.rows(recipe.run_dir, "validation")[-1]["validation"]["macro"]["loss"]
    return {"step": position.step, "target_tokens": position.target_tokens, "dev_loss": loss}

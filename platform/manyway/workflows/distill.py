"""A small, quick student that learns from a teacher's translations of the training sources."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import count

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.data.corpus import open_corpora
from manyway.data.feed import Feed
from manyway.data.mixture import Mixture, count_labels
from manyway.data.prepared import Prepared
from manyway.errors import UserError
from manyway.spec.architecture import Architecture
from manyway.spec.data import AugmentSpec
from manyway.spec.recipe import Recipe
from manyway.workflows.backtranslate import Train
from manyway.workflows.chunks import Part, Spread, Work
from manyway.workflows.load import find_bundle, open_planner
from manyway.workflows.prepare import prepare_recipe
from manyway.workflows.records import write_dev
from manyway.workflows.synthesis import Tally, synthesise

_TOKENS_FOR_A_LINE = 16
_NARROWEST = 128


def distill(
    teacher: Work,
    recipe: Recipe,
    keep_real: bool,
    spread: Spread,
    train: Train,
    report: Callable[[Tally], None],
) -> str:
    """Gives the student's bundle. Each stage is kept in the run_dir, so the same call resumes."""
    real_dir, corpus = (storage.join(recipe.run_dir, name) for name in ("real", "synthetic"))
    student = _student(teacher, recipe, corpus, keep_real)
    real = prepare_recipe(recipe.with_values({"data_dir": real_dir}))
    planner = open_planner(teacher.profile)
    for source, targets in real.manifest.directions.items():
        planner.check(targets, source, teacher.options)
    sources = _sources(real, recipe, teacher.chunk_lines * _TOKENS_FOR_A_LINE)
    report(synthesise(teacher, "distillation", sources, corpus, spread, {"text": real.fingerprint}))

    if not recipe.data.dev and not keep_real:
        tags = {tag for each in open_corpora(corpus) if each.synthetic for tag in each.synthetic.tags}
        dev = write_dev(storage.join(recipe.run_dir, "held-out"), real, real.languages, tags)
        student = student.with_values({"data.dev": dev})
    return train(student)


def _student(teacher: Work, recipe: Recipe, corpus: str, keep_real: bool) -> Recipe:
    uses = recipe.data.annotation.model_dump(exclude_defaults=True, exclude={"fields", "dropout"})
    if uses and not keep_real:
        raise UserError(f"data.annotation.{min(uses)} needs the real pairs: the teacher's are not annotated")
    changes: dict[str, object] = {} if keep_real else {"data.train": [corpus], "mixture.weights": None}
    model = recipe.model
    if not model.parent and not model.preset:
        shape = student_shape(Manifest.read(find_bundle(teacher.profile.model)).architecture)
        changes |= {f"model.{key}": value for key, value in shape.items() if getattr(model, key) is None}
    return recipe.with_corpus(corpus).with_values(changes)


def student_shape(teacher: Architecture) -> dict[str, int]:
    """Half as wide. Most time goes in the decoder, so that loses layers and the encoder gains some."""
    width = min(teacher.width, max(teacher.width // 32 * 16, _NARROWEST))
    return {
        "encoder_layers": teacher.encoder_layers * 4 // 3,
        "decoder_layers": 2 if teacher.decoder_layers >= 6 else 1,
        "width": width,
        "heads": teacher.heads if width == teacher.width else 4 if width < 512 else 8,
    }


def _sources(real: Prepared, recipe: Recipe, chunk_tokens: int) -> Iterator[list[Part]]:
    """Each pair's source once or, for a budget of fewer tokens, those that the mixture draws first."""
    once = recipe.mixture.model_copy(update={"max_repeats": 1})
    mixture = Mixture(real.shards, real.pair_counts, real.directions, once, recipe.train.seed)
    feed, left = Feed(real, AugmentSpec(), max_length=1 << 16, links=False), recipe.train.tokens
    taken = Counter[tuple[int, int]]()

    def is_new(shard: int, direction: int) -> bool:
        """A draw may run on into a second pass over a shard's pairs."""
        taken[shard, direction] += 1
        columns = tuple(map(real.shards[shard].languages.index, real.directions[direction]))
        return taken[shard, direction] <= real.pair_counts[shard][columns]

    for step in count():
        drawn = mixture.draw(step, min(chunk_tokens, real.tokens), share=1.0)
        drawn = drawn[list(map(is_new, drawn["shard"].tolist(), drawn["direction"].tolist()))]
        texts: dict[tuple, dict[str, None]] = defaultdict(dict)
        for example, shard, (start, length) in zip(
            feed.read(drawn, step), drawn["shard"], drawn["source"], strict=True
        ):
            text = real.codec.decode(real.shards[shard].ids[start : start + length].tolist())
            texts[example.direction, example.tags][text] = None
        if texts:
            yield [Part(source, target, list(each), tags) for ((source, target), tags), each in texts.items()]
        if mixture.share_spent >= 1 or (left and (left := left - count_labels(drawn)) <= 0):
            return

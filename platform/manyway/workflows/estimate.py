"""What a recipe will cost, before any machine is rented. It reads no corpus and writes nothing."""

from dataclasses import dataclass

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.data.prepared import Prepared
from manyway.errors import UserError
from manyway.spec.recipe import Recipe
from manyway.spec.shaping import Givens
from manyway.train import cost
from manyway.train.memory import worker_bytes
from manyway.train.settings import Hardware, Settings, affordable_tokens, choose, settle
from manyway.workflows.plan import givens_of

_PLENTY = 10**12  # tokens of a corpus that is not prepared yet


@dataclass(frozen=True)
class Estimate:
    settings: Settings
    parameters: int
    tokens: float
    hours: float
    memory: dict[int, dict[str, float]]
    """For each ZeRO stage, a worker's bytes by kind."""


def estimate(recipe: Recipe, tflops: float | None = None) -> Estimate:
    """For GPUs, unless `train.device` is `cpu`. `tflops` is what one worker sustains."""
    train = recipe.train
    hardware = Hardware(
        "cpu" if train.device == "cpu" else "cuda", train.workers or 1, train.threads or 1, True
    )
    givens, corpus_tokens = _corpus(recipe)
    choices = choose(recipe, hardware, givens, corpus_tokens)
    shape, settings = choices.architecture, settle(train, choices, hardware, corpus_tokens)
    flops = (
        tflops * 1e12 if tflops else cost.working_flops(settings.device, settings.precision, settings.threads)
    )
    tokens = affordable_tokens(settings, hardware, corpus_tokens, shape, flops)
    return Estimate(
        settings,
        cost.parameters(shape),
        tokens,
        tokens * cost.flops_per_token(shape) / flops / settings.workers / 3600,
        {
            stage: worker_bytes(shape, settings.model_copy(update={"zero_stage": stage}))
            for stage in (1, 2, 3)
        },
    )


def _corpus(recipe: Recipe) -> tuple[Givens, int]:
    """What the corpus fixes, and its tokens."""
    paths = recipe.model.parent, recipe.model.language_model
    parent, fused = (Manifest.read(path).architecture if path else None for path in paths)
    vocabulary_size = parent.vocabulary_size if parent else recipe.vocabulary.size
    train, folder = recipe.train, recipe.prepared
    needed = {
        "vocabulary.size": vocabulary_size,
        "a budget": train.minutes or train.steps or train.tokens or train.flops,
        "data.languages": recipe.data.languages or not recipe.model.adapter_width,
    }
    missing = " and ".join(name for name, value in needed.items() if not value)
    # A complete recipe can be planned before its bucket exists.
    if (missing or not storage.is_remote(folder)) and storage.is_published(folder):
        data = Prepared.open(folder)
        return givens_of(recipe, data.codec), data.tokens
    if missing or not vocabulary_size:
        raise UserError(f"set {missing}, or run `manyway prepare` first, so that the corpus can decide")
    languages, monolingual = recipe.data.languages, recipe.data.monolingual
    return Givens(vocabulary_size, languages, monolingual, parent=parent, language_model=fused), _PLENTY

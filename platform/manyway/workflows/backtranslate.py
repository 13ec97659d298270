"""Monolingual text as the target side of new training pairs."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath

from manyway import storage
from manyway.errors import UserError
from manyway.spec.profile import Profile
from manyway.spec.recipe import Recipe
from manyway.text.headings import language_coded
from manyway.text.lines import read_lines
from manyway.translate.stream import batches
from manyway.workflows.chunks import Part, Spread, Work
from manyway.workflows.load import open_planner
from manyway.workflows.synthesis import Tally, synthesise

Train = Callable[[Recipe], str]
"""Trains or resumes a recipe, and gives its bundle."""


def backtranslate(
    work: Work, files: Sequence[str], out: str, language: str | None, into: Sequence[str], spread: Spread
) -> Tally:
    """Each line goes into one of `into`, in turn. Default: those that its language was trained into."""
    planner, ways = open_planner(work.profile), []
    for file in files:
        real = planner.router.resolve(language or _language_of(file))
        trained = [
            each
            for each in planner.router.targets_of(real)
            if planner.router.route(real, each).name == "direct"
        ]
        others = [other for other in map(planner.router.resolve, into or trained) if other != real]
        if not others:
            raise UserError(f"{file} is in {real}, and the model has no other language to translate it into")
        planner.check(others, real, work.options)
        ways.append((file, real, others))

    def chunks() -> Iterator[list[Part]]:
        for file, real, others in ways:
            for lines in batches(filter(None, map(str.strip, read_lines(file))), work.chunk_lines):
                shares = (list(lines[turn :: len(others)]) for turn in range(len(others)))
                yield [Part(real, other, texts) for other, texts in zip(others, shares, strict=True) if texts]

    return synthesise(work, "back-translation", chunks(), out, spread, {"text": list(files)})


def iterate(first: Work, recipe: Recipe, rounds: int, make: Callable[[Work, str], None], train: Train) -> str:
    """In each round the last model makes a corpus, and the recipe is trained anew with it. Gives the last."""
    work, bundle = first, ""
    for number in range(1, rounds + 1):
        run_dir = storage.join(recipe.run_dir, f"round-{number}")
        make(work, corpus := storage.join(run_dir, "synthetic"))
        bundle = train(recipe.with_corpus(corpus).with_values({"run_dir": run_dir, "data_dir": None}))
        work = first.model_copy(update={"profile": Profile(model=bundle)})
    return bundle


def _language_of(file: str) -> str:
    suffixes = [
        suffix[1:] for suffix in PurePath(file).suffixes if suffix.lower() not in (".txt", ".gz", ".zst")
    ]
    if language := suffixes and language_coded(suffixes[-1]):
        return language
    raise UserError(f"the name of {file} does not end in its language, as news.de does; give --from")

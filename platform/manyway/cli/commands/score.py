"""`manyway score`."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import zip_longest
from typing import Annotated

from typer import Argument, Context, Option

from manyway.cli import decoding as flags
from manyway.errors import UserError


def command(
    context: Context,
    model: flags.Model,
    sources: Annotated[str, Argument(metavar="SOURCES", help="One sentence a line.")],
    translations: Annotated[str, Argument(metavar="TRANSLATIONS", help="Their translations, line by line.")],
    to: flags.Target,
    source: flags.Source = None,
    out: Annotated[str | None, Option("-o", "--out", metavar="OUT", help="Default: standard output.")] = None,
    length_penalty: flags.LengthPenalty = 1.0,
    ensemble: flags.Ensemble = None,
    ensemble_weights: flags.EnsembleWeights = None,
    rerank: flags.Rerank = None,
    rerank_weights: flags.RerankWeights = None,
    lm: flags.Lm = None,
    lm_weight: flags.LmWeight = None,
    over_penalty: flags.OverPenalty = None,
    under_penalty: flags.UnderPenalty = None,
    tags: flags.Tags = None,
    precision: flags.Precision = None,
    threads: flags.Threads = None,
) -> None:
    """Write the model's score for each pair of lines; nan where a side is blank or too long."""
    from manyway.translate.options import Options
    from manyway.translate.stream import batches, open_output
    from manyway.workflows.load import load, open_planner

    profile, options = flags.profile_in(context), flags.options_in(context)
    open_planner(profile).check([to], source, Options.parse(options | {"route": "direct"}))
    translator = None
    with open_output(out) if out else nullcontext(sys.stdout.buffer) as sink:
        for batch in batches(_pairs(sources, translations), length=lambda pair: sum(map(len, pair))):
            texts, candidates = zip(*batch, strict=True)
            translator = translator or load(profile, precision, threads, shortlist=False)
            scores = translator.score(texts, candidates, to, source, **options)
            sink.write("".join("nan\n" if score is None else f"{score:.6f}\n" for score in scores).encode())


def _pairs(left: str, right: str) -> Iterator[tuple[str, str]]:
    from manyway.text.lines import read_lines

    left_count = right_count = 0
    for text, translation in zip_longest(read_lines(left), read_lines(right)):
        left_count += text is not None
        right_count += translation is not None
        if left_count == right_count:
            yield text, translation
    if left_count != right_count:
        raise UserError(
            f"{left} has {left_count} lines but {right} has {right_count}; they must be aligned line by line"
        )

"""`manyway score`."""

import sys
from contextlib import nullcontext
from typing import Annotated

from typer import Argument, Context, Option

from manyway.cli import decoding as flags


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
    annotated: flags.IsAnnotated = None,
    precision: flags.Precision = None,
    threads: flags.Threads = None,
) -> None:
    """Write the model's score for each pair of lines; nan where a side is blank or too long."""
    from manyway.cli.given import Given
    from manyway.translate.stream import open_output

    given = Given(context, sources, translations, to, source)
    with open_output(out) if out else nullcontext(sys.stdout.buffer) as sink:
        for translator, texts, candidates in given.batches(precision, threads):
            scores = translator.score(texts, candidates, to, source, **given.options)
            sink.write("".join("nan\n" if score is None else f"{score:.6f}\n" for score in scores).encode())

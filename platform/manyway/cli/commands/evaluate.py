"""`manyway evaluate`."""

from typing import Annotated

from typer import Argument, Context, Option

from manyway.cli import decoding as flags
from manyway.cli import reporting


def command(
    context: Context,
    model: Annotated[
        str,
        Argument(metavar="MODEL", help="A bundle, a run_dir or a profile; or a file or folder of outputs."),
    ],
    data: Annotated[
        str, Argument(metavar="DATA", help="A test set: a file, or a prefix such as corpora/test.")
    ],
    more_directions: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    directions: reporting.Directions = None,
    out: Annotated[
        str | None,
        Option("-o", "--out", metavar="DIR", help="Write a page, the scores and the translations."),
    ] = None,
    as_json: reporting.Json = False,
    references: reporting.References = None,
    train: Annotated[
        str | None,
        Option(metavar="PATH", help="Training data, to check for overlap. Default: the run's own."),
    ] = None,
    tokeniser: reporting.Tokeniser = None,
    glossary: flags.GlossaryFile = None,
    glossary_mode: flags.GlossaryMode = "enforce",
    placeholders: flags.Placeholders = None,
    beam: flags.Beam = 4,
    length_penalty: flags.LengthPenalty = 1.0,
    sample: flags.Sample = False,
    top_k: flags.TopK = None,
    top_p: flags.TopP = 1.0,
    temperature: flags.Temperature = 1.0,
    seed: flags.Seed = 0,
    mbr: flags.Mbr = None,
    route: flags.Route = "auto",
    via: flags.Via = None,
    split: flags.Split = True,
    ensemble: flags.Ensemble = None,
    ensemble_weights: flags.EnsembleWeights = None,
    rerank: flags.Rerank = None,
    rerank_weights: flags.RerankWeights = None,
    candidates: flags.Candidates = None,
    lm: flags.Lm = None,
    lm_weight: flags.LmWeight = None,
    over_penalty: flags.OverPenalty = None,
    under_penalty: flags.UnderPenalty = None,
    tags: flags.Tags = None,
    precision: flags.Precision = None,
    threads: flags.Threads = None,
    shortlist: flags.Shortlist = None,
) -> None:
    """Score a model, or another system's outputs, in each direction of a test set.

    Gives BLEU, chrF and chrF++ with intervals, and the rates of off-target, copy, empty and repeat.
    """
    from manyway.workflows.evaluate import evaluate
    from manyway.workflows.evaluation.folder import PAGE_FILE

    with flags.progress("directions") as update:
        report = evaluate(
            flags.profile_in(context),
            data,
            reporting.patterns(directions, more_directions),
            out,
            references=references or (),
            train=train,
            tokeniser=tokeniser,
            on_progress=update,
            **reporting.settings_in(context),
        )
    if as_json:
        reporting.print_json(report.as_json())
    else:
        reporting.print_table(report.table())
    reporting.print_notes(report.warnings, out, PAGE_FILE)

from typing import Annotated

from typer import Argument, Context, Option

from manyway.cli import flags, output, reporting


@flags.taking(*flags.OPTIONS, flags.combining, "candidates", flags.engine)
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
    as_json: flags.Json = False,
    references: reporting.References = None,
    train: Annotated[
        str | None,
        Option(metavar="PATH", help="Training data, to check for overlap. Default: the run's own."),
    ] = None,
    tokeniser: reporting.Tokeniser = None,
    **_: object,
) -> None:
    """Score a model, or another system's outputs, in each direction of a test set.

    Gives BLEU, chrF and chrF++ with intervals, and the rates of off-target, copy, empty and repeat.
    """
    from manyway.workflows.evaluate import evaluate
    from manyway.workflows.evaluation.folder import PAGE_FILE

    with output.progress("directions") as update:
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
        output.print_json(report.as_json())
    else:
        output.print_table(report.table())
    reporting.print_notes(report.warnings, out, PAGE_FILE)

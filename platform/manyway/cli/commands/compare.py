from typing import Annotated

from typer import Argument, Context, Option

from manyway.cli import flags, output, reporting

_KINDS = "a model, a profile, a folder from evaluate --out, or a file or folder of outputs."


@flags.taking(flags.search, flags.routing, flags.engine)
def command(
    context: Context,
    a: Annotated[str, Argument(metavar="A", help=f"The baseline: {_KINDS}")],
    b: Annotated[str, Argument(metavar="B", help="The system to test, of any of those kinds.")],
    data: Annotated[
        str | None,
        Argument(metavar="[DATA]", help="A test set. Default: the one that A or B was evaluated on."),
    ] = None,
    more_directions: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    directions: reporting.Directions = None,
    out: Annotated[str | None, Option("-o", "--out", metavar="DIR", help="Write a page and JSON.")] = None,
    as_json: flags.Json = False,
    references: reporting.References = None,
    tokeniser: reporting.Tokeniser = None,
    **_: object,
) -> None:
    """Test whether B differs from A: a paired bootstrap in each direction, corrected for their number.

    Warns when training budgets or data differ. Decoding flags hold for both, where they are models.
    """
    from manyway import storage
    from manyway.evaluate.comparison import SEED_CAUTION
    from manyway.workflows.compare import PAGE_FILE, compare

    if directions and data and ":" in data and not storage.is_remote(data):  # one more direction, and no DATA
        directions, data = [*directions, data], None
    with output.progress("directions") as update:
        comparison = compare(
            a,
            b,
            data,
            reporting.patterns(directions, more_directions),
            out,
            references=references or (),
            tokeniser=tokeniser,
            on_progress=update,
            **reporting.settings_in(context),
        )
    if as_json:
        output.print_json(comparison.as_json())
    else:
        print(f"A: {a}\nB: {b}\n")
        output.print_table(comparison.table())
        print(f"\n{comparison.conclusion()}\n{SEED_CAUTION}")
    reporting.print_notes(comparison.warnings, out, PAGE_FILE)

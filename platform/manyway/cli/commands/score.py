from typing import Annotated

from typer import Argument, Context, Option

from manyway.cli import flags, output


@flags.taking("length_penalty", flags.combining, "tags", "annotated", "precision", "threads")
def command(
    context: Context,
    model: flags.Model,
    sources: Annotated[str, Argument(metavar="SOURCES", help="One sentence a line.")],
    translations: Annotated[str, Argument(metavar="TRANSLATIONS", help="Their translations, line by line.")],
    to: flags.Target,
    source: flags.Source = None,
    out: Annotated[str | None, Option("-o", "--out", metavar="OUT", help="Default: standard output.")] = None,
    **_: object,
) -> None:
    """Write the model's score for each pair of lines; nan where a side is blank or too long."""
    from manyway.cli.given import Given

    given = Given(context, sources, translations, to, source)
    with output.sink(out) as sink:
        for translator, texts, candidates in given.batches():
            scores = translator.score(texts, candidates, to, source, **given.options)
            sink.write("".join("nan\n" if score is None else f"{score:.6f}\n" for score in scores).encode())

from contextlib import ExitStack
from typing import Annotated

from typer import Argument, Context, Option

from manyway.cli import flags, output


@flags.taking("ensemble", "tags", "annotated", "precision", "threads")
def command(
    context: Context,
    model: flags.Model,
    sources: Annotated[
        str, Argument(metavar="SOURCES", help="One sentence a line, or `source ||| translation`.")
    ],
    to: flags.Target,
    translations: Annotated[
        str | None, Argument(metavar="[TRANSLATIONS]", help="Their translations, line by line.")
    ] = None,
    source: flags.Source = None,
    out: Annotated[
        str | None, Option("-o", "--out", metavar="OUT", help="For the links. Default: standard output.")
    ] = None,
    both_ways: Annotated[bool, Option("--both-ways", help="Average with the opposite direction.")] = False,
    gold: Annotated[
        str | None,
        Option(metavar="FILE", help="Print the error rate against these links, in place of links."),
    ] = None,
    gold_from: Annotated[
        int | None, Option(min=0, max=1, metavar="0|1", help="Its first word's number. Default: as it shows.")
    ] = None,
    page: Annotated[
        str | None, Option("--html", metavar="FILE", help="Write heat maps of attention.")
    ] = None,
    maps: Annotated[int, Option(min=1, max=1000, metavar="N", help="Draw the first N pairs.")] = 20,
    **_: object,
) -> None:
    """Write the word alignment of each pair of lines, such as `0-0 1-2 2-1`. Spaces part the words."""
    from manyway.cli.given import Given
    from manyway.translate.pairs import Alignment
    from manyway.workflows import alignment

    given = Given(context, sources, translations, to, source)
    right = alignment.read_gold(gold, given.plain_pairs(), gold_from) if gold else None
    drawn: list[Alignment | None] = []
    links, count, blank = [], 0, 0
    with ExitStack() as stack:
        sink = stack.enter_context(output.sink(out)) if out or not gold else None
        page_sink = stack.enter_context(output.sink(page)) if page else None
        for translator, texts, candidates in given.batches():
            found = translator.align(texts, candidates, to, source, both_ways, **given.options)
            if sink:
                sink.write("".join(f"{alignment.pharaoh(each)}\n" for each in found).encode())
            drawn += found[: maps - len(drawn)]
            links += [each.links if each else [] for each in found] if gold else []
            count, blank = count + len(found), blank + found.count(None)
        if page_sink:
            page_sink.write(alignment.heat_maps(drawn, count, model).encode())
    if blank:
        output.say(f"{blank:,} of {count:,} pairs got no links: a side is blank or too long")
    if right:
        result = alignment.accuracy(links, right)
        print(f"AER {result.error_rate:.2%}, precision {result.precision:.2%}, recall {result.recall:.2%}")

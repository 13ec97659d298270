"""What the commands that run a model share: their flags, and a progress display."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

if TYPE_CHECKING:
    from manyway.spec.profile import Profile

Model = Annotated[str, Argument(metavar="MODEL", help="A bundle, a run_dir or a profile, local or remote.")]
Target = Annotated[str, Option("--to", metavar="LANG", help="The target language.")]
Source = Annotated[
    str | None, Option("--from", metavar="LANG", help="The source language. Default: detected.")
]
Beam = Annotated[int, Option(metavar="N", help="The beam's width; 1 is greedy search.")]
LengthPenalty = Annotated[float, Option(metavar="X", help="Scores are log-probability / length ** X.")]
Route = Annotated[
    str, Option(metavar="auto|direct|pivot", help="auto pivots where that did better, or is untested.")
]
Via = Annotated[
    str | None, Option(metavar="LANG", help="The pivot language. Default: English, if it serves.")
]
Split = Annotated[bool, Option(help="Split lines into sentences.")]
Sample = Annotated[bool, Option("--sample", help="Sample in place of a beam search.")]
TopK = Annotated[int | None, Option(metavar="K", help="Sample among the K likeliest pieces.")]
TopP = Annotated[float, Option(metavar="P", help="Sample among the likeliest pieces that add up to P.")]
Temperature = Annotated[float, Option(metavar="T", help="Above 1, samples vary more.")]
Seed = Annotated[int, Option(metavar="N", help="With a sentence, fixes what is sampled for it.")]
Mbr = Annotated[int | None, Option(metavar="N", help="Choose among N candidates by minimum Bayes risk.")]
Precision = Annotated[str | None, Option(metavar="fp32|bf16|int8", help="Default: the model's own choice.")]
Threads = Annotated[int | None, Option(metavar="N", help="Default: every core that may be used.")]
Shortlist = Annotated[
    bool | None, Option(help="Search only the target language's pieces. Default: the model's own choice.")
]
GlossaryFile = Annotated[
    str | None, Option("--glossary", metavar="FILE", help="Terms and their translations: TSV, CSV or TBX.")
]
GlossaryMode = Annotated[
    str, Option(metavar="enforce|inline", help="inline only shows the terms to a model trained to use them.")
]
Placeholders = Annotated[
    list[str] | None,
    Option("--placeholder", metavar="REGEX", help="More that must come out unchanged. May be repeated."),
]
Tags = Annotated[
    list[str] | None,
    Option("--tag", metavar="NAME", help="A sentence tag that the model knows. May be repeated."),
]
IsAnnotated = Annotated[
    bool | None,
    Option(help="Read lines as word|lemma|tag. Default: those that look so, if the model knows annotation."),
]
Ensemble = Annotated[
    list[str] | None, Option(metavar="MODEL", help="Average probabilities with this model. May be repeated.")
]
EnsembleWeights = Annotated[
    str | None, Option(metavar="X,Y", help="For MODEL, then each --ensemble. Default: equal.")
]
Rerank = Annotated[
    list[str] | None, Option(metavar="MODEL", help="Rerank candidates with this model. May be repeated.")
]
RerankWeights = Annotated[
    str | None, Option(metavar="X,Y", help="For the search, then each --rerank. Default: equal.")
]
Candidates = Annotated[int | None, Option(metavar="N", help="How many translations to rerank. Default: 8.")]
Lm = Annotated[str | None, Option(metavar="MODEL", help="A language model, for shallow fusion.")]
LmWeight = Annotated[float | None, Option(metavar="X", help="The language model's weight. Default: 0.1.")]
OverPenalty = Annotated[float | None, Option(metavar="X", help="Against translating a source word twice.")]
UnderPenalty = Annotated[float | None, Option(metavar="X", help="Against leaving a source word out.")]
JsonLines = Annotated[
    bool, Option("--json", help="Write one JSON object a line, with language, score, route and warnings.")
]


def listed(values: list[str]) -> list[str]:
    """The distinct items of a flag that may be repeated, or hold several with commas or spaces."""
    return list(dict.fromkeys(item for value in values for item in value.replace(",", " ").split()))


def options_in(context: Context) -> dict[str, Any]:
    """The values of a command's flags that are fields of `Options`."""
    from manyway.translate.glossary_files import read_glossary
    from manyway.translate.options import Options

    given = {name: value for name, value in context.params.items() if name in Options.model_fields}
    if path := given.get("glossary"):
        given["glossary"] = read_glossary(path)
    return {name: value for name, value in given.items() if value not in (None, ())}


def profile_in(context: Context) -> "Profile":
    """The command's MODEL, with the values of its flags that are fields of `Profile`."""
    from manyway.spec.profile import Profile

    given = {name: value for name, value in context.params.items() if name in Profile.model_fields}
    for name in "ensemble_weights", "rerank_weights":
        given[name] = (given.get(name) or "").replace(",", " ").split()
    return Profile.of(**given)


@contextmanager
def progress(unit: str, shown: bool = True) -> Iterator[Callable[[int, int | None], None]]:
    """Yield `update(done, total)`, which draws a bar on standard error if that is a terminal."""
    if not (shown and sys.stderr.isatty()):
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = BarColumn(), MofNCompleteColumn(), unit, TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(unit, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)

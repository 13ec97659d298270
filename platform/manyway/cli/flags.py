"""The arguments and flags that commands share, and the specs that they make.

A group of flags is the signature of a function that is never called.
"""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

if TYPE_CHECKING:
    from manyway.spec.profile import Profile

Model = Annotated[str, Argument(metavar="MODEL", help="A bundle, a run_dir or a profile, local or remote.")]
Bundle = Annotated[str, Argument(metavar="MODEL", help="A bundle or a run_dir.")]
Dev = Annotated[str, Argument(metavar="DEV", help="A corpus, such as corpora/dev. Never the test set.")]
Recipe = Annotated[list[str] | None, Argument(metavar="[RECIPE.yaml] [dotted.key=value ...]")]
Target = Annotated[str, Option("--to", metavar="LANG", help="The target language.")]
Source = Annotated[
    str | None, Option("--from", metavar="LANG", help="The source language. Default: detected.")
]
Json = Annotated[bool, Option("--json", help="Print JSON in place of a table.")]
JsonLines = Annotated[
    bool, Option("--json", help="Write one JSON object a line, with language, score, route and warnings.")
]

_Group = Callable[..., None]


def search(
    beam: Annotated[int, Option(metavar="N", help="The beam's width; 1 is greedy search.")] = 4,
    length_penalty: Annotated[
        float, Option(metavar="X", help="Scores are log-probability / length ** X.")
    ] = 1.0,
) -> None: ...


def sampling(
    sample: Annotated[bool, Option("--sample", help="Sample in place of a beam search.")] = False,
    top_k: Annotated[int | None, Option(metavar="K", help="Sample among the K likeliest pieces.")] = None,
    top_p: Annotated[
        float, Option(metavar="P", help="Sample among the likeliest pieces that add up to P.")
    ] = 1.0,
    temperature: Annotated[float, Option(metavar="T", help="Above 1, samples vary more.")] = 1.0,
    seed: Annotated[int, Option(metavar="N", help="With a sentence, fixes what is sampled for it.")] = 0,
) -> None: ...


def routing(
    route: Annotated[
        str, Option(metavar="auto|direct|pivot", help="auto pivots where that did better, or is untested.")
    ] = "auto",
    via: Annotated[
        str | None, Option(metavar="LANG", help="The pivot language. Default: English, if it serves.")
    ] = None,
    split: Annotated[bool, Option(help="Split lines into sentences.")] = True,
) -> None: ...


def protection(
    glossary: Annotated[
        str | None, Option(metavar="FILE", help="Terms and their translations: TSV, CSV or TBX.")
    ] = None,
    glossary_mode: Annotated[
        str,
        Option(metavar="enforce|inline", help="inline only shows the terms to a model trained to use them."),
    ] = "enforce",
    placeholders: Annotated[
        list[str] | None,
        Option("--placeholder", metavar="REGEX", help="More that must come out unchanged. May be repeated."),
    ] = None,
) -> None: ...


def combining(
    ensemble: Annotated[
        list[str] | None,
        Option(metavar="MODEL", help="Average probabilities with this model. May be repeated."),
    ] = None,
    ensemble_weights: Annotated[
        str | None, Option(metavar="X,Y", help="For MODEL, then each --ensemble. Default: equal.")
    ] = None,
    rerank: Annotated[
        list[str] | None, Option(metavar="MODEL", help="Rerank candidates with this model. May be repeated.")
    ] = None,
    rerank_weights: Annotated[
        str | None, Option(metavar="X,Y", help="For the search, then each --rerank. Default: equal.")
    ] = None,
    lm: Annotated[str | None, Option(metavar="MODEL", help="A language model, for shallow fusion.")] = None,
    lm_weight: Annotated[
        float | None, Option(metavar="X", help="The language model's weight. Default: 0.1.")
    ] = None,
    over_penalty: Annotated[
        float | None, Option(metavar="X", help="Against translating a source word twice.")
    ] = None,
    under_penalty: Annotated[
        float | None, Option(metavar="X", help="Against leaving a source word out.")
    ] = None,
) -> None: ...


def engine(
    precision: Annotated[
        str | None, Option(metavar="fp32|bf16|int8", help="Default: the model's own choice.")
    ] = None,
    threads: Annotated[int | None, Option(metavar="N", help="Default: every core that may be used.")] = None,
    shortlist: Annotated[
        bool | None, Option(help="Search only the target language's pieces. Default: the model's own choice.")
    ] = None,
) -> None: ...


def _others(
    mbr: Annotated[
        int | None, Option(metavar="N", help="Choose among N candidates by minimum Bayes risk.")
    ] = None,
    candidates: Annotated[
        int | None, Option(metavar="N", help="How many translations to rerank. Default: 8.")
    ] = None,
    tags: Annotated[
        list[str] | None,
        Option("--tag", metavar="NAME", help="A sentence tag that the model knows. May be repeated."),
    ] = None,
    annotated: Annotated[
        bool | None,
        Option(
            help="Read lines as word|lemma|tag. Default: those that look so, if the model knows annotation."
        ),
    ] = None,
) -> None: ...


OPTIONS = protection, search, sampling, "mbr", routing, "tags"
"""Of a translation."""

_BY_NAME = {
    name: flag
    for group in (search, sampling, routing, protection, combining, engine, _others)
    for name, flag in signature(group).parameters.items()
}


def taking(*wanted: _Group | str) -> Callable[[Any], Any]:
    """Give a command groups of flags, or single ones by name, in place of its `**` parameter."""

    def add(command: Any) -> Any:
        flags = [
            each for each in signature(command).parameters.values() if each.kind != Parameter.VAR_KEYWORD
        ]
        for each in wanted:
            flags += [_BY_NAME[each]] if isinstance(each, str) else signature(each).parameters.values()
        command.__signature__ = Signature(flags)
        return command

    return add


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


def engine_in(context: Context) -> dict[str, Any]:
    """Those that are fields of `EngineSpec`, and were given."""
    given = {name: context.params.get(name) for name in signature(engine).parameters}
    return {name: value for name, value in given.items() if value is not None}


def profile_in(context: Context) -> "Profile":
    """The command's MODEL, with the values of its flags that are fields of `Profile`."""
    from manyway.spec.profile import Profile

    given = {name: value for name, value in context.params.items() if name in Profile.model_fields}
    for name in "ensemble_weights", "rerank_weights":
        given[name] = (given.get(name) or "").replace(",", " ").split()
    return Profile.of(**given)

"""`manyway weigh`."""

import sys
from contextlib import nullcontext
from typing import Annotated

from typer import Argument, Context, Option

from manyway.cli import decoding as flags


def command(
    context: Context,
    model: flags.Model,
    dev: Annotated[str, Argument(metavar="DEV", help="A corpus, such as corpora/dev. Never the test set.")],
    out: Annotated[
        str | None, Option("-o", "--out", metavar="PROFILE.yaml", help="Default: standard output.")
    ] = None,
    directions: Annotated[
        list[str] | None,
        Option(metavar="SOURCE:TARGET", help="Such as en:de,'*:en'. Default: all that take one hop."),
    ] = None,
    sentences: Annotated[int, Option(min=1, metavar="N", help="The most to use, in all directions.")] = 2000,
    coverage: Annotated[bool, Option("--coverage", help="Also fit the two coverage penalties.")] = False,
    ensemble: flags.Ensemble = None,
    ensemble_weights: flags.EnsembleWeights = None,
    rerank: flags.Rerank = None,
    candidates: flags.Candidates = None,
    lm: flags.Lm = None,
    beam: flags.Beam = 4,
    length_penalty: flags.LengthPenalty = 1.0,
    precision: flags.Precision = None,
    threads: flags.Threads = None,
    shortlist: flags.Shortlist = None,
) -> None:
    """Fit the weights of rerankers, a language model and coverage on dev data, and write a profile.

    The profile can be given wherever a model can.
    """
    from manyway.errors import UserError
    from manyway.spec.decoding import EngineSpec, SearchSpec
    from manyway.spec.profile import SUFFIXES
    from manyway.translate.stream import open_output
    from manyway.workflows.weigh import as_yaml, weigh

    if out and not out.lower().endswith(SUFFIXES):
        raise UserError(f"a profile's name must end in .yaml, and {out} does not")
    with open_output(out) if out else nullcontext(sys.stdout.buffer) as sink:
        fitted = weigh(
            flags.profile_in(context),
            dev,
            flags.listed(directions or ["*:*"]),
            coverage=coverage,
            sentences=sentences,
            search=SearchSpec.parse({"beam": beam, "length_penalty": length_penalty}),
            engine=EngineSpec.parse({"precision": precision, "threads": threads, "shortlist": shortlist}),
            on_trial=lambda setting, value, chrf: print(
                f"{setting} {value}: chrF {chrf:.2f}", file=sys.stderr
            ),
        )
        sink.write(as_yaml(fitted).encode())

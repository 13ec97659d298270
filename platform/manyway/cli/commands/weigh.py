from typing import Annotated

from typer import Context, Option

from manyway.cli import flags, output


@flags.taking("ensemble", "ensemble_weights", "rerank", "candidates", "lm", flags.search, flags.engine)
def command(
    context: Context,
    model: flags.Model,
    dev: flags.Dev,
    out: Annotated[
        str | None, Option("-o", "--out", metavar="PROFILE.yaml", help="Default: standard output.")
    ] = None,
    directions: Annotated[
        list[str] | None,
        Option(metavar="SOURCE:TARGET", help="Such as en:de,'*:en'. Default: all that take one hop."),
    ] = None,
    sentences: Annotated[int, Option(min=1, metavar="N", help="The most to use, in all directions.")] = 2000,
    coverage: Annotated[bool, Option("--coverage", help="Also fit the two coverage penalties.")] = False,
    **_: object,
) -> None:
    """Fit the weights of rerankers, a language model and coverage on dev data, and write a profile.

    The profile can be given wherever a model can.
    """
    from manyway.errors import UserError
    from manyway.spec.base import as_yaml
    from manyway.spec.decoding import EngineSpec, SearchSpec
    from manyway.spec.profile import SUFFIXES
    from manyway.workflows.weigh import weigh

    if out and not out.lower().endswith(SUFFIXES):
        raise UserError(f"a profile's name must end in .yaml, and {out} does not")
    with output.sink(out) as sink:
        fitted = weigh(
            flags.profile_in(context),
            dev,
            flags.listed(directions or ["*:*"]),
            coverage=coverage,
            sentences=sentences,
            search=SearchSpec.parse(flags.options_in(context)),
            engine=EngineSpec.parse(flags.engine_in(context)),
            on_trial=lambda setting, value, chrf: output.say(f"{setting} {value}: chrF {chrf:.2f}"),
        )
        sink.write(as_yaml(fitted.model_dump(mode="json", exclude_defaults=True)).encode())

import sys
from typing import Annotated

import typer


def command(
    model_or_config: Annotated[str, typer.Argument(help="A model, a profile or a Serve config.")],
    overrides: Annotated[list[str] | None, typer.Argument(help="Settings, as dotted.key=value.")] = None,
    host: Annotated[
        str | None, typer.Option(help="Beyond loopback needs API keys. [default: 127.0.0.1]")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="0 takes a free one. [default: 8000]")
    ] = None,
    write_config: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write a config with a pool for each language, and stop."),
    ] = None,
) -> None:
    """Answer translation requests over HTTP, until interrupted."""
    from manyway.cluster.serve.config import Config, per_language
    from manyway.cluster.serve.run import serve_forever
    from manyway.spec.base import read_yaml, with_overrides
    from manyway.spec.profile import SUFFIXES
    from manyway.spec.serving import ServeSpec

    is_config = model_or_config.lower().endswith(SUFFIXES) and "model" not in read_yaml(model_or_config)
    config = Config.read(model_or_config) if is_config else Config({"model": model_or_config})
    spec = ServeSpec.parse(with_overrides(config.args, overrides or ()))
    host, port = host or config.host, config.port if port is None else port
    if write_config:
        Config(per_language(spec), host, port).write(write_config)
    else:
        serve_forever(
            spec, host, port, lambda url: print(f"Serving at {url}; Ctrl-C stops.", file=sys.stderr)
        )

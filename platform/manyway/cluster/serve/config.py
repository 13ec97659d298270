"""Ray Serve's config files, as the stock `serve` command reads them."""

from dataclasses import dataclass
from typing import Any, Self

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.errors import UserError
from manyway.spec.base import as_yaml, read_yaml
from manyway.spec.serving import PoolSpec, ServeSpec
from manyway.translate.options import Options
from manyway.web.assignment import Assignment
from manyway.workflows.load import locate

APPLICATION = "manyway"
IMPORT_PATH = "manyway.cluster.serve.app:build"


@dataclass(frozen=True)
class Config:
    args: dict[str, Any]
    """The fields of `ServeSpec`."""
    host: str = "127.0.0.1"
    port: int = 8000

    @classmethod
    def read(cls, path: storage.Location) -> Self:
        """A config whose every setting `manyway serve` honours."""
        content = read_yaml(path)
        match content.pop("applications", None), content.pop("http_options", {}):
            case [{"import_path": str(import_path), "args": dict(args), **app}], dict(http) if (
                import_path == IMPORT_PATH
            ):
                host, port = http.pop("host", cls.host), http.pop("port", cls.port)
            case _:
                raise UserError(
                    f"{path} must hold one application, with `import_path: {IMPORT_PATH}` and args"
                )
        if app.get("route_prefix") == "/":
            del app["route_prefix"]
        if others := [key for key in (*content, *http, *app) if key != "name"]:
            raise UserError(f"{path} sets {others[0]}, which only Ray's `serve run` and `serve deploy` read")
        if not isinstance(host, str) or not isinstance(port, int) or not 0 <= port <= 65535:
            raise UserError(f"{path}: http_options needs an address as host, and a port up to 65535")
        return cls(args, host, port)

    def write(self, path: storage.Location) -> None:
        content = {
            "http_options": {"host": self.host, "port": self.port},
            "applications": [{"name": APPLICATION, "import_path": IMPORT_PATH, "args": self.args}],
        }
        storage.write(path, as_yaml(content))


def checked(spec: ServeSpec) -> ServeSpec:
    """`spec` with absolute paths, once its pools are known to fit their models. Needs no cluster."""
    pools = tuple(pool.model_copy(update=_located(spec, pool)) for pool in spec.pools)
    store = spec.store.model_copy(update={"path": spec.store.path and storage.absolute(spec.store.path)})
    keys_file = spec.keys_file and storage.absolute(spec.keys_file)
    spec = spec.model_copy(update={"pools": pools, "store": store, "keys_file": keys_file})
    Options.parse(spec.options)
    Assignment(spec, {model: Manifest.read(model) for model in spec.models})
    return spec


def _located(spec: ServeSpec, pool: PoolSpec) -> dict[str, Any]:
    """The pool's `model` as a bundle, and the rest of its profile as `profile`."""
    try:
        profile = locate(spec.profile_of(pool)).model_dump(mode="json", exclude_defaults=True)
    except UserError as error:
        raise UserError(f"{pool.name}: {error}" if len(spec.pools) > 1 else str(error)) from None
    return {"model": profile.pop("model"), "profile": profile}


def per_language(spec: ServeSpec) -> dict[str, Any]:
    """`spec` as a config's args, with a pool that scales from zero for each target language of its model."""
    located = {key: value for key, value in _located(spec, PoolSpec()).items() if value}
    directions = Manifest.read(located["model"]).directions
    targets = sorted({target for targets in directions.values() for target in targets})
    pools = [{"languages": [tag], "min_replicas": 0, "max_replicas": 2} for tag in targets]
    args = spec.model_dump(mode="json", exclude_unset=True)
    return args | located | {"pools": args.get("pools", pools)}

"""Which pool translates which direction."""

from collections.abc import Mapping
from itertools import permutations

from manyway.bundle.manifest import Manifest
from manyway.errors import UserError
from manyway.languages import Direction, resolve
from manyway.spec.serving import ServeSpec


class Assignment:
    """A direction goes to the pool of its target, else of its source, else to the pool for all the rest.

    Only pools whose model knows both languages count, and a model trained on the direction comes first.
    """

    def __init__(self, spec: ServeSpec, manifests: Mapping[str, Manifest]) -> None:
        self._manifests = {pool.name: manifests[spec.model_of(pool)] for pool in spec.pools}
        best: dict[Direction, tuple[bool, int, str]] = {}
        for pool in spec.pools:
            manifest = self._manifests[pool.name]
            try:
                own = {resolve(tag, manifest.languages) for tag in pool.languages}
            except UserError as error:
                raise UserError(f"{pool.name} with {spec.model_of(pool)}: {error}") from None
            for source, target in permutations(manifest.languages, 2):
                claims = [target in own, source in own, not own]
                if any(claims):
                    offer = (target not in manifest.directions.get(source, ()), claims.index(True), pool.name)
                    best[source, target] = min(offer, best.get((source, target), offer))
        self.pools = {direction: name for direction, (_, _, name) in best.items()}
        self.languages = sorted({language for direction in best for language in direction})
        if spec.via:
            resolve(spec.via, self.languages)

    def model_for(self, source: str, target: str) -> Manifest | None:
        name = self.pools.get((source, target))
        return self._manifests[name] if name else None

"""A model as a system: it translates the test set."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.errors import UserError
from manyway.evaluate.faults import Mask
from manyway.evaluate.provenance import Provenance
from manyway.evaluate.suite import Case, Suite, as_line
from manyway.languages import Direction, matching
from manyway.spec.decoding import EngineSpec
from manyway.spec.profile import Profile
from manyway.text.detect import Detector
from manyway.translate.options import Options
from manyway.translate.translator import Translator
from manyway.workflows.evaluation.system import System
from manyway.workflows.evaluation.training_data import seen_by
from manyway.workflows.load import locate, open_backend, open_planner


class Model(System):
    """`settings` are fields of `EngineSpec`, and options of `Translator.translate`."""

    def __init__(self, given: Translator | Profile, settings: Mapping[str, Any]) -> None:
        self._given = given
        self._engine = EngineSpec.parse(
            {key: settings[key] for key in settings.keys() & EngineSpec.model_fields}
        )
        self._options = {key: value for key, value in settings.items() if key not in EngineSpec.model_fields}
        self._search = Options.parse(self._options | {"glossary": None})
        if isinstance(given, Translator):
            if self._engine.model_fields_set:
                raise UserError(
                    f"{', '.join(self._engine.model_fields_set)} must be given when the model is loaded"
                )
            self._planner, profile = given.planner, given.profile
        else:
            self._planner, profile = open_planner(given), given
        self.router = self._planner.router
        self._via = self._search.via and self.router.resolve(self._search.via)
        self.languages, self.fields = self.router.languages, self.router.fields
        self.detector = self._planner.detector if isinstance(self._planner.detector, Detector) else None
        self._bundles = {bundle: Manifest.read(bundle) for bundle in _bundles_of(profile)}
        main = next(iter(self._bundles.values()), None)
        self.provenance = Provenance(
            name=profile.model if profile else "a model",
            origins=tuple(manifest.origin for manifest in self._bundles.values()),
            trained_directions=sum(map(len, main.directions.values())) if main else None,
            decoding=self._decoding(profile),
        )

    def offered(self, wanted: Sequence[Direction], named: Sequence[Direction]) -> set[Direction]:
        for source, target in (map(self.router.resolve, direction) for direction in named):
            self.router.route(source, target, self._search.route, self._via)
        return {direction for direction in wanted if self.route(direction) not in (None, "kept")}

    def check(self, suite: Suite, directions: Sequence[Direction]) -> None:
        source, target = directions[0]
        self._planner.check([target], source, self._search)

    def protect(self, out: storage.Location) -> None:
        """Its outputs are in no file, so a report may go in its run_dir."""

    def route(self, direction: Direction) -> str | None:
        source, target = (matching(tag, self.languages) for tag in direction)
        route = source and target and self.router.find(source, target, self._search.route, self._via)
        return route.name if route else None

    def order(self, directions: Sequence[Direction]) -> list[Direction]:
        """Pivots from one source find their first hop in the translator's cache, which saves more."""
        return sorted(directions) if "pivot" in map(self.route, directions) else super().order(directions)

    def outputs(self, case: Case) -> list[str]:
        source, target = case.direction
        texts = case.annotated_sources if self.fields else case.sources
        results = self._translator.translate(texts, target, source, **self._options)
        return [as_line(result.text) for result in results]

    def seen(self, suite: Suite) -> dict[str, Mask]:
        return seen_by(self._bundles, suite)

    @cached_property
    def _translator(self) -> Translator:
        if isinstance(self._given, Translator):
            return self._given
        return Translator(self._planner, open_backend(self._given, self._engine))

    def _decoding(self, profile: Profile | None) -> dict[str, Any]:
        settings = {"beam": self._search.beam} | self._search.model_dump(mode="json", exclude_defaults=True)
        settings |= self._engine.model_dump(include={"precision", "shortlist"}, exclude_none=True)
        if profile:
            settings |= profile.model_dump(mode="json", exclude={"model"}, exclude_defaults=True)
        return settings | ({"glossary": "given"} if self._options.get("glossary") else {})


def _bundles_of(profile: Profile | None) -> list[str]:
    if profile is None:
        return []
    found = locate(profile)
    return [found.model, *found.ensemble, *found.rerank, *filter(None, [found.lm])]

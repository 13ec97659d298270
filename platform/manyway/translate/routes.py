"""How to get from one language to another: directly, zero-shot or through a pivot."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Protocol, Self

from manyway import languages as tags
from manyway.errors import UserError
from manyway.spec.architecture import Architecture
from manyway.spec.vocabulary import CodecSpec
from manyway.translate.options import RoutePolicy
from manyway.translate.result import RouteName

FRAME_IDS = 8
"""Room for tags, the end mark and a leading space."""
MAX_SENTENCE_BYTES = 1500


class Evidence(Protocol):
    """The dev scores of an untrained direction, in one hop and through a pivot."""

    @property
    def via(self) -> str: ...

    @property
    def direct(self) -> float: ...

    @property
    def pivot(self) -> float: ...


class Model(Protocol):
    """What routing needs of a bundle's manifest."""

    @property
    def architecture(self) -> Architecture: ...

    @property
    def codec(self) -> CodecSpec: ...

    @property
    def languages(self) -> Sequence[str]: ...

    @property
    def directions(self) -> Mapping[str, Collection[str]]: ...

    @property
    def routes(self) -> Mapping[str, Evidence]: ...


@dataclass(frozen=True, slots=True)
class Route:
    name: RouteName
    via: str | None = None


KEPT = Route("kept")


class Router:
    """`model_for(source, target)` is the model that would be handed a job in that direction, if any."""

    def __init__(self, languages: Sequence[str], model_for: Callable[[str, str], Model | None]) -> None:
        self.languages = tuple(languages)
        self.model_for = model_for
        self.find = lru_cache(maxsize=1 << 16)(self._find)
        self._resolve = lru_cache(maxsize=1024)(lambda tag: tags.resolve(tag, self.languages))

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(model.languages, lambda source, target: model)

    def resolve(self, tag: object) -> str:
        if not isinstance(tag, str):
            raise UserError(f"a language must be a tag such as 'de', not {type(tag).__name__}")
        return self._resolve(tag)

    @cached_property
    def sources(self) -> tuple[str, ...]:
        return tuple(
            source for source in self.languages if any(self._hop(source, other) for other in self.languages)
        )

    def targets_of(self, source: str) -> tuple[str, ...]:
        return tuple(target for target in self.languages if self.find(source, target) not in (None, KEPT))

    @cached_property
    def max_bytes(self) -> int:
        """A sentence of this many bytes fits every model, even at one id a byte."""
        return min([MAX_SENTENCE_BYTES, *(m.architecture.max_length - FRAME_IDS for m in self._models)])

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """What follows each word in annotated text, for the first model that was trained on any."""
        return next((fields for model in self._models if (fields := model.codec.annotation.fields)), ())

    def writers(self, target: str) -> list[Model]:
        models = (self.model_for(source, target) for source in self.sources if self._hop(source, target))
        return list({id(model): model for model in models if model}.values())

    def takes_hints(self, target: str) -> bool:
        """Whether every model that writes `target` was trained to use terms shown beside the source."""
        return all(model.codec.term_hints for model in self.writers(target))

    def is_guided(self, source: str, target: str, via: str | None) -> bool:
        """Whether each hop is made by a model that was trained to align words."""
        hops = [(source, via), (via, target)] if via else [(source, target)]
        return all((model := self.model_for(*hop)) and model.architecture.guided_alignment for hop in hops)

    def route(self, source: str, target: str, policy: RoutePolicy = "auto", via: str | None = None) -> Route:
        """Like `find`, but refuses a direction that has no route."""
        if route := self.find(source, target, policy, via):
            return route
        if self.find(source, target):
            kind = "direct route" if policy == "direct" else f"route through {via or 'a pivot'}"
            raise UserError(f"there is no {kind} from {source} to {target}; use route auto")
        reachable = ", ".join(self.targets_of(source))
        hint = (
            f"it translates {source} to {reachable}" if reachable else f"it reads {', '.join(self.sources)}"
        )
        raise UserError(f"the model cannot translate {source} to {target}; {hint}")

    def _find(
        self, source: str, target: str, policy: RoutePolicy = "auto", via: str | None = None
    ) -> Route | None:
        if source == target:
            return KEPT
        hop = self._hop(source, target)
        if policy == "direct" or (policy == "auto" and hop == Route("direct")):
            return hop
        pivots = [via] if via else self._hubs
        if policy == "auto" and (found := self._evidence(source, target)) and via in (None, found.via):
            return hop if hop and found.direct >= found.pivot else Route("pivot", found.via)
        if policy == "pivot" and pivots and pivots[0] in (source, target):
            return hop  # a text in or for the pivot language has only one hop to make
        for pivot in pivots:
            if (source, pivot) in self._trained and (pivot, target) in self._trained:
                return Route("pivot", pivot)
        return hop if policy == "auto" else None

    def _evidence(self, source: str, target: str) -> Evidence | None:
        """What the direction's model measured. That says nothing where another would make a pivot's hop."""
        model = self.model_for(source, target)
        if not model or not (found := model.routes.get(f"{source}:{target}")):
            return None
        hops = (source, found.via), (found.via, target)
        return found if all(hop in self._trained and self.model_for(*hop) is model for hop in hops) else None

    def _hop(self, source: str, target: str) -> Route | None:
        """One pass through a model. Zero-shot needs one that has read the source and written the target."""
        if (source, target) in self._trained:
            return Route("direct")
        model = self.model_for(source, target) if source != target else None
        if model and model.directions.get(source) and any(target in t for t in model.directions.values()):
            return Route("zero-shot")
        return None

    @cached_property
    def _trained(self) -> set[tags.Direction]:
        return {
            (source, target)
            for source in self.languages
            for target in self.languages
            if source != target
            and (model := self.model_for(source, target))
            and target in model.directions.get(source, ())
        }

    @cached_property
    def _models(self) -> list[Model]:
        models = (self.model_for(*direction) for direction in sorted(self._trained))
        return list({id(model): model for model in models if model}.values())

    @cached_property
    def _hubs(self) -> list[str]:
        """Pivots, in order of preference."""
        uses = Counter(language for direction in self._trained for language in direction)
        return sorted(uses, key=lambda language: (language != "en", -uses[language], language))

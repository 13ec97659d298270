"""Settings of the HTTP service: its pools of engine replicas, and its limits."""

import math
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from manyway.spec.base import LanguageTag, OneOrMany, Spec
from manyway.spec.decoding import EngineSpec
from manyway.spec.profile import Profile
from manyway.spec.store import StoreSpec

MAX_BEAM = 8

# Ray's own commands read YAML 1.1, in which an unquoted `no` is false and not Norwegian.
_NORWEGIAN = BeforeValidator(lambda given: "no" if given is False else given)
_Language = Annotated[LanguageTag, _NORWEGIAN]


def _without_model(settings: dict[str, Any]) -> dict[str, Any]:
    if "model" in settings:
        raise ValueError("give model beside profile, not inside it")
    return settings


_ProfileKeys = Annotated[dict[str, Any], AfterValidator(_without_model)]


class PoolSpec(Spec):
    languages: Annotated[OneOrMany[_Language], _NORWEGIAN] = ()
    """The pool translates into and out of these. Default: all that no other pool takes."""
    model: str | None = None
    """Default: the service's model, with the service's profile."""
    profile: _ProfileKeys = {}
    engine: EngineSpec = EngineSpec()
    cpus: float = Field(0, ge=0)
    """Cores that Ray reserves for each replica."""
    gpus: float = Field(0, ge=0, le=1)
    min_replicas: int = Field(1, ge=0)
    max_replicas: int = Field(1, ge=1)
    target_tokens: int = Field(2000, ge=1)
    """The pool wants one replica for this many source tokens in its engines."""
    grow_after: float = Field(5, ge=0)
    shrink_after: float = Field(300, ge=0)
    """Seconds for which the pool must want more, or fewer, replicas."""
    queue_characters: int = Field(50_000, ge=1)
    """For each of `max_replicas`, the text that may wait before requests get 429."""

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.min_replicas > self.max_replicas:
            raise ValueError(f"min_replicas={self.min_replicas} is above max_replicas={self.max_replicas}")
        return self

    @property
    def name(self) -> str:
        return f"pool-{self.languages[0] if self.languages else 'rest'}"


class Limits(Spec):
    """What one request may ask."""

    texts: int = Field(2000, ge=1)
    characters: int = Field(200_000, ge=1)
    """All texts together, times the number of targets."""
    seconds: float = Field(120, gt=0)
    """The deadline, unless the request sets a shorter one."""

    @property
    def body_bytes(self) -> int:
        """Room for the largest request, even with every character escaped as a surrogate pair."""
        return 12 * self.characters + 64 * self.texts + 4096


class Rates(Spec):
    """What one API key may use."""

    requests_per_minute: int = Field(6000, ge=1)
    characters_per_minute: int = Field(2_000_000, ge=1)


class ServeSpec(Spec):
    model: str
    """A bundle, a run_dir or a profile's file."""
    profile: _ProfileKeys = {}
    """Fields of `Profile`, such as `ensemble`. They override those of a profile's file."""
    pools: tuple[PoolSpec, ...] = Field((PoolSpec(),), min_length=1)
    beam: int = Field(4, ge=1, le=MAX_BEAM)
    route: Literal["auto", "direct", "pivot"] = "auto"
    via: _Language | None = None
    """The pivot language. A request may override `beam`, `route` and `via`."""
    placeholders: OneOrMany[str] = ()
    """Regular expressions for more that must come out unchanged. Requests may not bring their own."""
    cache: int = Field(10_000, ge=0)
    """Translated sentences that each gateway remembers."""
    gateways: int = Field(1, ge=1)
    limits: Limits = Limits()
    rates: Rates = Rates()
    store: StoreSpec = StoreSpec()
    keys_file: str | None = None
    """A YAML file of API keys. The keys themselves are not settings, because Ray logs settings."""

    @model_validator(mode="after")
    def _check_pools(self) -> Self:
        claims = Counter(tag for pool in self.pools for tag in pool.languages or ["all the rest"])
        if twice := [tag for tag, count in claims.items() if count > 1]:
            raise ValueError(f"pools: {twice[0]} is given to more than one pool")
        return self

    def model_of(self, pool: PoolSpec) -> str:
        return pool.model or self.model

    def profile_of(self, pool: PoolSpec) -> Profile:
        return Profile.of(self.model_of(pool), **({} if pool.model else self.profile) | pool.profile)

    def engine_of(self, pool: PoolSpec, cores: int) -> EngineSpec:
        """Without `threads` or `cpus`, all the replicas that there may be share one machine's cores."""
        share = max(1, cores // sum(each.max_replicas for each in self.pools))
        return pool.engine.model_copy(
            update={"threads": pool.engine.threads or math.ceil(pool.cpus) or share}
        )

    @property
    def options(self) -> dict[str, Any]:
        """The settings that are options of each translation."""
        return {"beam": self.beam, "route": self.route, "via": self.via, "placeholders": self.placeholders}

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(map(self.model_of, self.pools)))

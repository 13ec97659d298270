"""The models that decode together, and what they must have in common."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from torch import Tensor

from manyway import storage
from manyway.bundle.manifest import Defaults, Manifest
from manyway.bundle.weights import load_network, read_weight
from manyway.errors import UserError
from manyway.model.network import Network
from manyway.spec.decoding import Precision
from manyway.text.codec import Codec

Read = Callable[[Tensor], Tensor]
"""Gives one of the network's weights for a single reading, such as from a mapping that ends with it."""

_WRITING = {
    "reverse": "vocabulary.reverse",
    "case": "vocabulary.case",
    "interleave": "data.annotation.interleave",
    "tree": "data.annotation.tree",
}
_READING = {
    "family": "its family",
    "target_tag": "vocabulary.target_tag",
    "source_tag": "vocabulary.source_tag",
    "input": "data.annotation.input",
}
"""Settings of a codec that change what a network writes, or reads, and their names in a recipe."""


@dataclass(frozen=True)
class Model:
    network: Network
    codec: Codec
    name: str = "the model"
    read: Read = Tensor.detach
    defaults: Defaults | None = None
    """The bundle's."""
    precision: Precision | None = None
    """On a CPU, in place of the engine's."""
    targets: Collection[str] | None = None
    """The languages that it was trained to write. Default: all."""
    weight: float = 1.0

    @classmethod
    def open(cls, location: storage.Location, weight: float = 1.0) -> Self:
        folder = storage.fetch(location)
        manifest = Manifest.read(folder)
        network = load_network(folder, manifest.architecture)
        names = {id(tensor): name for name, tensor in network.named_parameters()}
        return cls(
            network,
            Codec.load(folder, manifest.codec, manifest.languages),
            str(location),
            lambda tensor: read_weight(folder, names[id(tensor)]),
            manifest.defaults,
            targets={target for targets in manifest.directions.values() for target in targets},
            weight=weight,
        )

    def writes(self, language: str) -> bool:
        return self.targets is None or language in self.targets


@dataclass(frozen=True)
class Models:
    """The probabilities of the `ensemble` are averaged. Its first model's codec serves them all."""

    ensemble: Sequence[Model]
    lm: Model | None = None

    def __post_init__(self) -> None:
        main, *others = self.ensemble
        for model in self.ensemble if others or self.lm else ():
            if model.network.shape.is_language_model:
                raise UserError(
                    f"{model.name} is a language model: it can only be the lm of a translation model"
                )
        for model in others:
            _check_match(main, model, "an ensemble", _WRITING | _READING)
            if model.codec.spec.annotation.input and not _same_factors(main.codec, model.codec):
                raise UserError(
                    f"{model.name} and {main.name} cannot be an ensemble: their input factors differ"
                )
        if self.lm:
            if not self.lm.network.shape.is_language_model:
                raise UserError(f"lm is {self.lm.name}, which is a translation model, not a language model")
            _check_match(main, self.lm, "fused", _WRITING)

    @property
    def all(self) -> list[Model]:
        return [*self.ensemble, *filter(None, [self.lm])]

    @cached_property
    def adapter_languages(self) -> tuple[str, ...]:
        """A request names an adapter by its place here, and none by the place after the last."""
        return tuple(
            {language: 0 for model in self.all for language in model.network.shape.adapter_languages}
        )

    @cached_property
    def max_length(self) -> int:
        return min(model.network.shape.max_length for model in self.all)

    def with_own_precisions(self) -> Self:
        """Each translation model in its bundle's choice. The language model's errors count for little."""
        ensemble = [
            replace(model, precision=model.defaults.precision if model.defaults else None)
            for model in self.ensemble
        ]
        return replace(self, ensemble=ensemble)

    def writers(self, target: str) -> tuple[int, ...]:
        """The places of the models that count for that language, or else the first."""
        return tuple(n for n, model in enumerate(self.ensemble) if model.weight and model.writes(target)) or (
            0,
        )


def _check_match(main: Model, other: Model, role: str, settings: dict[str, str]) -> None:
    refusal = f"{other.name} and {main.name} cannot be {role}"
    own, theirs = (
        model.codec.spec.model_dump() | model.codec.spec.annotation.model_dump() for model in (main, other)
    )
    for key, name in settings.items():
        if own[key] != theirs[key]:
            raise UserError(f"{refusal}: they differ in {name}")
    ids, other_ids = (
        (list(m.codec.vocabulary.pieces), m.network.shape.vocabulary_size) for m in (main, other)
    )
    if ids != other_ids:
        raise UserError(
            f"{refusal}: their vocabularies differ; train one with vocabulary.like set to the other"
        )


def _same_factors(a: Codec, b: Codec) -> bool:
    return a.spec.annotation.fields == b.spec.annotation.fields and a.factors.values == b.factors.values

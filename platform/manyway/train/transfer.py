"""What a network takes from trained ones, and which of that stays as it is."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.bundle.weights import read_weight
from manyway.model.build import parameter_shapes
from manyway.spec.architecture import Architecture
from manyway.spec.training import PARTS, ModelSpec, TrainSpec
from manyway.text.codec import Codec
from manyway.train import cost
from manyway.train.settings import Run, frozen_parts

_EMBEDDINGS = ("embedding", "output_bias")


class Inheritance:
    """A child's tables keep the parent's rows first: pieces by id, and adapters by language."""

    def __init__(self, model: ModelSpec, train: TrainSpec, shape: Architecture, codec: Codec) -> None:
        self._model, self._parts, self._shape, self._codec = model, frozen_parts(train, shape), shape, codec
        self._sizes = parameter_shapes(self._shape)
        self.parent = Manifest.read(model.parent) if model.parent else None
        self._old_sizes = parameter_shapes(self.parent.architecture) if self.parent else {}

    @classmethod
    def of(cls, run: Run, codec: Codec) -> Self:
        return cls(run.model, run.settings, run.identity.choices.architecture, codec)

    @property
    def keeps_old_languages(self) -> bool:
        """Whether translation among the parent's languages stays exactly as it is."""
        return self._adds_to_frozen and all(
            name in self._old_sizes or _is_adapter(name) for name in self._sizes
        )

    def is_frozen(self, name: str) -> bool:
        return cost.is_fused(name) or (self._holds(name) and self._old_sizes[name] == self._sizes[name])

    def held_rows(self, name: str) -> int:
        """How many of the first rows of a weight that learns must not move."""
        return self._old_sizes[name][0] if self._holds(name) else 0

    def weight(self, name: str, fresh: Callable[[], Tensor]) -> Tensor:
        """What a weight starts as. `fresh` gives the value that it was built with."""
        if self._model.language_model and cost.is_fused(name):
            return read_weight(storage.fetch(self._model.language_model), name.partition(".")[2]).float()
        if not self._model.parent or name not in self._old_sizes:
            return fresh()
        old = read_weight(storage.fetch(self._model.parent), name).float()
        if old.shape == self._sizes[name]:
            return old
        grown = fresh().to("cpu", copy=True)
        grown[: len(old)] = old
        for row, alike in self._likenesses(name, len(old)).items():
            grown[row] = old[torch.tensor(alike)].mean(0)
        return grown

    @cached_property
    def _adds_to_frozen(self) -> bool:
        is_frozen = self._parts >= PARTS
        return bool(is_frozen and self.parent and len(self._codec.languages) > len(self.parent.languages))

    def _holds(self, name: str) -> bool:
        if name not in self._old_sizes:
            return False
        if _is_adapter(name):
            return self._adds_to_frozen
        if name.startswith("encoder"):
            return "encoder" in self._parts
        return ("embedding" if name.endswith(_EMBEDDINGS) else "decoder") in self._parts

    def _likenesses(self, name: str, old_rows: int) -> dict[int, list[int]]:
        """For a new row, the old ones whose mean it starts as."""
        if not _is_adapter(name):
            return self._codec.initialisers(old_rows)
        row, listed = self._shape.adapter_of, self._shape.adapter_languages
        added = self._codec.spec.growths[-1].languages
        return {row(new): [row(old)] for new, old in added.items() if old and old in listed}


def _is_adapter(name: str) -> bool:
    return ".adapters." in name

"""What a caller may choose about a translation."""

from functools import cached_property
from typing import Literal, Self

from pydantic import Field, InstanceOf, model_validator

from manyway.spec.base import OneOrMany
from manyway.spec.decoding import SearchSpec
from manyway.translate.glossary import Glossary
from manyway.translate.patterns import MAX_PATTERNS, compile_pattern

RoutePolicy = Literal["auto", "direct", "pivot"]
MAX_TAGS = 4


class Options(SearchSpec):
    route: RoutePolicy = "auto"
    """`auto` pivots where the direction was not trained, unless one hop did as well on dev data."""
    via: str | None = None
    """The pivot language. Default: English, or else the language with the most trained directions."""
    mbr: int | None = Field(None, ge=2, le=32)
    """Find this many candidates, and rank them by their mean chrF against one another."""
    split: bool = True
    """Off: each line is one sentence."""
    one_document: bool = False
    """The texts of a call belong together, so each helps to detect the others' language."""
    placeholders: OneOrMany[str] = Field((), max_length=MAX_PATTERNS)
    """Regular expressions for more that must come out unchanged."""
    glossary: InstanceOf[Glossary] | None = None
    glossary_mode: Literal["enforce", "inline"] = "enforce"
    """`inline` only shows the terms to a model that was trained to use them."""
    tags: OneOrMany[str] = Field((), max_length=MAX_TAGS)
    """Sentence-level tags that the model was trained with, such as a domain or a formality."""
    annotated: bool | None = None
    """Texts are `word|lemma|tag`. Default: those that look so, if the model was trained on annotation."""

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if not self.sample and (self.top_k, self.top_p, self.temperature) != (None, 1, 1):
            raise ValueError("top_k, top_p and temperature apply only with sample")
        if self.mbr and self.mbr < self.n_best:
            raise ValueError(f"n_best ({self.n_best}) cannot exceed mbr ({self.mbr})")
        if self.via and self.route == "direct":
            raise ValueError("via names a pivot, which route=direct rules out")
        for pattern in self.placeholders:
            compile_pattern(pattern)
        return self

    @cached_property
    def search(self) -> SearchSpec:
        """The search that gives the translation. The beam is at least as wide as the list asked of it."""
        wanted = self.mbr or self.n_best
        given = {name: getattr(self, name) for name in SearchSpec.model_fields}
        beam = self.beam if self.sample else max(self.beam, wanted)
        align = bool(
            self.align or self.over_penalty or self.under_penalty
        )  # a penalty also reports omissions
        return SearchSpec(**given | {"n_best": wanted, "beam": beam, "align": align})

    @cached_property
    def plain(self) -> SearchSpec:
        """The search for a first hop or a probe, which wants the one best translation."""
        shared = {"length_penalty", "lm_weight", "over_penalty", "under_penalty", "align"}
        return SearchSpec(beam=self.beam, **self.search.model_dump(include=shared))

"""What is known about a system, and the ways in which comparing two would not be like for like."""

import math
from typing import Any

from manyway.spec.base import Spec

BUDGET_TOLERANCE = 0.05
"""Budgets within this share of each other count as equal."""


class Provenance(Spec):
    name: str
    origins: tuple[dict[str, Any], ...] = ()
    """The `origin` of each bundle that decodes, the main one first. None for another system's files."""
    trained_directions: int | None = None
    decoding: dict[str, Any] | None = None
    """The settings that shape the output, where they are not the defaults."""

    @property
    def origin(self) -> dict[str, Any]:
        return self.origins[0] if self.origins else {}

    @property
    def flops(self) -> float | None:
        """Of training all of its models, and their parents."""
        if not self.origins or not all("flops" in origin for origin in self.origins):
            return None
        return sum(origin["flops"] + (origin.get("parent_flops") or 0) for origin in self.origins)

    @property
    def tokens(self) -> int:
        return sum(origin.get("target_tokens", 0) for origin in self.origins)


def unfairness(a: Provenance, b: Provenance) -> list[str]:
    """Plain sentences, one for each cause of a difference that a reader might overlook."""
    if a.flops is None or b.flops is None:
        unknown = " and ".join(label for label, side in (("A", a), ("B", b)) if side.flops is None)
        found = [f"There is no record of the training of {unknown}, so budgets and data may differ."]
    else:
        found = [*_budgets(a, b), *_data(a, b)]
    if a.decoding is not None and b.decoding is not None and (keys := differences(a.decoding, b.decoding)):
        listed = "; ".join(f"{key} is {first} for A and {second} for B" for key, first, second in keys)
        found.append(f"Decoding differs: {listed}.")
    return found


def differences(a: dict[str, Any], b: dict[str, Any]) -> list[tuple[str, Any, Any]]:
    """The keys whose values differ, with both."""
    a, b = ({key: value for key, value in side.items() if value is not None} for side in (a, b))
    keys = [key for key in sorted(a.keys() | b.keys()) if a.get(key) != b.get(key)]
    return [(key, a.get(key, "the default"), b.get(key, "the default")) for key in keys]


def _budgets(a: Provenance, b: Provenance) -> list[str]:
    gaps = []
    for what, first, second, unit in (
        ("compute", a.flops or 0, b.flops or 0, "{:.2e} FLOPs"),
        ("target tokens", a.tokens, b.tokens, "{:,}"),
    ):
        if not math.isclose(first, second, rel_tol=BUDGET_TOLERANCE):
            less, more = sorted([first, second])
            gaps.append(
                f"{'A' if first > second else 'B'} had {more / max(less, 1):.2f} times the {what} "
                f"({unit.format(more)} against {unit.format(less)})"
            )
    return [f"Budgets differ: {', and '.join(gaps)}. That alone can explain a gain."] if gaps else []


def _data(a: Provenance, b: Provenance) -> list[str]:
    found = []
    # `sources` follows the text alone; `data` also changes with the vocabulary.
    key = "sources" if all("sources" in origin for origin in (*a.origins, *b.origins)) else "data"
    if {origin.get(key) for origin in a.origins} != {origin.get(key) for origin in b.origins}:
        what = "text" if key == "sources" else "text, or with another vocabulary"
        found.append(f"Training data differ: A and B were trained on different {what}.")
    if a.trained_directions != b.trained_directions:
        found.append(
            f"Training directions differ: A had {a.trained_directions:,}, and B {b.trained_directions:,}."
        )
    parents = [side.origin.get("recipe", {}).get("model.parent") for side in (a, b)]
    if parents[0] != parents[1]:
        first, second = ("scratch" if parent is None else "a parent model" for parent in parents)
        second = "another" if first == second else second
        found.append(f"Starting points differ: A was trained from {first}, and B from {second}.")
    return found

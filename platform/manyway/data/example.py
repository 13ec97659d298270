"""One sentence pair on its way from a shard to a batch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from manyway.languages import Direction


@dataclass(slots=True)
class Example:
    """`source` and `target` are pieces, with no language tag or end mark."""

    direction: Direction
    source: list[int]
    target: list[int]
    tags: tuple[str, ...] = ()
    source_factors: NDArray[np.integer] | None = None
    """`[source, factors]`."""
    target_factors: NDArray[np.integer] | None = None
    """`[target, factors]`."""
    links: NDArray[np.bool_] | None = None
    """`[target, source]`: whether two pieces belong to aligned words."""
    heads: NDArray[np.integer] | None = None
    """For each source piece, the first piece of its word's dependency head, or -1."""

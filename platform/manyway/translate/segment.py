"""Text with inline markup, as documents hand it over and get it back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Mark:
    """A piece of markup, whose content the caller keeps.

    `open` and `close` with one id go round words, and nest well. A `point` is invisible and may sit inside a
    word. A `word` stands for something that is read but not translated, such as code or a picture.
    """

    kind: Literal["open", "close", "point", "word"]
    id: int


Segment = str | tuple[str | Mark, ...]
Input = Segment | Mapping[str, str]
"""A mapping holds one text in several languages, each under its tag."""

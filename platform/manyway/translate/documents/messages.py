"""JSON message files: flat or nested, Chrome's, FormatJS's and Flutter's ARB."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from manyway import languages
from manyway.errors import UserError
from manyway.translate.documents.base import TextDocument
from manyway.translate.documents.limits import MAX_DEPTH, check_depth
from manyway.translate.documents.passage import Passage

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_COMMENT = re.compile(rf"{_STRING.pattern}?|(//[^\n]*+|/\*.*?(?:\*/|\Z))", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING.pattern}?|(,)(?=\s*+[]}}])", re.DOTALL)
_TEXT_KEYS = {"message", "defaultMessage"}
_DESCRIPTOR_KEYS = _TEXT_KEYS | {"description", "placeholders", "id"}
_LOCALE = "@@locale"


class Messages(TextDocument):
    media_type = "application/json"

    def _parse(self, text: str) -> None:
        strict = _LAST_COMMA.sub(_blanked, _COMMENT.sub(_blanked, text))
        try:
            tree = json.loads(strict, object_pairs_hook=tuple, parse_int=float)
        except json.JSONDecodeError as error:
            raise UserError(f"line {error.lineno}: not JSON: {error.msg}") from None
        except RecursionError:
            check_depth(MAX_DEPTH + 1)
        read = 0
        for found, (key, value) in zip(_STRING.finditer(strict), _strings(tree, "", 0), strict=True):
            if key is not None:
                self.parts.append(text[read : found.start()])
                read = found.end()
                if key == _LOCALE:
                    self.source = languages.parse(value)
                    self.parts.append(json.dumps(self.request.target.replace("-", "_")))
                else:
                    self.parts.append(partial(_literal, self.add([value]), found[0]))
        self.parts.append(text[read:])


def _blanked(found: re.Match[str]) -> str:
    """Chrome and many editors allow comments and trailing commas. Spaces in their place keep every offset."""
    return re.sub(".", " ", found[1]) if found[1] else found[0]


def _strings(node: Any, key: str | None, depth: int) -> Iterator[tuple[str | None, str]]:
    """Every string in the order of the file, with its key if it is a message. Objects are tuples of pairs."""
    check_depth(depth)
    if isinstance(node, str):
        yield key, node
    elif isinstance(node, list):
        for item in node:
            yield from _strings(item, key, depth + 1)
    elif isinstance(node, tuple):
        names = {name for name, _ in node}
        described = 0 < depth <= 1 and names & _TEXT_KEYS and names <= _DESCRIPTOR_KEYS
        for name, value in node:
            yield None, name
            about = name.startswith("@") or name == "$schema" or (described and name not in _TEXT_KEYS)
            wanted = key is not None and (not about or (name == _LOCALE and not depth))
            yield from _strings(value, name if wanted else None, depth + 1)


def _literal(passage: Passage, original: str) -> str:
    return json.dumps(passage.text, ensure_ascii=False) if passage.changed else original

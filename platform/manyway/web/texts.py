"""Texts that may hold markup or name stored glossaries, for every API."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

from manyway.errors import UserError
from manyway.translate.assemble import MAX_WARNINGS
from manyway.translate.documents import Fragment, open_fragment
from manyway.translate.result import Translation
from manyway.web.access import Client
from manyway.web.service import Service
from manyway.web.store.glossaries import Glossaries
from manyway.web.store.shelf import owner_of


@dataclass(frozen=True)
class Markup:
    """The arguments of `open_fragment`."""

    markup: Literal["html", "xml"]
    keep_lines: bool = False
    ignore_tags: Sequence[str] = ()
    splitting_tags: Sequence[str] = ()
    non_splitting_tags: Sequence[str] = ()
    outline_detection: bool = True

    def open(self, texts: Sequence[str]) -> list[Fragment]:
        return [open_fragment(text, **vars(self)) for text in texts]


async def translate_texts(
    service: Service,
    client: Client | None,
    texts: Sequence[str],
    targets: Sequence[str],
    source: str | None = None,
    seconds: float | None = None,
    *,
    markup: Markup | None = None,
    glossaries: Sequence[str] = (),
    **options: Any,
) -> list[list[Translation]]:
    """Like `Service.translate`. With `markup`, the results are in that markup, with no alternatives."""
    if glossaries:
        if len(targets) != 1:
            raise UserError("a glossary serves one target language in a request")
        stored = Glossaries(service.spec.store)
        options["glossary"] = await stored.for_use(owner_of(client), glossaries, source, targets[0])
    if markup is None:
        return await service.translate(client, texts, targets, source, seconds, **options)
    service.check_size(texts, len(targets))
    fragments = await asyncio.to_thread(markup.open, texts)
    segments = [segment for fragment in fragments for segment in fragment.segments]
    options |= {"n_best": 1, "one_document": len(texts) == 1}
    rows = await service.translate(client, segments, targets, source, seconds, **options)

    def render(target: str, row: list[Translation]) -> list[Translation]:
        results = iter(row)
        blank = Translation("", source and service.router.resolve(source), service.router.resolve(target))
        return [_render(each, list(islice(results, len(each.segments))), blank) for each in fragments]

    return await asyncio.to_thread(lambda: list(map(render, targets, rows)))


def _render(fragment: Fragment, results: list[Translation], blank: Translation) -> Translation:
    whole = summary(results) if results else blank
    return replace(whole, text=fragment.render([result.segment for result in results]))


def summary(results: Sequence[Translation]) -> Translation:
    """The longest result that was translated, with the warnings of all."""
    main = max(results, key=lambda result: (result.route != "kept", len(result.text)))
    warnings = dict.fromkeys(warning for result in results for warning in result.warnings)
    return replace(main, warnings=tuple(islice(warnings, MAX_WARNINGS)))

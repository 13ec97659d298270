"""Texts that may hold markup or name stored glossaries, for every API."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Any, Literal

from manyway.errors import UserError
from manyway.translate.assemble import MAX_WARNINGS
from manyway.translate.documents import Fragment, open_fragment
from manyway.translate.result import Translation, named_warnings
from manyway.translate.segment import Segment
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


@cache
def glossaries_of(service: Service) -> Glossaries:
    """One for all the APIs, since it keeps glossaries ready."""
    return Glossaries(service.spec.store)


async def translate_texts(
    service: Service,
    client: Client | None,
    texts: Sequence[str | Mapping[str, str]],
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
        stored = glossaries_of(service)
        options["glossary"] = await stored.for_use(owner_of(client), glossaries, source, targets[0])
    if markup is None:
        return await service.translate(client, texts, targets, source, seconds, **options)
    strings = [text for text in texts if isinstance(text, str)]
    if len(strings) < len(texts) or options.get("align"):
        raise UserError("markup goes with neither align nor texts in several languages")
    service.check_size(texts, len(targets))
    fragments = await asyncio.to_thread(markup.open, strings)
    segments = [segment for fragment in fragments for segment in fragment.segments]
    options |= {"n_best": 1, "one_document": len(texts) == 1}
    rows = await service.translate(client, segments, targets, source, seconds, **options)

    def render(target: str, row: list[Translation]) -> list[Translation]:
        results = iter(row)
        blank = Translation("", source and service.router.resolve(source), service.router.resolve(target))
        return [_render(each, list(islice(results, len(each.segments))), blank) for each in fragments]

    return await asyncio.to_thread(lambda: list(map(render, targets, rows)))


def _render(fragment: Fragment, results: list[Translation], blank: Translation) -> Translation:
    whole = summary(fragment.segments, results) or blank
    return replace(whole, text=fragment.render([result.segment for result in results]))


def summary(segments: Sequence[Segment], results: Sequence[Translation]) -> Translation | None:
    """The longest result that was translated, with the first warnings of all."""
    if len(results) < 2:
        return next(iter(results), None)
    warnings = named_warnings(segments, results)
    if (more := len(warnings) - MAX_WARNINGS) > 0:
        warnings[MAX_WARNINGS:] = [f"and {more:,} more"]
    main = max(results, key=lambda result: (result.route != "kept", len(result.text)))
    return replace(main, warnings=tuple(warnings))

"""Real text and a model's translations of it, filtered, as a corpus that training can read."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import median
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
from pydantic import BaseModel

from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.data.formats.base import text_schema
from manyway.data.synthetic import BACKTRANSLATED, SyntheticManifest
from manyway.errors import UserError
from manyway.evaluate.faults import FaultFinder
from manyway.translate.result import Translation
from manyway.translate.translator import Translator
from manyway.workflows.chunks import Chunks, Part, Spread, Work

LENGTH_FACTOR = 2.0
"""How much longer or shorter than is usual for its direction a translation may be."""
_LENGTH_SLACK = 10  # characters added to both sides, since short texts vary most

Use = Literal["back-translation", "distillation"]
"""Whether the real side is trained as the target or as the source."""


class Tally(BaseModel):
    kept: int = 0
    dropped: Counter[str] = Counter()

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(kept=self.kept + other.kept, dropped=self.dropped + other.dropped)

    def __str__(self) -> str:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.most_common())
        return f"kept {self.kept:,} pairs; dropped {reasons or 'none'}"


@dataclass(frozen=True)
class _Pairs(Chunks):
    def render(self, parts: list[Part], results: list[list[Translation]], translator: Translator) -> bytes:
        rendered = []
        for part, translations in zip(parts, results, strict=True):
            reasons = list(
                _reasons(part, translations, FaultFinder(part.target, translator.planner.detector))
            )
            kept = [
                (text, result.text)
                for text, result, reason in zip(part.texts, translations, reasons, strict=True)
                if not reason
            ]
            rendered.append((part.source, part.target, part.tags, kept, Counter(filter(None, reasons))))
        return json.dumps(rendered, ensure_ascii=False).encode()


def _reasons(part: Part, results: Sequence[Translation], finder: FaultFinder) -> Iterator[str | None]:
    """For each translation, why it is dropped, if it is."""
    pairs = list(zip(part.texts, results, strict=True))
    ratios = [(len(result.text) + _LENGTH_SLACK) / (len(text) + _LENGTH_SLACK) for text, result in pairs]
    usual = median(ratios)
    for (text, result), ratio in zip(pairs, ratios, strict=True):
        if result.text.casefold() == text.casefold():
            yield "copied"
        elif result.warnings:
            yield "with a warning"
        elif not 1 / LENGTH_FACTOR <= ratio / usual <= LENGTH_FACTOR:
            yield "of an unlikely length"
        else:
            yield None if finder.is_target(result.text) else "in another language"


def synthesise(
    work: Work, use: Use, texts: Iterable[Sequence[Part]], out: str, spread: Spread, about: dict[str, Any]
) -> Tally:
    """Publish under `out` a corpus for each real language and set of tags, unless it is there already."""
    out, others = storage.absolute(out), defaultdict[str, set[str]](set)

    def noted() -> Iterator[Sequence[Part]]:
        for parts in texts:
            for part in parts:
                others[_name(part.source, part.tags)] |= {str(part.source), part.target}
            yield parts

    chunks = _Pairs(work, f"{out}.manyway-chunks")
    names, missing = chunks.cut(noted())
    if not names:
        raise UserError("there is no text to translate")
    digest = xxhash.xxh3_128_hexdigest(" ".join(names).encode())
    folders = {name: storage.join(out, name) for name in others}
    if any(_provenance(folder).get("digest") != digest for folder in folders.values()):
        chunks.finish(missing, spread)
        provenance = {"use": use, "digest": digest, **about, **_describe(chunks.work)}
        _publish(chunks.outputs(names), use, folders, others, provenance)
    chunks.discard()
    return sum((Tally.model_validate(_provenance(folder)) for folder in folders.values()), Tally())


def _publish(
    outputs: Iterable[bytes],
    use: Use,
    folders: dict[str, str],
    languages: dict[str, set[str]],
    provenance: dict[str, Any],
) -> None:
    tallies = defaultdict[str, Tally](Tally)
    with ExitStack() as stack:
        drafts = {name: stack.enter_context(storage.publish(folder)) for name, folder in folders.items()}
        writers = {
            name: stack.enter_context(
                pq.ParquetWriter(draft / "pairs.parquet", text_schema(sorted(languages[name])))
            )
            for name, draft in drafts.items()
        }
        for output in outputs:
            rows = defaultdict[str, list[dict[str, str]]](list)
            for real, other, tags, kept, dropped in json.loads(output):
                rows[_name(real, tags)] += [{real: text, other: translation} for text, translation in kept]
                tallies[_name(real, tags)] += Tally(kept=len(kept), dropped=dropped)
            for name, some in rows.items():
                writers[name].write_table(pa.Table.from_pylist(some, writers[name].schema))
        if not (total := sum(tallies.values(), Tally())).kept:
            raise UserError(f"the model gave no usable translation: {total}")
        for name, draft in drafts.items():
            real, *tags = name.split("+")
            is_back = use == "back-translation"
            manifest = SyntheticManifest(
                real=real,
                directions=(f"*:{real}" if is_back else f"{real}:*",),
                tags=(BACKTRANSLATED,) if is_back else tuple(tags),
                provenance=provenance | tallies[name].model_dump(),
            )
            storage.write_manifest(draft, manifest)


def _name(real: str | None, tags: Sequence[str]) -> str:
    return "+".join([str(real), *tags])


def _provenance(folder: str) -> dict[str, Any]:
    return storage.read_manifest(folder, SyntheticManifest).provenance if storage.is_published(folder) else {}


def _describe(work: Work) -> dict[str, Any]:
    model = Manifest.read(work.profile.model)
    return {
        "models": work.profile.model_dump(mode="json", exclude_defaults=True),
        "model_data": model.origin.get("data"),
        "model_licence": model.licence,
        "search": work.options.search.model_dump(mode="json", exclude_defaults=True),
    }

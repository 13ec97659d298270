"""The blocking interface: a planner, driven against one backend."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from os import PathLike
from typing import Any, overload

from manyway.errors import UserError
from manyway.translate.backend import Backend, Job
from manyway.translate.glossary import Glossary
from manyway.translate.glossary_files import read_glossary
from manyway.translate.options import Options
from manyway.translate.passage import check_segments, check_texts
from manyway.translate.planner import Planner
from manyway.translate.result import Translation
from manyway.translate.segment import Segment


class Translator:
    def __init__(self, planner: Planner, backend: Backend) -> None:
        self.planner = planner
        self.backend = backend

    @property
    def languages(self) -> tuple[str, ...]:
        return self.planner.router.languages

    @overload
    def translate(
        self, texts: Iterable[Segment], to: str, source: str | None = None, beam: int = 4, **options: Any
    ) -> list[Translation]: ...

    @overload
    def translate(
        self,
        texts: Iterable[Segment],
        to: Sequence[str],
        source: str | None = None,
        beam: int = 4,
        **options: Any,
    ) -> dict[str, list[Translation]]: ...

    def translate(
        self,
        texts: Iterable[Segment],
        to: str | Sequence[str],
        source: str | None = None,
        beam: int = 4,
        *,
        prefix: str | Iterable[str] | None = None,
        **options: Any,
    ) -> list[Translation] | dict[str, list[Translation]]:
        """One result for each text, in order; with a list of targets, such a list for each, under its name.

        `source` is detected for each sentence unless it is given. `prefix` is how a translation must start:
        one string for all, or one for each text. `options` are the fields of `Options`; `glossary` may
        also be a file, or a dict of terms and their translations.
        """
        texts = list(check_segments(texts))
        if isinstance(glossary := options.get("glossary"), str | PathLike):
            options["glossary"] = read_glossary(glossary)
        elif isinstance(glossary, Mapping):
            options["glossary"] = Glossary.of(glossary.items())
        targets: list[Any] = list(to) if isinstance(to, list | tuple) else [to]
        prefixes = [prefix] * len(texts) if isinstance(prefix, str) else prefix
        steps = self.planner.translate(texts, targets, source, _options(beam=beam, **options), prefixes)
        try:
            jobs = next(steps)
            while True:
                jobs = steps.send(self.backend.run(jobs))
        except StopIteration as finished:
            results = finished.value
        return results[0] if isinstance(to, str) else dict(zip(targets, results, strict=True))

    def score(
        self,
        texts: Iterable[str],
        translations: Iterable[str],
        to: str,
        source: str | None = None,
        length_penalty: float = 1.0,
    ) -> list[float | None]:
        """The model's log-probability of each translation, divided by its length to `length_penalty`.

        Each pair is scored whole and in one hop, as given. It has no score if a side is blank or
        too long for the model.
        """
        texts, translations = check_texts(texts), check_texts(translations, "translation")
        if len(texts) != len(translations):
            raise UserError(f"{len(texts)} texts need as many translations, not {len(translations)}")
        options = _options(length_penalty=length_penalty, route="direct")
        (target,), source, _ = self.planner.check([to], source, options)
        if source == target:
            raise UserError(f"the source and the target are both {target}")
        scores: list[float | None] = [None] * len(texts)
        fitting = {}
        for index, pair in enumerate(zip(texts, translations, strict=True)):
            text, translation = (side.strip() for side in pair)
            if text and translation:
                job = Job(text, source or self._source_of(text, target), target, options.search)
                if max(len(text.encode()), len(translation.encode())) <= self.planner.router.max_bytes:
                    fitting[index] = job, translation
                else:
                    with suppress(UserError):  # only the engine knows whether it fits
                        (scores[index],) = self.backend.score([job], [translation])
        if fitting:
            jobs, given = zip(*fitting.values(), strict=True)
            for index, score in zip(fitting, self.backend.score(jobs, given), strict=True):
                scores[index] = score
        return scores

    def _source_of(self, text: str, target: str) -> str:
        detector, router = self.planner.detector, self.planner.router
        ranked = (detector.languages[index] for index in (-detector.evidence(text)).argsort(kind="stable"))
        return next(other for other in ranked if other != target and router.find(other, target, "direct"))


def _options(**given: Any) -> Options:
    try:
        return _parse_options(**given)
    except TypeError:  # a value that cannot be hashed, such as a list
        return Options.parse(given)


@lru_cache(maxsize=32, typed=True)
def _parse_options(**given: Any) -> Options:
    return Options.parse(given)

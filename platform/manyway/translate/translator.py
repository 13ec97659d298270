"""The blocking interface: a planner, driven against one backend."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from os import PathLike
from typing import Any, overload

from manyway.errors import UserError
from manyway.spec.profile import Profile
from manyway.translate import annotated
from manyway.translate.backend import Backend, Job
from manyway.translate.glossary import Glossary
from manyway.translate.glossary_files import read_glossary
from manyway.translate.inline import text_of
from manyway.translate.options import Options
from manyway.translate.pairs import Alignment, Pair, align_pairs, ask
from manyway.translate.passage import check_inputs, check_texts
from manyway.translate.planner import Planner
from manyway.translate.result import Translation
from manyway.translate.routes import KEPT
from manyway.translate.segment import Input
from manyway.translate.sources import by_language

SCORING_OPTIONS = {
    "length_penalty",
    "lm_weight",
    "over_penalty",
    "under_penalty",
    "tags",
    "annotated",
    "align",
    "route",
}


class Translator:
    def __init__(self, planner: Planner, backend: Backend, profile: Profile | None = None) -> None:
        self.profile = profile
        self.planner = planner
        self.backend = backend

    @property
    def languages(self) -> tuple[str, ...]:
        return self.planner.router.languages

    @overload
    def translate(
        self, texts: Iterable[Input], to: str, source: str | None = None, beam: int = 4, **options: Any
    ) -> list[Translation]: ...

    @overload
    def translate(
        self,
        texts: Iterable[Input],
        to: Sequence[str],
        source: str | None = None,
        beam: int = 4,
        **options: Any,
    ) -> dict[str, list[Translation]]: ...

    def translate(
        self,
        texts: Iterable[Input],
        to: str | Sequence[str],
        source: str | None = None,
        beam: int = 4,
        *,
        prefix: str | Iterable[str] | None = None,
        **options: Any,
    ) -> list[Translation] | dict[str, list[Translation]]:
        """One result for each text, in order; with a list of targets, such a list for each, under its name.

        A text may be a dict that holds it in several languages. Otherwise `source` is detected for each
        sentence unless it is given. `prefix` is how a translation must start: one string for all, or one for
        each text. `options` are the fields of `Options`; `glossary` may also be a file, or a dict of terms
        and their translations.
        """
        if "glossary" in options:
            options["glossary"] = _glossary(options["glossary"])
        targets: list[Any] = list(to) if isinstance(to, list | tuple) else [to]
        steps = self.planner.translate(texts, targets, source, _options(beam=beam, **options), prefix)
        try:
            jobs = next(steps)
            while True:
                jobs = steps.send(self.backend.run(jobs))
        except StopIteration as finished:
            results = finished.value
        return results[0] if isinstance(to, str) else dict(zip(targets, results, strict=True))

    def score(
        self,
        texts: Iterable[Input],
        translations: Iterable[str],
        to: str,
        source: str | None = None,
        length_penalty: float = 1.0,
        **options: Any,
    ) -> list[float | None]:
        """The score that a search with these options would give each translation.

        Each pair is scored whole and in one hop, as given. It has no score if a side is blank or
        too long for the model.
        """
        given = self.pairs(texts, translations, to, source, length_penalty=length_penalty, **options)
        return ask(self.backend.score, given, self.planner.router.max_bytes)

    def align(
        self,
        texts: Iterable[Input],
        translations: Iterable[str],
        to: str,
        source: str | None = None,
        both_ways: bool = False,
        **options: Any,
    ) -> list[Alignment | None]:
        """Each pair's word alignment, where `score` would give it a score.

        With `both_ways`, the model also reads each pair the other way round, and the two are averaged.
        """
        given = self.pairs(texts, translations, to, source, align=True, **options)
        for job, _ in filter(None, given) if both_ways else ():
            self.planner.router.route(job.target, job.source, "direct")
        return align_pairs(self.backend, given, self.planner.router.max_bytes, both_ways)

    def pairs(
        self, texts: Iterable[Input], translations: Iterable[str], to: str, source: str | None, **given: Any
    ) -> list[Pair | None]:
        """Each text as one job, beside its translation, unless either is blank."""
        texts, translations = check_inputs(texts), check_texts(translations, "translation")
        if len(texts) != len(translations):
            raise UserError(f"{len(texts)} texts need as many translations, not {len(translations)}")
        options = _options(**given | {"route": "direct"})
        if unfit := options.model_fields_set - SCORING_OPTIONS:
            raise UserError(f"{min(unfit)} does not apply to given translations")
        (target,), source, _ = self.planner.check([to], source, options)
        jobs = (self._job(text, source, target, options) for text in texts)
        plain = (
            annotated.split_off(text, self.planner.router.fields, None)[0].strip() for text in translations
        )
        return [(job, text) if job and text else None for job, text in zip(jobs, plain, strict=True)]

    def _job(self, given: Input, source: str | None, target: str, options: Options) -> Job | None:
        router = self.planner.router
        sources = (
            [(source, text_of(given))]
            if isinstance(given, str | tuple)
            else by_language(given, source, router).items()
        )
        (source, (text, words)), *more = (
            (language, annotated.split_off(line.strip(), router.fields, options.annotated))
            for language, line in sources
        )
        others = tuple((other, language) for language, (other, _) in more if language)
        for language in filter(None, [source, *(language for _, language in others)]):
            if router.route(language, target, "direct") is KEPT:
                raise UserError(f"the source and the target are both {target}")
        if not text:
            return None
        source = source or self._source_of(text, target)
        return Job(text, source, target, options.search, others=others, tags=options.tags, annotation=words)

    def _source_of(self, text: str, target: str) -> str:
        detector, router = self.planner.detector, self.planner.router
        ranked = (detector.languages[index] for index in (-detector.evidence(text)).argsort(kind="stable"))
        return next(other for other in ranked if other != target and router.find(other, target, "direct"))


def _glossary(given: Any) -> Any:
    if isinstance(given, str | PathLike):
        return read_glossary(given)
    return Glossary.of(given.items()) if isinstance(given, Mapping) else given


def _options(**given: Any) -> Options:
    try:
        return _parse_options(**given)
    except TypeError:  # a value that cannot be hashed, such as a list
        return Options.parse(given)


@lru_cache(maxsize=32, typed=True)
def _parse_options(**given: Any) -> Options:
    return Options.parse(given)

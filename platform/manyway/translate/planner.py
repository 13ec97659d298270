"""Texts to jobs, and their outputs to results, with no I/O: a local engine and remote pools share it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from manyway.errors import UserError
from manyway.spec.vocabulary import CodecSpec
from manyway.text.detect import LanguageDetector
from manyway.text.mixing import PhraseFinder
from manyway.text.placeholders import scan
from manyway.text.sentences import LAYOUT
from manyway.translate import annotated, capitals, tags
from manyway.translate.assemble import assemble
from manyway.translate.cache import DEFAULT_SIZE, Cache
from manyway.translate.inline import Claims
from manyway.translate.options import Options
from manyway.translate.passage import Passage, Reader, Sentence, check_inputs, check_texts, weigh_languages
from manyway.translate.patterns import Patterns
from manyway.translate.result import Translation
from manyway.translate.rounds import Steps, carry_out
from manyway.translate.routes import KEPT, Router
from manyway.translate.segment import Input
from manyway.translate.sources import Sources, by_language
from manyway.translate.task import Task

__all__ = ["Planner", "Steps"]

SURE = 0.9
"""A sentence is left untranslated only if it is at least this likely to be in the target language."""
UNSURE = 0.5
"""A detected language that is no likelier than this is reported."""

_Plan = tuple[Passage, list[Task], str | None]
"""One text's way to one target, with its source language if that was given."""


class Planner:
    def __init__(self, router: Router, detector: LanguageDetector, cache: int = DEFAULT_SIZE) -> None:
        self.router = router
        self.detector = detector
        self._phrases = PhraseFinder(detector)
        self._cache = Cache(cache)

    def translate(
        self,
        texts: Iterable[Input],
        targets: Sequence[str],
        source: str | None,
        options: Options,
        prefixes: str | Iterable[str] | None = None,
    ) -> Steps[list[list[Translation]]]:
        """For each target, one result for each text. Bad input is refused before any job is yielded."""
        inputs = check_inputs(texts)
        starts = self._check_prefixes(prefixes, len(inputs))
        targets, source, via = self.check(targets, source, options)
        read = self._read(inputs, source, options, via)
        plans = [
            [
                self._plan_several(each, target, options, via, prefix)
                if isinstance(each, Sources)
                else self._plan(each, source, target, options, via, prefix)
                for each, prefix in zip(read, starts, strict=True)
            ]
            for target in targets
        ]
        work = [task for plan in plans for _, tasks, _ in plan for task in tasks if task.route is not KEPT]
        yield from carry_out(work, options, self._cache, self.router.max_bytes)
        return [
            [assemble(*each, target, options.align) for each in plan]
            for target, plan in zip(targets, plans, strict=True)
        ]

    def check(
        self, targets: Sequence[str], source: str | None, options: Options
    ) -> tuple[list[str], str | None, str | None]:
        """The targets, source and pivot as the model spells them. Refuses what has no route."""
        router = self.router
        if not targets:
            raise UserError("give at least one target language")
        targets = [router.resolve(target) for target in targets]
        source = None if source is None else router.resolve(source)
        via = None if options.via is None else router.resolve(options.via)
        for target in targets:
            origins = [source] if source else [other for other in router.sources if other != target]
            if not origins:
                raise UserError(f"the model cannot translate into {target}")
            if not any(router.find(origin, target, options.route, via) for origin in origins):
                router.route(origins[0], target, options.route, via)
            if options.glossary_mode == "inline" or options.tags:
                for model in router.writers(target):
                    _check_model(model.codec, options)
        if options.annotated and not router.fields:
            raise UserError("annotated needs a model that was trained with data.annotation")
        if options.glossary:
            options.glossary.check(source, targets)
        return targets, source, via

    def _check_prefixes(self, prefixes: str | Iterable[str] | None, count: int) -> list[str]:
        if prefixes is None:
            return [""] * count
        checked = check_texts([prefixes] * count if isinstance(prefixes, str) else prefixes, "prefix")
        if len(checked) != count:
            raise UserError(f"{count} texts need as many prefixes, not {len(checked)}")
        for number, prefix in enumerate(checked, 1):
            if LAYOUT.search(prefix) or len(prefix.encode()) > self.router.max_bytes or scan(prefix):
                limit = f"at most {self.router.max_bytes} bytes"
                raise UserError(f"prefix {number} must be one line of {limit}, with no placeholder or emoji")
        return [prefix.lstrip() for prefix in checked]

    def _read(
        self, inputs: Sequence[Input], source: str | None, options: Options, via: str | None
    ) -> list[Passage | Sources]:
        router = self.router
        reader = Reader(source or self.detector, router.max_bytes, options.split, _claims(options))
        read: list[Passage | Sources] = []
        for given in inputs:
            if isinstance(given, str | tuple):
                read.append(annotated.read(reader, given, router.fields, options.annotated))
                continue
            passages = {
                language: annotated.read(
                    replace(reader, source=language), text, router.fields, options.annotated
                )
                for language, text in by_language(given, source, router).items()
            }
            read.append(Sources(passages, reader, router, options.route, via))
        if not source:
            groups = [each.all_sentences() for each in read if isinstance(each, Passage)]
            for group in [list(chain(*groups))] if options.one_document else groups:
                weigh_languages(group, options.one_document)
        return read

    def _plan_several(
        self, sources: Sources, target: str, options: Options, via: str | None, prefix: str
    ) -> _Plan:
        leader = sources.leader(target)
        passage, tasks, _ = self._plan(sources.passages[leader], leader, target, options, via, prefix)
        if tasks and leader != target:
            sources.accompany(tasks)
        return passage, tasks, leader

    def _plan(
        self,
        passage: Passage,
        source: str | None,
        target: str,
        options: Options,
        via: str | None,
        prefix: str,
    ) -> _Plan:
        tasks = []
        for sentence in passage.all_sentences():
            if source:
                task = Task(sentence, source, target, self.router.route(source, target, options.route, via))
            else:
                task = self._detect(sentence, target, options, via)
            if task.route is KEPT:
                task.warnings += (f"already in {target}, so kept as it is",)
            else:
                task.prefix, prefix = prefix, ""
                self._prepare(task, options)
            tasks.append(task)
        return passage, tasks, source

    def _detect(self, sentence: Sentence, target: str, options: Options, via: str | None) -> Task:
        """The task for the likeliest language that has a route. In doubt, a sentence is translated."""
        chances, languages = sentence.chances, self.detector.languages
        assert chances is not None
        for index in (-chances).argsort(kind="stable"):
            language, chance = languages[index], float(chances[index])
            route = self.router.find(language, target, options.route, via)
            if route is KEPT and chance >= SURE:
                for other in self._phrases.foreign(sentence.text, target):
                    if way := self.router.find(other, target, options.route, via):
                        mixed = (f"partly in {other}, so translated as {other}",)
                        return Task(
                            sentence, other, target, way, float(chances[languages.index(other)]), mixed
                        )
            if route and (route is not KEPT or chance >= SURE):
                doubt = (f"language unclear, so read as {language}",) if chance <= UNSURE else ()
                return Task(sentence, language, target, route, chance, doubt)
        raise UserError(f"give the source language: none that can be detected leads to {target}")

    def _prepare(self, task: Task, options: Options) -> None:
        """Settle what the model reads, the terms that it must or should write, and the probes for tags."""
        task.text = task.sentence.text
        if not task.prefix and capitals.is_shouted(task.text):
            quiet = capitals.quieten(task.text, task.source)
            if len(quiet.encode()) <= self.router.max_bytes:
                task.text, task.shouted = quiet, True
        if options.glossary:
            terms = tuple(options.glossary.terms(task.source, task.target).find(task.text, task.shouted))
            if options.glossary_mode == "inline":
                task.hints = tuple(dict.fromkeys(term.translation for term in terms))
            else:
                task.terms = terms
        if task.sentence.annotation:
            model = self.router.model_for(task.source, task.first_stop)
            if model and model.codec.annotation.fields == self.router.fields:
                task.annotation = task.sentence.annotation
        probes = list(tags.probes(task.sentence, task.text)) if task.sentence.inlines else ()
        if probes and self.router.is_guided(task.source, task.target, task.route.via):
            task.aligned, probes = True, ()
        for tag, *texts in probes:
            alone, without = (
                Task(Sentence(0, text), task.source, task.target, task.route, text=text) for text in texts
            )
            task.probes[tag] = alone, without


def _check_model(codec: CodecSpec, options: Options) -> None:
    if options.glossary_mode == "inline" and not codec.term_hints:
        raise UserError("glossary mode inline needs a model that was trained with data.term_hints")
    for tag in options.tags:
        if tag not in codec.sentence_tags:
            known = ", ".join(codec.sentence_tags)
            hint = f"choose from {known}" if known else "the model was trained with no sentence tags"
            raise UserError(f"unknown tag {tag!r}; {hint}")


def _claims(options: Options) -> Claims | None:
    """What the caller protects: matches of their patterns, and terms that are not to be translated."""
    kept = options.glossary.kept if options.glossary else None
    if not options.placeholders and not kept:
        return None
    patterns = Patterns(options.placeholders)
    return lambda text: patterns(text) + [term[:2] for term in (kept.find(text) if kept else ())]

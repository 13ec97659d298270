"""Texts to jobs, and their outputs to results, with no I/O: a local engine and remote pools share it."""

from collections.abc import Generator, Iterable, Sequence
from typing import TypeVar

from manyway.errors import UserError
from manyway.text.detect import LanguageDetector
from manyway.text.sentences import LAYOUT
from manyway.translate.assemble import Task, assemble
from manyway.translate.backend import Hypothesis, Job, Output
from manyway.translate.cache import DEFAULT_SIZE, Cache
from manyway.translate.document import Document, Sentence, check_texts
from manyway.translate.options import Options
from manyway.translate.protect import restore
from manyway.translate.result import Translation
from manyway.translate.risk import by_consensus
from manyway.translate.routes import KEPT, Router

SURE = 0.9
"""A sentence is left untranslated only if it is at least this likely to be in the target language."""
UNSURE = 0.5
"""A detected language that is no likelier than this is reported."""

_Result = TypeVar("_Result")
Steps = Generator[list[Job], list[Output], _Result]
"""Yields distinct jobs, never none, and is sent their outputs in the same order."""


class Planner:
    def __init__(self, router: Router, detector: LanguageDetector, cache: int = DEFAULT_SIZE) -> None:
        self.router = router
        self.detector = detector
        self._cache = Cache(cache)

    def translate(
        self,
        texts: Iterable[str],
        targets: Sequence[str],
        source: str | None,
        options: Options,
        prefixes: Iterable[str] | None = None,
    ) -> Steps[list[list[Translation]]]:
        """For each target, one result for each text. Bad input is refused before any job is yielded."""
        texts = check_texts(texts)
        starts = self._check_prefixes(prefixes, len(texts))
        targets, source, via = self.check(targets, source, options)
        documents = [
            Document.read(text, source or self.detector, self.router.max_bytes, options.split)
            for text in texts
        ]
        plans = [
            [
                self._plan(document, source, target, options, via, prefix)
                for document, prefix in zip(documents, starts, strict=True)
            ]
            for target in targets
        ]
        yield from self._carry_out(
            [task for plan in plans for tasks in plan for task in tasks if task.route is not KEPT], options
        )
        return [
            [
                assemble(document, tasks, source, target)
                for document, tasks in zip(documents, plan, strict=True)
            ]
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
        return targets, source, via

    def _check_prefixes(self, prefixes: Iterable[str] | None, count: int) -> list[str]:
        if prefixes is None:
            return [""] * count
        checked = check_texts(prefixes, "prefix")
        if len(checked) != count:
            raise UserError(f"{count} texts need as many prefixes, not {len(checked)}")
        for number, prefix in enumerate(checked, 1):
            if LAYOUT.search(prefix) or len(prefix.encode()) > self.router.max_bytes:
                raise UserError(f"prefix {number} must be one line of at most {self.router.max_bytes} bytes")
        return [prefix.lstrip() for prefix in checked]

    def _plan(
        self,
        document: Document,
        source: str | None,
        target: str,
        options: Options,
        via: str | None,
        prefix: str,
    ) -> list[Task]:
        tasks = []
        for sentence in document.sentences:
            if source:
                task = Task(sentence, source, target, self.router.route(source, target, options.route, via))
            else:
                task = self._detect(sentence, target, options, via)
            if task.route is KEPT:
                task.warnings += (f"already in {target}, so kept as it is",)
            else:
                task.prefix, prefix = prefix, ""
            tasks.append(task)
        return tasks

    def _detect(self, sentence: Sentence, target: str, options: Options, via: str | None) -> Task:
        """The task for the likeliest language that has a route. In doubt, a sentence is translated."""
        chances, languages = sentence.chances, self.detector.languages
        assert chances is not None
        for index in (-chances).argsort(kind="stable"):
            language, chance = languages[index], float(chances[index])
            route = self.router.find(language, target, options.route, via)
            if route and (route is not KEPT or chance >= SURE):
                doubt = (f"language unclear, so read as {language}",) if chance <= UNSURE else ()
                return Task(sentence, language, target, route, chance, doubt)
        raise UserError(f"give the source language: none that can be detected leads to {target}")

    def _carry_out(self, tasks: Sequence[Task], options: Options) -> Steps[None]:
        """Fill in each task's output: all first hops in one round, and all second hops in another."""
        outputs = yield from self._run(
            [
                Job(task.sentence.text, task.source, task.route.via, options.first_hop)
                if task.route.via
                else Job(task.sentence.text, task.source, task.target, options.search, task.prefix)
                for task in tasks
            ]
        )
        onward = []
        for task, output in zip(tasks, outputs, strict=True):
            if not task.route.via:
                _finish(task, output, options)
            elif halfway := self._halfway(task, output):
                onward.append(
                    (task, output, Job(halfway, task.route.via, task.target, options.search, task.prefix))
                )
        outputs = yield from self._run([job for _, _, job in onward])
        for (task, first, _), second in zip(onward, outputs, strict=True):
            so_far = first.hypotheses[0].score
            hypotheses = tuple(Hypothesis(h.text, so_far + h.score) for h in second.hypotheses)
            warnings = tuple(dict.fromkeys(first.warnings + second.warnings))
            _finish(task, Output(hypotheses, second.tokens, warnings), options)

    def _halfway(self, task: Task, output: Output) -> str:
        """A first hop's text, fit for the second. Empty if there is none."""
        text = restore(output.hypotheses[0].text, ()).strip()
        fitted = text.encode()[: self.router.max_bytes].decode(errors="ignore")
        if not text:
            task.warnings += (_NO_TEXT,)
        elif fitted != text:
            task.warnings += (f"the translation into {task.route.via} was too long to pass on whole",)
        return fitted

    def _run(self, jobs: list[Job]) -> Steps[list[Output]]:
        known = self._cache.find(jobs)
        if wanted := list(dict.fromkeys([job for job in jobs if job not in known] if known else jobs)):
            fresh = dict(zip(wanted, (yield wanted), strict=True))
            self._cache.add(fresh)
            known |= fresh
        return [known[job] for job in jobs]


_NO_TEXT = "the model gave no text, so the source was kept"


def _finish(task: Task, output: Output, options: Options) -> None:
    task.warnings += output.warnings
    usable = [h for h in output.hypotheses if restore(h.text, (), task.prefix).strip()]
    if options.mbr and usable:
        usable = by_consensus(usable)[: options.n_best]
    if usable:
        task.output = Output(tuple(usable), output.tokens)
    else:
        task.warnings += (_NO_TEXT,)

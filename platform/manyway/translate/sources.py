"""One text in several languages: which leads, and what of the others goes with each of its sentences."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from manyway.errors import UserError
from manyway.text.placeholders import STAND_IN, stand_in
from manyway.translate import capitals
from manyway.translate.options import RoutePolicy
from manyway.translate.passage import Passage, Reader, Sentence
from manyway.translate.routes import Router
from manyway.translate.task import Task

JOINER_IDS = 3
"""Room for what stands between joined sources."""


def by_language(texts: Mapping[str, str], first: str | None, router: Router) -> dict[str, str]:
    """Under the model's own tags, with the `first` language first. Blanks go, unless all are blank."""
    found = {router.resolve(tag): text for tag, text in texts.items()}
    if len(found) < len(texts):
        raise UserError(f"the sources {', '.join(texts)} name a language twice")
    if first and first not in found:
        raise UserError(f"the source {first} is not among a text's languages, {', '.join(found)}")
    ordered = sorted(found.items(), key=lambda each: each[0] != first)
    return dict([each for each in ordered if each[1].strip()] or ordered[:1])


@dataclass(frozen=True)
class Sources:
    passages: Mapping[str, Passage]
    """By language, in order of preference."""
    reader: Reader
    router: Router
    policy: RoutePolicy
    via: str | None

    def leader(self, target: str) -> str:
        """The language that sets the layout and the route: the first with the fewest hops to make."""

        def hops(language: str) -> int:
            route = self.router.find(language, target, self.policy, self.via)
            return 3 if not route else 2 if route.via else language != target

        return min(self.passages, key=hops)

    def accompany(self, tasks: Sequence[Task]) -> None:
        """Give each of the leader's tasks the same sentence in the other languages."""
        first = tasks[0]
        model = self.router.model_for(first.source, first.first_stop)
        assert model
        for language in self.passages:
            if language == first.source:
                continue
            route = self.router.find(language, first.target, self.policy, self.via)
            if not route or route.via != first.route.via or language not in model.directions:
                first.warnings += (f"the {language} source was not used: it has another route",)
            elif not (sentences := self._matching(language, len(tasks))):
                first.warnings += (f"the {language} source was not used: its sentences are split otherwise",)
            else:
                for task, sentence in zip(tasks, sentences, strict=True):
                    self._add(
                        task, _renumbered(sentence, task.sentence), language, model.codec.joined_sources
                    )

    def _matching(self, language: str, count: int) -> list[Sentence]:
        """That many sentences, or else that many lines."""
        passage = self.passages[language]
        if len(found := passage.all_sentences()) != count:
            found = replace(self.reader, source=language, split=False).read(passage.segment).all_sentences()
        return found if len(found) == count else []

    def _add(self, task: Task, text: str, language: str, is_joined: bool) -> None:
        text = capitals.quieten(text, language) if capitals.is_shouted(text) else text
        beside = [task.text, *(other for other, _ in task.others)] if is_joined else []
        if (
            sum(len(each.encode()) + JOINER_IDS for each in beside) + len(text.encode())
            > self.router.max_bytes
        ):
            task.warnings += (f"the {language} source was not used: it is too long for the model",)
        else:
            task.others += ((text, language),)


def _renumbered(sentence: Sentence, leader: Sentence) -> str:
    """The sentence's text, with each placeholder under the number that it has in the leader."""
    numbers = {name: number for number, name in enumerate(_names(leader))}
    own = [numbers.setdefault(name, len(numbers)) for name in _names(sentence)]
    return STAND_IN.sub(lambda found: stand_in(own[int(found[1])]), sentence.text)


def _names(sentence: Sentence) -> Iterator[tuple[str, int]]:
    """Each placeholder without its spaces, which translators vary, and how often it came before."""
    seen: Counter[str] = Counter()
    for inline in sentence.inlines:
        if inline.kind == "word":
            name = str(inline.content).replace(" ", "")
            yield name, seen[name]
            seen[name] += 1

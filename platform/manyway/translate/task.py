"""One sentence on its way to one target: what the model is asked, and what is made of its answer."""

from collections import Counter
from dataclasses import dataclass, field

from manyway.text.placeholders import STAND_IN
from manyway.text.terms import HINT_MARK
from manyway.translate import attention, capitals
from manyway.translate.backend import NO_TEXT, Annotation, Hypothesis, Output
from manyway.translate.glossary import Term, missing
from manyway.translate.inline import Inline
from manyway.translate.options import Options
from manyway.translate.passage import Sentence
from manyway.translate.repair import clean, insert
from manyway.translate.risk import by_consensus
from manyway.translate.routes import Route
from manyway.translate.words import share_before


@dataclass(slots=True, eq=False)
class Task:
    sentence: Sentence
    source: str
    target: str
    route: Route
    confidence: float | None = None
    warnings: tuple[str, ...] = ()
    prefix: str = ""
    shouted: bool = False
    """The sentence is in capitals, and so must its translation be."""
    text: str = ""
    """What the model reads."""
    terms: tuple[Term, ...] = ()
    """Glossary terms that the translation must hold."""
    hints: tuple[str, ...] = ()
    """Glossary terms that it should hold."""
    others: tuple[tuple[str, str], ...] = ()
    """The sentence in more languages, as `(text, language)`."""
    annotation: Annotation = ()
    aligned: bool = False
    """Its tags are placed by the model's attention, and so need no probes."""
    probes: dict[Inline, tuple["Task", "Task"]] = field(default_factory=dict)
    output: Output | None = None
    """None where the sentence is kept."""

    @property
    def first_stop(self) -> str:
        return self.route.via or self.target

    @property
    def required(self) -> tuple[str, ...]:
        """Its stand-ins and terms."""
        if not self.sentence.inlines and not self.terms:
            return ()
        names = (found[0] for found in STAND_IN.finditer(self.sentence.text))
        return (*names, *(term.translation for term in self.terms))

    def lacks(self, text: str) -> list[str]:
        """What of `required` is not in a cleaned output."""
        return missing(required, text) if (required := self.required) else []

    def cleaned(self, output: str) -> str:
        allowed = (
            " ".join([self.prefix, *(term.translation for term in self.terms)]) if self.terms else self.prefix
        )
        return clean(output.replace(HINT_MARK, "") if self.hints else output, self.sentence, allowed)

    def completed(self, text: str, lacking: list[str], after: int = 0) -> str:
        """A cleaned output with what it lacks put in, as far through as that was in the source."""
        source = self.sentence.text
        offsets = [(found[0], found.start()) for found in STAND_IN.finditer(source)]
        offsets += [(term.translation, term.start) for term in self.terms]
        wanted, left = [], Counter(lacking)
        for word, at in offsets:
            if left[word]:
                left[word] -= 1
                wanted.append((word, share_before(source, at)))
        return insert(text, wanted, after)

    def finish(self, output: Output, options: Options) -> None:
        """Keep the hypotheses that hold text, repaired. Those that needed no repair come first."""
        found = [(h, text, self.lacks(text)) for h in output.hypotheses if (text := self.cleaned(h.text))]
        if not found:
            self.warnings += (*output.warnings, NO_TEXT)
            return
        if len(found) > 1:
            found.sort(key=lambda each: bool(each[2]))
        hypotheses = tuple(
            [self._repaired(*each, options.search.align or not self.aligned) for each in found]
        )
        if options.mbr:
            hypotheses = by_consensus(hypotheses)[: options.n_best]
        self.output = output.reordered(hypotheses)
        self.warnings += self.output.warnings

    def _repaired(self, raw: Hypothesis, text: str, lacking: list[str], reports: bool) -> Hypothesis:
        """`text` is the cleaned hypothesis. With `reports`, source words that got no attention are named."""
        warnings, looked = raw.warnings, raw.attention
        if lacking:
            what = "placeholder" if all(map(STAND_IN.fullmatch, lacking)) else "glossary term"
            warnings += (f"the model left out a {what}, which was put in by its place in the source",)
            text = self.completed(text, lacking, len(self.prefix))
            if broken := self.lacks(text):  # a word went into the middle of a term
                text = insert(text, [(term, 1.0) for term in broken], len(text))
        if self.shouted:
            text = capitals.shout(text, self.target)
        if looked:
            warnings += attention.uncovered_warning(looked, self.sentence.text) if reports else ()
            looked = attention.rewritten(looked, raw.text, text)
        elif text == raw.text:
            return raw
        return Hypothesis(text, raw.score, warnings, looked)

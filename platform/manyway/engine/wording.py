"""From a job's text to a search request, and from finished hypotheses back to text."""

import re
import zlib
from collections.abc import Sequence

import numpy as np

from manyway.engine.columns import BREAKS, Columns
from manyway.engine.models import Model, Models
from manyway.engine.shortlist import Shortlist
from manyway.errors import UserError
from manyway.ops.decoding.rows import MAX_BEAM
from manyway.search.lane import Finished
from manyway.search.request import Penalties, Request, Source, Term, Terms
from manyway.search.rules import BANNED, END, LINE_BREAK, UNSPACED
from manyway.text.annotation import Token
from manyway.text.frames import Frame
from manyway.text.vocabulary import GLUE
from manyway.translate.backend import NO_TEXT, Attention, Hypothesis, Job, Output

CAP_RATIO, CAP_MARGIN = 3, 10
"""A translation has at most `CAP_RATIO * source pieces + CAP_MARGIN` pieces, beside prefix and marks."""
CAP_FOR_A_BYTE = 2
"""One that may be spelt out has this many for each byte of its source, if that is more."""
MAX_TERMS = 64
"""A sentence's later terms are not enforced."""
MAX_SOURCES = 16
LM_WEIGHT = 0.1
CAPPED = "the translation reached its length limit and may be cut short"
LOOPED = "the translation repeats itself"
UNFUSED = "the language model was not trained on {}, so it was not used"

_LOOP = re.compile(r"(.{1,16}?)\1{3}", re.DOTALL)


class Wording:
    """Requests hold columns of the output layer, not ids."""

    def __init__(self, models: Models, shortlist: Shortlist | None) -> None:
        main = models.ensemble[0]
        self._codec, self._max_length = main.codec, models.max_length
        self._lm_starts = models.lm and _last_of_frames(models.lm)
        self._sourceless = main.network.shape.is_language_model
        self._joins = all(model.codec.spec.joined_sources for model in models.ensemble)
        self._adapters = {language: index for index, language in enumerate(models.adapter_languages)}
        self.columns = Columns(main.codec, main.network.shape.vocabulary_size, shortlist)
        self._marks = frozenset(self.columns.of(list(main.codec.marks)))
        self._spelt_out = frozenset(filter(main.codec.may_spell_out, main.codec.languages))
        labels = main.codec.spec.annotation
        self._labelled = "interleave" if labels.interleave else "tree" if labels.tree else None

    def request(self, job: Job, translation: str | None = None, align: bool = False) -> Request:
        """The search for a job or, given a translation, the one that can find nothing else."""
        codec, search, columns = self._codec, job.search, self.columns
        align = search.align if translation is None else align
        self._refuse_pairs(job, translation is None, align)
        frame = codec.frame(job.target if self._sourceless else job.source, job.target, job.tags)
        start = job.prefix.rstrip(" ") if translation is None else translation
        prefix = codec.target_ids(start, job.target) if start else []
        room = self._max_length - len(frame.target_prefix) - 1
        _check_length("target text", len(prefix), room)
        request = Request(
            sources=self._sources(job),
            frame=columns.of(frame.target_prefix),
            prefix=columns.of(prefix),
            end=columns.of([frame.end])[0],
            beam=search.n_best if search.sample else max(search.beam, search.n_best),
            least=len(prefix) + search.min_length,
            most=len(prefix),
            forbidden=0 if BREAKS.search(job.text) else LINE_BREAK,
            forbidden_first=UNSPACED | END if start and start != job.prefix else 0,
            adapter=self._adapters.get(job.target, len(self._adapters)),
            align=align,
        )
        self._add_scores(request, job, frame)
        if translation is None:
            self._open_up(request, job, request.source_cells - len(frame.source_prefix) - 1, room)
        else:
            request.beam = 1
        terms = [term.spaced + term.joined for term in request.terms.wanted] if request.terms else ()
        own = (*(source.tokens for source in request.sources), request.frame, request.prefix, *terms)
        request.panels = columns.panels(job.target, own)
        return request

    def output(self, job: Job, request: Request, finished: list[Finished]) -> Output:
        search, general = job.search, self._warnings(job, request)
        ranked = sorted(((self.score(job, one), one) for one in finished), key=lambda pair: -pair[0])
        hypotheses: list[Hypothesis] = []
        for score, one in ranked:
            text = self._text(job, request, one.pieces)
            if text.strip() and (search.sample or all(text != other.text for other in hypotheses)):
                if not hypotheses:
                    tokens = len(one.pieces) + 1
                attention = self._attention(job, request, text, one)
                hypotheses.append(Hypothesis(text, score, self._faults(request, one.pieces), attention))
                if len(hypotheses) == search.n_best:
                    break
        if not hypotheses:
            attention = Attention((), (), np.zeros((0, 0), np.float32)) if request.align else None
            hypotheses, tokens = (
                [Hypothesis(job.text, ranked[0][0], (NO_TEXT,), attention)],
                len(request.source),
            )
        return Output(tuple(hypotheses), tokens, general + hypotheses[0].warnings)

    def given(self, job: Job, translation: str, request: Request, finished: Finished) -> Output:
        attention = self._attention(job, request, translation, finished)
        hypothesis = Hypothesis(translation, self.score(job, finished), (), attention)
        return Output((hypothesis,), len(finished.pieces) + 1, self._warnings(job, request))

    def score(self, job: Job, finished: Finished) -> float:
        return finished.log_prob / (len(finished.pieces) + 1) ** job.search.length_penalty

    def refuse_scoring(self) -> None:
        if self._labelled:
            raise UserError(
                f"a model with data.annotation.{self._labelled} cannot score text, which lacks its tags"
            )

    def _refuse_pairs(self, job: Job, searches: bool, aligns: bool) -> None:
        search = job.search
        penalty = "over_penalty" if search.over_penalty else search.under_penalty and "under_penalty"
        if self._sourceless and (searches or penalty or aligns):
            asked = "translate" if searches else f"take {penalty}" if penalty else "align"
            raise UserError(
                f"a language model cannot {asked}: it has no source. It can score, or be another's lm"
            )
        if search.lm_weight and not self._lm_starts:
            raise UserError("lm_weight applies only with lm")
        if searches and penalty and search.sample:
            raise UserError(f"{penalty} ranks the hypotheses of a beam search, which sample rules out")
        if searches and job.prefix and self._codec.spec.reverse:
            raise UserError(
                "a prefix cannot be given to a model with vocabulary.reverse, which writes it last"
            )
        if searches and job.prefix and self._labelled:
            raise UserError(
                f"a prefix lacks the tags that a model with data.annotation.{self._labelled} writes"
            )
        if len(job.others) >= MAX_SOURCES:
            raise UserError(f"a sentence has {len(job.others) + 1} sources; the limit is {MAX_SOURCES}")

    def _sources(self, job: Job) -> tuple[Source, ...]:
        if self._sourceless:
            return (Source(tuple(self.columns.of([self._codec.end]))),)
        tokens = [Token(*word) for word in job.annotation]
        first = self._source(job, job.text, job.source, job.others if self._joins else (), tokens)
        return first, *(self._source(job, *other) for other in (() if self._joins else job.others))

    def _source(
        self,
        job: Job,
        text: str,
        language: str,
        others: Sequence[tuple[str, str]] = (),
        tokens: Sequence[Token] = (),
    ) -> Source:
        side = self._codec.read(text, language, job.target, job.tags, others, tokens)
        _check_length("sentence", len(side.ids), self._max_length)
        factors = () if side.factors is None else tuple(map(tuple, side.factors.T.tolist()))
        return Source(
            tuple(self.columns.of(side.ids)), self._adapters.get(language, len(self._adapters)), factors
        )

    def _add_scores(self, request: Request, job: Job, frame: Frame) -> None:
        """What counts beside the translation models' probabilities."""
        search = job.search
        if self._lm_starts and job.target in self._lm_starts:
            request.lm_weight = LM_WEIGHT if search.lm_weight is None else search.lm_weight
            request.lm_start = self.columns.of([self._lm_starts[job.target]])[0]
        if search.over_penalty or search.under_penalty:
            places = len(frame.source_prefix), request.source.index(request.end)
            request.penalties = Penalties(search.over_penalty or 0, search.under_penalty or 0, *places)

    def _open_up(self, request: Request, job: Job, pieces: int, room: int) -> None:
        """Let the search go on after the prefix."""
        search, kinds = job.search, self.columns.kinds
        if request.prefix and (kinds[request.prefix] & BANNED).any():
            raise UserError("the prefix holds a character that this model cannot write")
        usual = (CAP_RATIO + self._codec.marks_per_word) * pieces
        if job.target in self._spelt_out:
            usual = max(usual, CAP_FOR_A_BYTE * len(job.text.encode()))
        request.most += search.max_length or max(usual + CAP_MARGIN, search.min_length)
        if search.sample:
            seed = zlib.crc32(repr((search.seed, job.source, job.target, job.text)).encode())
            request.sampling = (search.temperature, search.top_k or len(kinds), search.top_p, seed)
        elif job.terms and (terms := self._terms(job, room - len(request.prefix))):
            added = sum(len(term.spaced) for term in terms)
            request.terms = Terms(terms, self._codec.spec.reverse)
            request.beam = min(request.beam + added + 1, MAX_BEAM)  # a place more for each bank
            request.most += added
        request.most = min(request.most, room)

    def _terms(self, job: Job, room: int) -> list[Term]:
        """Those that the model can spell, and that fit."""
        terms, step = [], -1 if self._codec.spec.reverse else 1
        glue = len(self._codec.encode(GLUE, job.target)[0])
        for text in filter(None, map(str.strip, job.terms[:MAX_TERMS])):
            spaced = self._spelling(self._codec.encode(text, job.target)[0], f" {text}")
            joined = self._spelling(self._codec.encode(GLUE + text, job.target)[0][glue:], text)
            if 0 < len(spaced) <= room:
                spelt = b"".join(self.columns.spellings[column] for column in spaced)
                terms.append(Term(spelt.decode()[1:], spaced[::step], joined[::step]))
                room -= len(spaced)
        return terms

    def _spelling(self, ids: Sequence[int], text: str) -> tuple[int, ...]:
        """Their columns, if they spell the text."""
        spelt = b"".join(self._codec.spellings[id_] for id_ in ids)
        spells = spelt == self._codec.folded(text).encode() and not BREAKS.search(text)
        return tuple(self.columns.of(ids)) if spells else ()

    def _text(self, job: Job, request: Request, pieces: Sequence[int]) -> str:
        text = self._codec.target_text(self.columns.ids(pieces))
        if (
            request.prefix and self._codec.spec.case
        ):  # a later mark may reach back into the prefix's last word
            start = job.prefix.rstrip(" ")
            text = start + text[len(start) :]
        if request.forbidden & LINE_BREAK:  # several byte pieces can still spell one, or a wide space
            text = BREAKS.sub(" ", text)
        return text

    def _faults(self, request: Request, pieces: Sequence[int]) -> tuple[str, ...]:
        capped = (CAPPED,) if len(pieces) >= request.most else ()
        written = [piece for piece in pieces if piece not in self._marks] if self._marks else pieces
        return (*capped, LOOPED) if _loops(written) and not _loops(request.source) else capped

    def _warnings(self, job: Job, request: Request) -> tuple[str, ...]:
        unfused = self._lm_starts and not request.lm_weight and job.search.lm_weight != 0
        return (UNFUSED.format(job.target),) if unfused else ()

    def _attention(self, job: Job, request: Request, text: str, finished: Finished) -> Attention | None:
        if finished.attention is None:
            return None
        source = self._codec.source_spans(job.text, self.columns.ids(request.source))
        target = self._codec.target_spans(text, self.columns.ids(finished.pieces))
        places = {place: span for place, span in enumerate(source) if span}
        rows = dict(
            [(row, span) for row, span in enumerate(target) if span][:: -1 if self._codec.spec.reverse else 1]
        )
        weights = finished.attention[list(rows)][:, list(places)]
        return Attention(list(places.values()), list(rows.values()), weights)


def _last_of_frames(lm: Model) -> dict[str, int]:
    """For each language that the model writes, the id that it reads last before a text."""
    return {tag: lm.codec.frame(tag, tag).target_prefix[-1] for tag in filter(lm.writes, lm.codec.languages)}


def _check_length(name: str, length: int, limit: int) -> None:
    if length > limit:
        raise UserError(f"a {name} of {length} pieces is too long for this model (the limit is {limit})")


def _loops(pieces: Sequence[int]) -> bool:
    """Whether some run of up to 16 pieces comes four times in a row."""
    return len(set(pieces)) <= len(pieces) - 3 and bool(_LOOP.search("".join(map(chr, pieces))))

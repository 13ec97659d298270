"""From a job's text to a search request, and from finished hypotheses back to text."""

import re
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from manyway.engine.shortlist import Shortlist
from manyway.errors import UserError
from manyway.ops.decoding.rows import MAX_BEAM, PANEL
from manyway.search.lane import Finished
from manyway.search.request import LETTER, Request, Term, Terms
from manyway.search.rules import BANNED, BLANK, END, LINE_BREAK, RUNS_ON, UNSPACED
from manyway.spec.architecture import Architecture
from manyway.text.codec import Codec
from manyway.translate.backend import Hypothesis, Job, Output

CAP_RATIO, CAP_MARGIN = 3, 10
"""A translation has at most `CAP_RATIO * source pieces + CAP_MARGIN` pieces after its prefix."""
MAX_TERMS = 64
"""A sentence's later terms are not enforced."""
CAPPED = "the translation reached its length limit and may be cut short"
LOOPED = "the translation repeats itself"
EMPTY = "the model gave no text, so the source was kept"

_BREAKS = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
_BYTE_PIECE = re.compile("<0x([0-9A-F]{2})>")
_GLUE = "\ue000"  # no vocabulary merges it with what follows, which is then split as if inside a word
_LOOP = re.compile(r"(.{1,16}?)\1{3}", re.DOTALL)


class Wording:
    """Requests hold columns of the output layer, which a shortlist puts in another order than ids."""

    def __init__(self, codec: Codec, shape: Architecture, shortlist: Shortlist | None) -> None:
        self._codec, self._max_length, self._shortlist = codec, shape.max_length, shortlist
        size = shape.vocabulary_size
        self.order = shortlist.order if shortlist else np.arange(size, dtype=np.int32)
        self._ids, self._columns = self.order.tolist(), np.argsort(self.order).tolist()
        self.kinds = np.full(-(-size // PANEL) * PANEL, BANNED, np.uint8)
        spellings = [_spelling(piece) for piece in codec.vocabulary.pieces]
        spellings += [b""] * (size - len(spellings))  # a network may have more rows than there are pieces
        for id_ in [*codec.banned, codec.end]:
            spellings[id_] = b""
        self.spellings = [spellings[id_] for id_ in self._ids]
        self.kinds[:size] = [_kinds(spelling) for spelling in self.spellings]
        self.kinds[self._columns[codec.end]] = END
        self._adapters = {language: index for index, language in enumerate(shape.adapter_languages)}

    def request(self, job: Job, translation: str | None = None) -> Request:
        """The search for a job or, given a translation, the one that can find nothing else."""
        codec, search = self._codec, job.search
        frame = codec.frame(job.source, job.target)
        source = codec.source_ids(job.text, job.source, job.target)
        start = job.prefix.rstrip(" ") if translation is None else translation
        prefix = codec.target_ids(start) if start else []
        room = self._max_length - len(frame.target_prefix) - 1
        for name, length, limit in (
            ("sentence", len(source), self._max_length),
            ("target text", len(prefix), room),
        ):
            if length > limit:
                raise UserError(
                    f"a {name} of {length} pieces is too long for this model (the limit is {limit})"
                )
        pieces = len(source) - len(frame.source_prefix) - 1
        cap = search.max_length or max(CAP_RATIO * pieces + CAP_MARGIN, search.min_length)
        request = Request(
            source=tuple(self._to_columns(source)),
            frame=self._to_columns(frame.target_prefix),
            prefix=self._to_columns(prefix),
            end=self._columns[frame.end],
            beam=search.n_best if search.sample else max(search.beam, search.n_best),
            least=len(prefix) + search.min_length,
            most=min(len(prefix) + cap, room),
            forbidden=0 if _BREAKS.search(job.text) else LINE_BREAK,
            forbidden_first=UNSPACED | END if start and start != job.prefix else 0,
        )
        if prefix and translation is None and (self.kinds[request.prefix] & BANNED).any():
            raise UserError("the prefix holds a character that this model cannot write")
        if self._adapters:
            request.adapters = self._adapters[job.source], self._adapters[job.target]
        if translation is not None:
            request.beam, request.most = 1, len(prefix)
        elif search.sample:
            seed = zlib.crc32(repr((search.seed, job.source, job.target, job.text)).encode())
            request.sampling = (search.temperature, search.top_k or len(self.kinds), search.top_p, seed)
        elif terms := self._terms(job.terms, room - len(prefix)):
            pieces = sum(len(term.spaced) for term in terms)
            request.terms = Terms(terms)
            request.beam = min(request.beam + pieces + 1, MAX_BEAM)  # a place more for each bank
            request.most = min(request.most + pieces, room)
        if self._shortlist:
            request.panels = self._panels(self._shortlist, job.target, request)
        return request

    def output(self, job: Job, request: Request, finished: list[Finished]) -> Output:
        search = job.search
        ranked = sorted(((self.score(job, one), one.pieces) for one in finished), key=lambda pair: -pair[0])
        hypotheses: list[Hypothesis] = []
        for score, pieces in ranked:
            text = self._codec.target_text(
                [self._ids[column] for column in pieces] if self._shortlist else pieces
            )
            if request.forbidden & LINE_BREAK:  # several byte pieces can still spell one, or a wide space
                text = _BREAKS.sub(" ", text)
            if text.strip() and (search.sample or all(text != other.text for other in hypotheses)):
                if not hypotheses:
                    best = pieces
                hypotheses.append(Hypothesis(text, score))
                if len(hypotheses) == search.n_best:
                    break
        if not hypotheses:
            return Output((Hypothesis(job.text, ranked[0][0]),), len(request.source), (EMPTY,))
        capped = (CAPPED,) if len(best) >= request.most else ()
        looped = (LOOPED,) if _loops(best) and not _loops(request.source) else ()
        return Output(tuple(hypotheses), len(best) + 1, capped + looped)

    def score(self, job: Job, finished: Finished) -> float:
        return finished.log_prob / (len(finished.pieces) + 1) ** job.search.length_penalty

    def _to_columns(self, ids: Sequence[int]) -> Sequence[int]:
        return [self._columns[id_] for id_ in ids] if self._shortlist else ids

    def _terms(self, texts: Sequence[str], room: int) -> list[Term]:
        """Those that the model can spell, and that fit."""
        terms = []
        for text in filter(None, map(str.strip, texts[:MAX_TERMS])):
            glue = self._codec.target_ids(_GLUE)
            spaced, joined = (
                tuple(self._to_columns(ids))
                for ids in (self._codec.target_ids(text), self._codec.target_ids(_GLUE + text)[len(glue) :])
            )
            if self._spells(spaced, f" {text}") and len(spaced) <= room:
                terms.append(Term(text, spaced, joined if self._spells(joined, text) else ()))
                room -= len(spaced)
        return terms

    def _spells(self, columns: Sequence[int], text: str) -> bool:
        spelt = b"".join(self.spellings[column] for column in columns)
        return spelt == text.encode() and not _BREAKS.search(text)

    def _panels(self, shortlist: Shortlist, language: str, request: Request) -> NDArray[np.uint8]:
        """The language's list, and the sentence's own pieces, so that names can be copied."""
        if language not in shortlist.panels:
            return np.ones(len(self.kinds) // PANEL, np.uint8)
        panels = shortlist.panels[language].copy()
        own = [*request.source, *request.frame, *request.prefix]
        for term in request.terms.wanted if request.terms else ():
            own += term.spaced + term.joined
        panels[[column // PANEL for column in own]] = 1
        return panels


def _spelling(piece: str) -> bytes:
    if piece.startswith("<0x") and (byte := _BYTE_PIECE.fullmatch(piece)):
        return bytes.fromhex(byte[1])
    return piece.replace("▁", " ").encode()


def _kinds(spelling: bytes) -> int:
    """A byte that is only part of a character may be any letter."""
    text = spelling.decode(errors="replace")
    if not text:
        return BANNED
    kinds = (0 if text.strip() else BLANK) | (LINE_BREAK if _BREAKS.search(text) else 0)
    if text[0] == " ":
        return kinds
    return kinds | UNSPACED | (RUNS_ON if text[0] == "\ufffd" or LETTER.match(text) else 0)


def _loops(pieces: Sequence[int]) -> bool:
    """Whether some run of up to 16 pieces comes four times in a row."""
    return len(set(pieces)) <= len(pieces) - 3 and bool(_LOOP.search("".join(map(chr, pieces))))

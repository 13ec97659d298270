"""From a job's text to a search request, and from finished hypotheses back to text."""

import re
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from manyway.engine.shortlist import Shortlist
from manyway.errors import UserError
from manyway.ops.decoding.rows import PANEL
from manyway.search.lane import Finished, Request
from manyway.search.rules import BANNED, BLANK, END, INSIDE_WORD, LINE_BREAK
from manyway.spec.architecture import Architecture
from manyway.text.codec import Codec
from manyway.translate.backend import Hypothesis, Job, Output

CAP_RATIO, CAP_MARGIN = 3, 10
"""A translation has at most `CAP_RATIO * source pieces + CAP_MARGIN` pieces after its prefix."""
CAPPED = "the translation reached its length limit and may be cut short"
LOOPED = "the translation repeats itself"
EMPTY = "the model gave no text, so the source was kept"

_BREAKS = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
_BYTE_PIECE = re.compile("<0x([0-9A-F]{2})>")
_LOOP = re.compile(r"(.{1,16}?)\1{3}", re.DOTALL)


class Wording:
    """Requests hold columns of the output layer, which a shortlist puts in another order than ids."""

    def __init__(self, codec: Codec, shape: Architecture, shortlist: Shortlist | None) -> None:
        self._codec, self._max_length, self._shortlist = codec, shape.max_length, shortlist
        size = shape.vocabulary_size
        self.order = shortlist.order if shortlist else np.arange(size, dtype=np.int32)
        self._ids, self._columns = self.order.tolist(), np.argsort(self.order).tolist()
        self.kinds = np.full(-(-size // PANEL) * PANEL, BANNED, np.uint8)
        self.kinds[:size] = _kinds(codec, size)[self.order]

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
            forbidden_first=INSIDE_WORD | END if start and start != job.prefix else 0,
        )
        if translation is not None:
            request.beam, request.most = 1, len(prefix)
        elif search.sample:
            seed = zlib.crc32(repr((search.seed, job.source, job.target, job.text)).encode())
            request.sampling = (search.temperature, search.top_k or len(self.kinds), search.top_p, seed)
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

    def _panels(self, shortlist: Shortlist, language: str, request: Request) -> NDArray[np.uint8]:
        """The language's list, and the sentence's own pieces, so that names can be copied."""
        if language not in shortlist.panels:
            return np.ones(len(self.kinds) // PANEL, np.uint8)
        panels = shortlist.panels[language].copy()
        panels[[column // PANEL for column in (*request.source, *request.frame, *request.prefix)]] = 1
        return panels


def _spelling(piece: str) -> str:
    """What a piece stands for; U+FFFD for a byte that is only part of a character."""
    if piece.startswith("<0x") and (byte := _BYTE_PIECE.fullmatch(piece)):
        return bytes.fromhex(byte[1]).decode(errors="replace")
    return piece.replace("▁", " ")


def _kinds(codec: Codec, size: int) -> NDArray[np.uint8]:
    """Each id's kinds. A network may have more rows than the vocabulary has pieces."""
    texts = [_spelling(piece) for piece in codec.vocabulary.pieces]
    kinds = np.full(size, BANNED, np.uint8)
    kinds[: len(texts)] = [
        (0 if text.strip() else BLANK)
        | (LINE_BREAK if _BREAKS.search(text) else 0)
        | (0 if text.startswith(" ") else INSIDE_WORD)
        for text in texts
    ]
    kinds[codec.banned] = BANNED
    kinds[codec.end] = END
    return kinds


def _loops(pieces: Sequence[int]) -> bool:
    """Whether some run of up to 16 pieces comes four times in a row."""
    return len(set(pieces)) <= len(pieces) - 3 and bool(_LOOP.search("".join(map(chr, pieces))))

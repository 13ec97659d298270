"""Text to pieces and back, without loss."""

import io
import os
from collections.abc import Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import Self

import sentencepiece

from manyway.errors import UserError
from manyway.text.terms import HINT_MARK

FILE = "vocabulary.model"
START, PAD, END, UNKNOWN = 0, 1, 2, 3  # fairseq's order, which exports rely on
SPACE_MARK = "▁"

_FIXED_PIECES = 4 + 256 + 1  # the ids above, one piece for each byte, and the mark before a hint
_NEVER_PIECES = "\0▅" + SPACE_MARK + HINT_MARK  # SentencePiece's own marks, and ours
_CHARACTER_SHARE = 0.6
_MEGABYTE = 1 << 20


def tag_piece(language: str) -> str:
    return f"__{language}__"


def default_size(text_bytes: int, languages: int) -> int:
    """Pieces for so much text: few keep a small model quick, and each language needs its own."""
    steps = {0.25: 1000, 1: 2000, 16: 4000, 64: 8000, 256: 16000}
    largest = 64000 if languages >= 20 else 32000
    for megabytes, size in steps.items():
        if text_bytes < megabytes * _MEGABYTE:
            while size < 300 * languages and size < largest:
                size *= 2
            return size
    return largest


class Vocabulary:
    """A SentencePiece model under which any text survives encoding and decoding."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    @classmethod
    def train(cls, sentences: Sequence[str], languages: Sequence[str], size: int) -> Self:
        """Learn at most `size` pieces. Characters that find no room are spelled in bytes."""
        room = size - _FIXED_PIECES - len(languages)
        if room < 2:
            needed = f"{len(languages)} languages need at least {size - room + 2}"
            raise UserError(f"vocabulary.size: {size} is too small; {needed}")
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(_with_common_characters(sentences, int(room * _CHARACTER_SHARE))),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            byte_fallback=True,
            split_digits=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            max_sentence_length=1 << 15,
            control_symbols=[tag_piece(language) for language in languages],
            user_defined_symbols=[SPACE_MARK + HINT_MARK],
            bos_id=START,
            pad_id=PAD,
            eos_id=END,
            unk_id=UNKNOWN,
            minloglevel=2,
        )
        return cls(model.getvalue())

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls((folder / FILE).read_bytes())
        except (OSError, RuntimeError) as error:
            raise UserError(f"{folder / FILE} is missing or damaged") from error

    def save(self, folder: Path) -> None:
        (folder / FILE).write_bytes(self.model)

    def __len__(self) -> int:
        return self._processor.vocab_size()

    @property
    def reserved(self) -> list[int]:
        """Ids that are no part of a line of text: marks, tags and line ends."""
        tags = takewhile(self._processor.is_control, count(UNKNOWN + 1))
        return [START, PAD, END, UNKNOWN, *tags, *self._bytes("\n\r")]

    def id_of(self, piece: str) -> int:
        return self._processor.piece_to_id(piece)

    def piece_of(self, id_: int) -> str:
        return self._processor.id_to_piece(id_)

    @property
    def pieces(self) -> list[str]:
        return self._processor.id_to_piece(list(range(len(self))))

    def encode(self, text: str) -> list[int]:
        if SPACE_MARK not in text:
            return self._processor.encode(text)
        # SentencePiece would read the mark as a space. A line feed is never merged, so it can stand in.
        feed = self._bytes("\n")[0]
        originals = (character for character in text if character in ("\n", SPACE_MARK))
        ids = self._processor.encode(text.replace(SPACE_MARK, "\n"))
        return [out for id_ in ids for out in (self._bytes(next(originals)) if id_ == feed else (id_,))]

    def encode_all(self, texts: list[str]) -> list[list[int]]:
        """`encode` for many texts, on all cores."""
        encoded = self._processor.encode(texts, num_threads=os.cpu_count() or 1)
        return [self.encode(t) if SPACE_MARK in t else ids for t, ids in zip(texts, encoded, strict=True)]

    def decode(self, ids: Sequence[int]) -> str:
        return self._processor.decode(list(ids))

    def _bytes(self, text: str) -> list[int]:
        return [self.id_of(f"<0x{byte:02X}>") for byte in text.encode()]


def _with_common_characters(sentences: Sequence[str], most: int) -> list[str]:
    """`sentences` with all but their `most` commonest characters blanked out.

    So is all white space: no piece holds any, so pieces can be printed with spaces between them.
    """
    import numpy as np

    counts = np.zeros(0x110000, np.int64)
    for start in range(0, len(sentences), 1 << 16):
        text = "".join(sentences[start : start + (1 << 16)])
        counts += np.bincount(np.frombuffer(text.encode("utf-32-le"), np.uint32), minlength=len(counts))
    seen = np.flatnonzero(counts)
    ranked = [chr(code) for code in seen[np.argsort(-counts[seen], kind="stable")]]
    dropped = {*ranked[most:], *filter(str.isspace, ranked), *_NEVER_PIECES} - {" "}
    blanks = dict.fromkeys(map(ord, dropped), " ")
    return [text if dropped.isdisjoint(text) else text.translate(blanks) for text in sentences]

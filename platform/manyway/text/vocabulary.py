"""Text to pieces and back, without loss."""

import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import sentencepiece

from manyway.errors import UserError
from manyway.spec.vocabulary import Kind
from manyway.text.terms import HINT_MARK

FILE = "vocabulary.model"
START, PAD, END, UNKNOWN = 0, 1, 2, 3  # fairseq's order, which exports rely on
SPACE_MARK = "▁"
GLUE = "\ue000"
"""No vocabulary joins it to what follows, which is then split as if inside a word."""
BYTE_PIECE = re.compile("<0x([0-9A-F]{2})>")

NewPieces = Mapping[str, tuple[str, ...]]
"""Each piece, and the two that it joins, or none for a character."""

_FIXED_PIECES = 4 + 256 + 1  # the ids above, one piece for each byte, and the mark before a hint
_NEVER_PIECES = "\0▅" + SPACE_MARK + HINT_MARK  # SentencePiece's own marks, and ours
_MODEL_TYPES = {"bpe": "bpe", "unigram": "unigram", "wordpiece": "bpe", "characters": "char"}
_CHARACTER_SHARE = 0.6
_MEGABYTE = 1 << 20


def tag_piece(language: str) -> str:
    return f"__{language}__"


def spelling(piece: str) -> bytes:
    if piece.startswith("<0x") and (byte := BYTE_PIECE.fullmatch(piece)):
        return bytes.fromhex(byte[1])
    return piece.replace(SPACE_MARK, " ").encode()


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
    def train(
        cls,
        sentences: Sequence[str],
        languages: Sequence[str],
        size: int,
        kind: Kind = "bpe",
        marks: Sequence[str] = (),
    ) -> Self:
        """Learn at most `size` pieces. Characters that find no room are spelled in bytes.

        Like the languages' tags, `marks` are pieces that no text can spell.
        """
        room = size - _FIXED_PIECES - len(languages) - len(marks)
        if room < 2:
            owners = f"{len(languages)} languages" + f" and {len(marks)} tags" * bool(marks)
            raise UserError(f"vocabulary.size: {size} is too small; {owners} need at least {size - room + 2}")
        characters = room - 1 if kind == "characters" else int(room * _CHARACTER_SHARE)
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(_with_common_characters(sentences, characters)),
            model_writer=model,
            model_type=_MODEL_TYPES[kind],
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            byte_fallback=True,
            split_digits=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            max_sentence_length=1 << 15,
            control_symbols=[*map(tag_piece, languages), *marks],
            user_defined_symbols=[SPACE_MARK + HINT_MARK],
            bos_id=START,
            pad_id=PAD,
            eos_id=END,
            unk_id=UNKNOWN,
            minloglevel=2,
        )
        return cls(_by_longest_match(model.getvalue()) if kind == "wordpiece" else model.getvalue())

    @classmethod
    def load(cls, folder: Path, prefix: str = "") -> Self:
        file = folder / f"{prefix}{FILE}"
        try:
            return cls(file.read_bytes())
        except (OSError, RuntimeError) as error:
            raise UserError(f"{file} is missing or damaged") from error

    def save(self, folder: Path, prefix: str = "") -> None:
        (folder / f"{prefix}{FILE}").write_bytes(self.model)

    def __len__(self) -> int:
        return self._processor.vocab_size()

    @cached_property
    def reserved(self) -> list[int]:
        """Ids that are no part of a line of text: marks, tags and line ends."""
        return [*self._controls, *self._bytes("\n\r")]

    @cached_property
    def spellings(self) -> list[bytes]:
        """Each id's text in UTF-8."""
        spellings = [*map(spelling, self.pieces)]
        for id_ in self._controls:
            spellings[id_] = b""
        return spellings

    def id_of(self, piece: str) -> int:
        return self._processor.piece_to_id(piece)

    def piece_of(self, id_: int) -> str:
        return self._processor.id_to_piece(id_)

    @cached_property
    def pieces(self) -> list[str]:
        return self._processor.id_to_piece(list(range(len(self))))

    def encode(self, text: str) -> list[int]:
        return self.encode_cut(text, ())[0] if SPACE_MARK in text else self._processor.encode(text)

    def encode_cut(self, text: str, cuts: Sequence[int]) -> list[list[int]]:
        """The ids of each stretch of `text` between rising offsets inside it. No piece crosses a cut."""
        # A line feed is never merged, so it can stand in for a cut, and for the mark that means a space.
        parts = [text[start:end] for start, end in pairwise((0, *cuts, len(text)))]
        originals = (found for part in parts for found in (*re.findall(f"[\n{SPACE_MARK}]", part), None))
        feed = self.id_of("<0x0A>")
        stretches: list[list[int]] = [[]]
        for id_ in self._processor.encode("\n".join(parts).replace(SPACE_MARK, "\n")):
            if id_ != feed:
                stretches[-1].append(id_)
            elif original := next(originals):
                stretches[-1] += self._bytes(original)
            else:
                stretches.append([])
        return stretches

    def encode_all(self, texts: list[str]) -> list[list[int]]:
        """`encode` for many texts, on all cores."""
        encoded = self._processor.encode(texts, num_threads=os.cpu_count() or 1)
        return [self.encode(t) if SPACE_MARK in t else ids for t, ids in zip(texts, encoded, strict=True)]

    def decode(self, ids: Sequence[int]) -> str:
        return self._processor.decode(list(ids))

    def missing_characters(self, texts: Iterable[str]) -> list[str]:
        found = set().union(*texts) - {*self.pieces, *_NEVER_PIECES}
        return sorted(character for character in found if not character.isspace())

    def extended(self, marks: Sequence[str], pieces: NewPieces) -> Self:
        """With more ids after its own."""
        return type(self)(extend_model(self.model, marks, pieces))

    @cached_property
    def _controls(self) -> list[int]:
        flags = self._processor.is_control(list(range(len(self))))
        return [id_ for id_, is_control in enumerate(flags) if is_control or id_ == UNKNOWN]

    def _bytes(self, text: str) -> list[int]:
        return [self.id_of(f"<0x{byte:02X}>") for byte in text.encode()]


def extend_model(model: bytes, marks: Sequence[str], pieces: NewPieces) -> bytes:
    """A SentencePiece model that splits as `model` does, and then joins pieces into the new ones."""
    proto = _parse(model)
    kinds, algorithm = proto.SentencePiece, proto.trainer_spec.model_type
    scores = {piece.piece: piece.score for piece in proto.pieces}
    lowest = min(scores.values())
    for mark in marks:
        proto.pieces.add(piece=mark, type=kinds.CONTROL)
    for rank, (piece, parts) in enumerate(pieces.items(), 1):
        if piece not in scores:
            if algorithm == proto.trainer_spec.UNIGRAM:
                # Where a model has a tokeniser for each side, a part may be only the other's.
                scores[piece] = sum(scores.get(part, lowest) for part in parts) + 1 if parts else lowest
            else:
                scores[piece] = lowest - rank
            matched = parts and algorithm == proto.trainer_spec.CHAR
            kind = kinds.USER_DEFINED if matched else kinds.NORMAL
            proto.pieces.add(piece=piece, score=scores[piece], type=kind)
    proto.trainer_spec.vocab_size = len(proto.pieces)
    return proto.SerializeToString()


def _by_longest_match(model: bytes) -> bytes:
    """WordPiece's split: at each place, a character model takes the longest user-defined piece."""
    proto = _parse(model)
    proto.trainer_spec.model_type = proto.trainer_spec.CHAR
    for piece in proto.pieces:
        if piece.type == piece.NORMAL and len(piece.piece) > 1:
            piece.type = piece.USER_DEFINED
    return proto.SerializeToString()


def _parse(model: bytes) -> Any:
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    return ModelProto.FromString(model)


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

"""The tokenisers of imported models: SentencePiece splits the text, and a list numbers the pieces."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import sentencepiece
from pydantic import ValidationError

from manyway.errors import UserError
from manyway.spec.base import Spec
from manyway.text.vocabulary import SPACE_MARK, NewPieces, Vocabulary, extend_model, spelling

PIECES_FILE = "pieces.json"

Side = Literal["source", "target"]


class PieceList(Spec):
    version: Literal[1] = 1
    pieces: tuple[str, ...]
    """One for each row of the embedding."""
    reserved: tuple[int, ...]
    """Ids that are no part of a text: marks, tags and unused rows."""

    @cached_property
    def ids(self) -> dict[str, int]:
        return {piece: id_ for id_, piece in enumerate(self.pieces)}


class ImportedVocabulary:
    """Works like `Vocabulary`, but normalises text and loses unknown characters, as its model expects."""

    def __init__(self, model: bytes, listing: PieceList) -> None:
        self.model = model
        self.listing = listing
        self.pieces = listing.pieces
        self.reserved = list(listing.reserved)
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    @classmethod
    def load_sides(cls, folder: Path, prefix: str = "") -> tuple[Self, Self]:
        """The source's and the target's: one object, unless the folder has a model for each."""
        try:
            listing = PieceList.model_validate_json((folder / f"{prefix}{PIECES_FILE}").read_bytes())
            target = cls((folder / f"{prefix}target.spm").read_bytes(), listing)
            own = folder / f"{prefix}source.spm"
            return (cls(own.read_bytes(), listing) if own.exists() else target), target
        except (OSError, RuntimeError, ValidationError) as error:
            raise UserError(f"the tokeniser in {folder} is missing or damaged") from error

    def save(self, folder: Path, prefix: str = "", side: Side = "target") -> None:
        (folder / f"{prefix}{side}.spm").write_bytes(self.model)
        (folder / f"{prefix}{PIECES_FILE}").write_text(self.listing.model_dump_json(), encoding="utf-8")

    def __len__(self) -> int:
        return len(self.pieces)

    @cached_property
    def spellings(self) -> list[bytes]:
        """Each id's text in UTF-8."""
        spellings = [*map(spelling, self.pieces)]
        for id_ in self.reserved:
            spellings[id_] = b""
        spellings[self.id_of("<unk>")] = "\ufffd".encode()
        return spellings

    def id_of(self, piece: str) -> int:
        return self.listing.ids[piece]

    def piece_of(self, id_: int) -> str:
        return self.pieces[id_]

    def encode(self, text: str) -> list[int]:
        return self._number(self._processor.encode(text, out_type=str))

    def encode_all(self, texts: list[str]) -> list[list[int]]:
        return list(
            map(self._number, self._processor.encode(texts, out_type=str, num_threads=os.cpu_count() or 1))
        )

    def decode(self, ids: Sequence[int]) -> str:
        text = self._processor.decode([self.pieces[id_] for id_ in ids]) if len(ids) else ""
        return text.replace(SPACE_MARK, " ").strip(" ")  # the other side's pieces come back as they are

    def missing_characters(self, texts: Iterable[str]) -> list[str]:
        found = set().union(*map(self._processor.normalize, texts)) - {SPACE_MARK, "\0"}
        unknown = self._processor.unk_id()
        known = {
            one for one in found if one in self._text_ids and self._processor.piece_to_id(one) != unknown
        }
        return sorted(character for character in found - known if not character.isspace())

    def extended(self, marks: Sequence[str], pieces: NewPieces) -> Self:
        """With more ids after its own."""
        listing = PieceList(
            pieces=(*self.pieces, *marks, *(piece for piece in pieces if piece not in self.listing.ids)),
            reserved=(*self.reserved, *range(len(self), len(self) + len(marks))),
        )
        return type(self)(extend_model(self.model, (), pieces) if pieces else self.model, listing)

    @cached_property
    def _text_ids(self) -> dict[str, int]:
        """A run of unknown characters comes back as one piece, which must not be taken for a tag."""
        reserved = set(self.reserved)
        return {piece: id_ for piece, id_ in self.listing.ids.items() if id_ not in reserved}

    def _number(self, pieces: list[str]) -> list[int]:
        ids, unknown = self._text_ids, self.id_of("<unk>")
        return [ids.get(piece, unknown) for piece in pieces]


AnyVocabulary = Vocabulary | ImportedVocabulary

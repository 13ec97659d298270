"""The tokenisers of imported models: SentencePiece splits the text, and a list numbers the pieces."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import sentencepiece
from pydantic import ValidationError

from manyway.errors import UserError
from manyway.spec.base import Spec
from manyway.text.vocabulary import SPACE_MARK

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
    def load_sides(cls, folder: Path) -> tuple[Self, Self]:
        """The source's and the target's: one object, unless the folder has a model for each."""
        try:
            listing = PieceList.model_validate_json((folder / PIECES_FILE).read_bytes())
            target = cls((folder / "target.spm").read_bytes(), listing)
            own = folder / "source.spm"
            return (cls(own.read_bytes(), listing) if own.exists() else target), target
        except (OSError, RuntimeError, ValidationError) as error:
            raise UserError(f"the tokeniser in {folder} is missing or damaged") from error

    def save(self, folder: Path, side: Side = "target") -> None:
        (folder / f"{side}.spm").write_bytes(self.model)
        (folder / PIECES_FILE).write_text(self.listing.model_dump_json(), encoding="utf-8")

    def __len__(self) -> int:
        return len(self.pieces)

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

    def _number(self, pieces: list[str]) -> list[int]:
        ids, unknown = self.listing.ids, self.id_of("<unk>")
        return [ids.get(piece, unknown) for piece in pieces]

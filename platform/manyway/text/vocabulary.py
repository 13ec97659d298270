"""Text to pieces and back, without loss."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import sentencepiece

FILE = "vocabulary.model"
START, PAD, END, UNKNOWN = 0, 1, 2, 3  # fairseq's order, which exports rely on


def tag_piece(language: str) -> str:
    return f"__{language}__"


class Vocabulary:
    def __init__(self, model: bytes) -> None:
        self._model = model
        self._pieces = sentencepiece.SentencePieceProcessor(model_proto=model)

    @classmethod
    def train(cls, sentences: Iterable[str], languages: Sequence[str], size: int) -> Self:
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=model,
            vocab_size=size,
            hard_vocab_limit=False,
            model_type="bpe",
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            control_symbols=[tag_piece(language) for language in languages],
            bos_id=START,
            pad_id=PAD,
            eos_id=END,
            unk_id=UNKNOWN,
            minloglevel=2,
        )
        return cls(model.getvalue())

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls((folder / FILE).read_bytes())

    def save(self, folder: Path) -> None:
        (folder / FILE).write_bytes(self._model)

    def __len__(self) -> int:
        return self._pieces.vocab_size()

    def id_of(self, piece: str) -> int:
        return self._pieces.piece_to_id(piece)

    def piece_of(self, id_: int) -> str:
        return self._pieces.id_to_piece(id_)

    def encode(self, text: str) -> list[int]:
        return self._pieces.encode(text)

    def decode(self, ids: Sequence[int]) -> str:
        return self._pieces.decode(list(ids))

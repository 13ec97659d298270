"""The part of the vocabulary that is worth scoring, for each target language.

The output layer's columns are put in an order that keeps pieces of the same languages together. A shortlist
is then a set of panels of that one matrix, so it costs no memory and languages can share a batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import regex
import sentencepiece
from langcodes import Language
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from manyway.errors import UserError
from manyway.ops.decoding.rows import PANEL
from manyway.text.codec import Codec
from manyway.text.imported_vocabulary import ImportedVocabulary

FILE = "shortlist.safetensors"
_FORMAT = {"format": "manyway shortlist", "version": "1"}
COVERAGE = 0.9995
"""The share of a language's training tokens that its shortlist holds."""
_MIXED_SCRIPTS = {
    "Hans": ["Hani"],
    "Hant": ["Hani"],
    "Jpan": ["Hani", "Hira", "Kana"],
    "Kore": ["Hang", "Hani"],
}


@dataclass(frozen=True)
class Shortlist:
    order: NDArray[np.int32]
    """The id in each column."""
    panels: dict[str, NDArray[np.uint8]]
    """For each language, 1 for the panels on its list."""

    @classmethod
    def build(
        cls, counts: dict[str, NDArray[np.int64]], pieces: Sequence[str], end: int, coverage: float = COVERAGE
    ) -> Self:
        """From how often each language uses each id.

        A list also holds every byte, and every character that its language ever used, so any word can be
        spelt. A language with no counts gets no list, and so the whole vocabulary.
        """
        counts = {language: count for language, count in counts.items() if count.any()}
        shares = np.stack([count / count.sum() for count in counts.values()])
        characters, always = np.zeros((2, shares.shape[1]), bool)
        characters[: len(pieces)] = [len(piece.lstrip("▁")) <= 1 for piece in pieces]
        always[: len(pieces)] = [piece.startswith("<0x") or piece == "▁" for piece in pieces]
        always[end] = True
        needed = always | characters & (shares > 0)
        wanted = needed | np.stack([_covering(share, coverage) for share in shares])
        reach = np.ceil(np.log2(wanted.sum(0) + 1))
        main_language = np.where(wanted.all(0), -1, shares.argmax(0))
        order = np.lexsort((-shares.max(0), *wanted, main_language, -reach)).astype(np.int32)
        starts = np.arange(0, len(order), PANEL)
        by_panel = np.add.reduceat(shares[:, order], starts, axis=1)
        common = np.stack([_covering(share, coverage) for share in by_panel])
        listed = common | np.logical_or.reduceat(needed[:, order], starts, axis=1)
        return cls(order, dict(zip(counts, listed.astype(np.uint8), strict=True)))

    @classmethod
    def of_tokeniser(cls, vocabulary: ImportedVocabulary, languages: Sequence[str], end: int) -> Self:
        """For a model whose training text is unknown: what its target tokeniser can give, in each script."""
        tokeniser = sentencepiece.SentencePieceProcessor(model_proto=vocabulary.model)
        pieces = vocabulary.pieces
        given = np.array(tokeniser.piece_to_id(list(pieces))) != tokeniser.unk_id()
        scripts = {language: Language.get(language).maximize().script or "" for language in languages}
        counts = {script: given * _written_in(script, pieces) for script in sorted(set(scripts.values()))}
        by_script = cls.build(counts, pieces, end, coverage=1)
        return cls(by_script.order, {language: by_script.panels[scripts[language]] for language in languages})

    @classmethod
    def open(cls, folder: Path, codec: Codec, size: int) -> Self:
        """The bundle's own list. Until it is fine-tuned, an imported model gets its tokeniser's."""
        if isinstance(codec.vocabulary, ImportedVocabulary) and not (folder / FILE).exists():
            return cls.of_tokeniser(codec.vocabulary, codec.languages, codec.end)
        return cls.load(folder, size)

    @classmethod
    def load(cls, folder: Path, size: int) -> Self:
        file = folder / FILE
        if not file.is_file():
            raise UserError(f"the model in {folder} has no shortlist; training makes one")
        try:
            with safe_open(file, "numpy") as stored:
                if stored.metadata() != _FORMAT:
                    raise UserError(f"{file} is not a version 1 shortlist; upgrade manyway to open it")
                order = stored.get_tensor("order")
                names = [name for name in stored.offset_keys() if name != "order"]
                panels = {name.removeprefix("panels."): stored.get_tensor(name) for name in names}
        except SafetensorError as error:
            raise UserError(f"{file} is damaged: {error}") from error
        lengths = {len(listed) for listed in panels.values()}
        if not np.array_equal(np.sort(order), np.arange(size)) or lengths - {-(-size // PANEL)}:
            raise UserError(f"{file} belongs to another vocabulary")
        return cls(order, panels)

    def save(self, folder: Path) -> None:
        panels = {f"panels.{language}": listed for language, listed in self.panels.items()}
        save_file({"order": self.order, **panels}, folder / FILE, _FORMAT)


def _written_in(script: str, pieces: Sequence[str]) -> NDArray[np.int64]:
    """1 for single characters, and for pieces with no letter of another script."""
    own = "".join(rf"\p{{scx={part}}}" for part in (*_MIXED_SCRIPTS.get(script, [script]), "Zyyy"))
    try:
        foreign = regex.compile(rf"[\p{{L}}--[{own}]]", regex.VERSION1).search
    except regex.error:  # a script that Unicode lacks
        return np.ones(len(pieces), np.int64)
    return np.array([len(piece.lstrip("▁")) <= 1 or not foreign(piece) for piece in pieces], np.int64)


def _covering(shares: NDArray[np.float64], coverage: float) -> NDArray[np.bool_]:
    """The fewest entries that add up to `coverage`."""
    descending = np.sort(shares)[::-1]
    last = min(int(np.searchsorted(descending.cumsum(), coverage)), len(shares) - 1)
    return (shares >= descending[last]) & (shares > 0)

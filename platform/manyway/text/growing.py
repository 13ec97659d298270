"""More ids for a trained codec: tags, characters and pieces for new languages, and sentence tags."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle, islice, pairwise
from random import Random

import regex

from manyway.spec.vocabulary import Growth
from manyway.text.codec import Codec
from manyway.text.frames import sentence_tag_piece
from manyway.text.imported_vocabulary import AnyVocabulary
from manyway.text.vocabulary import BYTE_PIECE, GLUE, SPACE_MARK, NewPieces, tag_piece

PIECES_PER_LANGUAGE = 2000
FEWEST_USES = 20
"""By default, a piece that the text uses less often is not worth an untrained embedding."""
LONGEST_PIECE = 16

_LETTERS = regex.compile(rf"{SPACE_MARK}?[\p{{L}}\p{{M}}]*")

_Pair = tuple[str, str]


def grow(
    codec: Codec,
    texts: Mapping[str, Sequence[str]],
    similar: Mapping[str, str | None],
    sentence_tags: Sequence[str],
    most: int | None,
) -> Codec:
    """`codec` with the languages of `texts`, the sentence tags, and at most `most` joined pieces."""
    tags = {language: tag_piece(language) for language in texts}
    marks = [*tags.values(), *map(sentence_tag_piece, sentence_tags)]
    lines = [codec.folded(line) for own in texts.values() for line in own]
    sides = [codec.vocabulary, *[codec.source_vocabulary] * codec.splits_sides]
    missing = sorted({character for side in sides for character in side.missing_characters(lines)})
    pieces: NewPieces = dict.fromkeys(missing, ())
    if codec.spec.kind != "characters":
        budget = (PIECES_PER_LANGUAGE * len(texts), FEWEST_USES) if most is None else (most, 2)
        spelt = codec.vocabulary.extended((), pieces)
        pieces = {**pieces, **_joined_pieces(_words(spelt, lines), set(spelt.pieces), *budget)}
    grown = [side.extended(marks, pieces) for side in sides]
    growth = Growth(first_id=len(codec), languages={language: similar.get(language) for language in texts})
    changes = {
        "tags": codec.spec.tags | tags if codec.spec.family != "manyway" else {},
        "sentence_tags": (*codec.spec.sentence_tags, *sentence_tags),
        "growths": (*codec.spec.growths, growth),
    }
    languages = sorted({*codec.languages, *texts})
    return Codec(codec.spec.model_copy(update=changes), grown[0], languages, grown[-1], codec.factors, codec)


def initialisers(codec: Codec, first_id: int) -> dict[int, list[int]]:
    """A piece starts as the old pieces that spell it, and a language's tag as the most similar one's."""
    if not (old := codec.earlier) or len(codec) <= first_id:
        return {}
    any_tag = [*map(old.vocabulary.id_of, old.tags.values())] or [old.end]
    reserved, speller = set(codec.vocabulary.reserved), _Speller(old.vocabulary)
    new = enumerate(codec.vocabulary.pieces[len(old) :], len(old))
    found = {id_: any_tag if id_ in reserved else speller(piece) or any_tag for id_, piece in new}
    for language, similar in codec.spec.growths[-1].languages.items():
        if similar in old.tags:
            found[codec.vocabulary.id_of(codec.tags[language])] = [old.vocabulary.id_of(old.tags[similar])]
    before = initialisers(old, first_id)
    return before | {
        id_: [first for one in ids for first in before.get(one, [one])] for id_, ids in found.items()
    }


class _Speller:
    """Spells a new piece in old ones.

    Bytes and `<unk>` are hardly trained, and would start a whole script at one point. So a piece with a
    character that the vocabulary lacks borrows an ordinary piece for it, each time another.
    """

    def __init__(self, vocabulary: AnyVocabulary) -> None:
        self._vocabulary = vocabulary
        pieces, reserved = vocabulary.pieces, set(vocabulary.reserved)
        self._ordinary = {
            id_ for id_, piece in enumerate(pieces) if id_ not in reserved and not BYTE_PIECE.fullmatch(piece)
        }
        letters = [id_ for id_ in sorted(self._ordinary) if _LETTERS.fullmatch(pieces[id_])]
        Random(0).shuffle(letters)
        self._lent = {
            starts_word: cycle([id_ for id_ in letters if (pieces[id_][0] == SPACE_MARK) == starts_word])
            for starts_word in (False, True)
        }

    def __call__(self, piece: str) -> list[int]:
        vocabulary, starts_word = self._vocabulary, piece[0] == SPACE_MARK
        if starts_word:
            ids = vocabulary.encode(piece[1:])
        else:
            ids = vocabulary.encode(GLUE + piece)[len(vocabulary.encode(GLUE)) :]
        if ids and self._ordinary.issuperset(ids):
            return ids
        known = [id_ for id_ in ids if id_ in self._ordinary and vocabulary.piece_of(id_) != SPACE_MARK]
        return [*known, *islice(self._lent[starts_word], 1)]


def _words(vocabulary: AnyVocabulary, lines: list[str]) -> Counter[tuple[str, ...]]:
    """Runs of pieces that may be joined: letters, with the space before them."""
    pieces = vocabulary.pieces
    joins = [bool(_LETTERS.fullmatch(piece)) for piece in pieces]
    words: Counter[tuple[str, ...]] = Counter()
    for ids in vocabulary.encode_all(lines):
        word: list[str] = []
        for id_ in ids:
            if not joins[id_] or pieces[id_][0] == SPACE_MARK:
                words[tuple(word)] += 1
                word = []
            if joins[id_]:
                word.append(pieces[id_])
        words[tuple(word)] += 1
    return words


def _joined_pieces(
    words: Counter[tuple[str, ...]], known: set[str], most: int, fewest_uses: int
) -> dict[str, _Pair]:
    """Byte-pair encoding, carried on from the given splits."""
    splits, weights = list(words), list(words.values())
    counts: Counter[_Pair] = Counter()
    holders: defaultdict[_Pair, set[int]] = defaultdict(set)

    def count(index: int, sign: int) -> Iterable[_Pair]:
        pairs = list(pairwise(splits[index]))
        for pair in pairs:
            counts[pair] += sign * weights[index]
            holders[pair].add(index)
        return pairs

    for index in range(len(splits)):
        count(index, 1)
    queue = sorted((-uses, pair) for pair, uses in counts.items())
    joined: dict[str, _Pair] = {}
    while queue and len(joined) < most and -queue[0][0] >= fewest_uses:
        uses, pair = heapq.heappop(queue)
        piece = "".join(pair)
        if -uses != counts[pair] or piece in known or len(piece) > LONGEST_PIECE:
            continue
        joined.setdefault(piece, pair)
        changed: set[_Pair] = set()
        for index in holders.pop(pair):
            changed.update(count(index, -1))
            splits[index] = _join(splits[index], pair)
            changed.update(count(index, 1))
        for other in changed:
            heapq.heappush(queue, (-counts[other], other))
    return joined


def _join(split: tuple[str, ...], pair: _Pair) -> tuple[str, ...]:
    joined: list[str] = []
    for piece in split:
        if joined and (joined[-1], piece) == pair:
            joined[-1] += piece
        else:
            joined.append(piece)
    return tuple(joined)

"""From a corpus to blocks of text as a model will see it."""

import json
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manyway.data.formats import base
from manyway.data.formats.aligned import lines_left
from manyway.data.identity import Hashes, Mask, fold, hash_texts
from manyway.data.links import links_column, parse_pharaoh
from manyway.data.rows import Block, Rows, tokens_column
from manyway.data.sources import Source
from manyway.data.spreading import Scratch
from manyway.errors import UserError
from manyway.languages import Direction
from manyway.text import annotation
from manyway.text.annotation import Annotated, Token
from manyway.text.lines import read_lines
from manyway.text.placeholders import MAY_HOLD, mask_row

_DRAFTS = "/drafts"


def cut(scratch: Scratch, named: tuple[str, Source]) -> list[Block]:
    """Copy a corpus into blocks, as written. A file can only be read from its start, so this is one task."""
    name, source = named
    blocks: list[Block] = []
    start = 0
    for batch in _of_full_size(_batches(source), len(source.columns)):
        blocks.append(Block(source.role, scratch, name, start))
        scratch.write(f"{blocks[-1].name}-raw", batch)
        start += batch.num_rows
    return blocks


def _batches(source: Source) -> Iterator[pa.RecordBatch]:
    files = source.role.pharaoh
    readers, rows = {pair: read_lines(file) for pair, file in files.items()}, 0
    lines = dict.fromkeys(files, 0)
    for columns, drafts in source.corpus.parts(list(source.columns.values())):
        size = len(columns[0])
        named = dict(zip(source.columns, columns, strict=True))
        for pair, reader in readers.items():
            some = list(islice(reader, size))
            lines[pair] += len(some)
            named[links_column(pair)] = pa.array(some + [""] * (size - len(some)), pa.large_string())
        rows += size
        yield pa.record_batch(named | {_DRAFTS: pa.repeat(False, size) if drafts is None else drafts})
    for pair, reader in readers.items():
        if (count := lines[pair] + lines_left(reader)) != rows:
            problem = f"{files[pair]} has {count} lines but {source.corpus.path} has {rows} rows"
            raise UserError(f"{problem}; they must be aligned line by line")


def _of_full_size(batches: Iterator[pa.RecordBatch], languages: int) -> Iterator[pa.RecordBatch]:
    """Join the short batches of small files."""
    waiting: list[pa.RecordBatch] = []
    cells = 0
    for batch in batches:
        if cells and cells + batch.num_rows * languages > base.BATCH_CELLS:
            yield pa.concat_batches(waiting)
            waiting, cells = [], 0
        waiting.append(batch)
        cells += batch.num_rows * languages
    if cells:
        yield pa.concat_batches(waiting)


def read(block: Block) -> Rows:
    """Mask, trim and hash a block that was just cut, and drop its drafts and blanks."""
    raw, role = block.scratch.read(f"{block.name}-raw"), block.role
    written = [raw[language] for language in role.languages]
    present = np.stack([_as_numpy(column.is_valid()) for column in written], axis=-1)
    annotated = {language: _parse(block, raw, language) for language in role.languages if role.fields}
    if annotated:
        written = [pa.array([text for text, _ in cells], pa.large_string()) for cells in annotated.values()]
    columns = dict(zip(role.languages, map(_trim, _masked(written, role.languages)), strict=True))

    exact, folded = np.stack([_hash_column(column) for column in columns.values()], axis=-1)
    sizes = np.transpose([pc.binary_length(column).fill_null(0) for column in columns.values()])
    facts = {"exact": exact.ravel(), "folded": folded.ravel(), "size": sizes.ravel().astype(np.int32)}
    block.scratch.write(f"{block.name}-facts", pa.record_batch(facts))

    more = {tokens_column(tag): _carried(cells, columns[tag]) for tag, cells in annotated.items()}
    for pair in role.pharaoh:
        sides = [annotated.get(tag) or _parse(block, raw, tag) for tag in pair]
        more[links_column(pair)] = _word_links(block, pair, raw, sides, columns)
    block.scratch.write(f"{block.name}-text", pa.record_batch(columns | more))

    rows = Rows(block, present)
    rows.drop(_as_numpy(raw[_DRAFTS]), "draft")
    rows.drop(exact == 0, "blank")
    return rows


def _parse(block: Block, raw: pa.RecordBatch, language: str) -> list[Annotated]:
    cells: list[Annotated] = []
    try:
        for line in raw[language].to_pylist():
            cells.append(annotation.parse(line or "", block.role.fields))
    except UserError as error:
        raise UserError(
            f"{block.role.path}, row {block.start + len(cells) + 1}, {language}: {error}"
        ) from None
    return cells


def _carried(cells: list[Annotated], column: pa.Array) -> pa.Array:
    """Each sentence's tokens, at their places in the text that the model sees."""
    return pa.array(
        [
            json.dumps(annotation.carry(text, tokens, seen), ensure_ascii=False) if tokens and seen else None
            for (text, tokens), seen in zip(cells, column.to_pylist(), strict=True)
        ],
        pa.large_string(),
    )


def _word_links(
    block: Block,
    pair: Direction,
    raw: pa.RecordBatch,
    sides: list[list[Annotated]],
    seen: dict[str, pa.Array],
) -> pa.Array:
    """For each row, the numbers of linked words, two by two. It has none if masking took a word away."""
    found: list[list[int]] = []
    rows = zip(
        raw[links_column(pair)].to_pylist(), *sides, *(seen[tag].to_pylist() for tag in pair), strict=True
    )
    for line, first, second, *masked in rows:
        words = [_word_of_each_token(*side) for side in (first, second)]
        try:
            links = parse_pharaoh(line, len(words[0]), len(words[1]))
        except UserError as error:
            file = block.role.pharaoh[pair]
            raise UserError(f"{file}, line {block.start + len(found) + 1}: {error}") from None
        is_intact = [len(text.split()) for text, _ in (first, second)] == [
            len((m or "").split()) for m in masked
        ]
        found.append([word for i, j in links for word in (words[0][i], words[1][j])] if is_intact else [])
    return pa.array(found, pa.large_list(pa.int32()))


def _word_of_each_token(text: str, tokens: Sequence[Token]) -> Sequence[int]:
    """Words are what spaces part. A Pharaoh file counts those, or an annotated sentence's tokens."""
    if not tokens:
        return range(len(text.split()))
    opens_word = [token.start == 0 or text[token.start - 1].isspace() for token in tokens]
    return (np.cumsum(opens_word) - 1).tolist()


def _as_numpy(flags: pa.BooleanArray) -> Mask:
    return flags.to_numpy(zero_copy_only=False)


def _masked(columns: list[pa.Array], languages: Sequence[str]) -> list[pa.Array]:
    """The columns with placeholders and markup hidden, as in translation. English sets the numbering."""
    holds = (pc.match_substring_regex(column, MAY_HOLD.pattern).fill_null(False) for column in columns)
    which = reduce(pc.or_, holds)
    if not which.true_count:
        return columns
    order = sorted(range(len(languages)), key=lambda index: not languages[index].startswith("en"))
    rows = zip(*(columns[index].filter(which).to_pylist() for index in order), strict=True)
    masked = dict(zip(order, zip(*map(mask_row, rows), strict=True), strict=True))
    return [
        pc.replace_with_mask(column, which, pa.array(masked[index], column.type))
        for index, column in enumerate(columns)
    ]


def _trim(column: pa.Array) -> pa.Array:
    """One line for each sentence, without outer space or the mark that joined files leave; null if blank."""
    if pc.any(pc.match_substring(column, "\n")).as_py():
        column = pc.replace_substring_regex(column, r"\s*\n\s*", " ")
    column = pc.utf8_trim_whitespace(pc.utf8_ltrim(column, "\ufeff"))
    return pc.if_else(pc.equal(pc.binary_length(column), 0), None, column)


def _hash_column(column: pa.Array) -> Hashes:
    """`[2, rows]`: exact, then folded."""
    texts = column.drop_null().to_pylist()
    hashes = np.zeros((2, len(column)), np.uint64)
    hashes[:, _as_numpy(column.is_valid())] = (
        hash_texts(texts),
        hash_texts(map(fold, texts)),
    )
    return hashes

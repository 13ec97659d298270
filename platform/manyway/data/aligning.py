"""Word alignments made by eflomal. It is under the GPL, so it is optional, and is run as a program."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa

from manyway.data.links import Words, links_column, parse_pharaoh, piece_links
from manyway.data.rows import Block
from manyway.data.shard import Shard
from manyway.data.spreading import Spread
from manyway.errors import UserError
from manyway.languages import Direction
from manyway.text.codec import Codec

PAIRS_AT_ONCE = 1_000_000
"""eflomal learns from about this many sentence pairs together, of whichever corpora."""

Links = set[tuple[int, int]]
Made = dict[str, dict[Direction, tuple[str, int]]]
"""For each block's name and pair of languages, the scratch file and the batch that hold its links."""


def eflomal() -> str:
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if program := shutil.which("eflomal-align", path=folders):
        return program
    raise UserError(
        "alignments: auto needs eflomal, which is under the GPL: pip install eflomal, or give Pharaoh files"
    )


def align_words(first: Sequence[Sequence[str]], second: Sequence[Sequence[str]]) -> list[Links]:
    """The links of each pair of sentences, given as words without white space. They vary a little by run."""
    with tempfile.TemporaryDirectory() as folder:
        files = {flag: Path(folder, flag) for flag in "stfr"}  # source, target, forward, reverse
        for flag, side in (("s", first), ("t", second)):
            files[flag].write_text("".join(" ".join(words) + "\n" for words in side), encoding="utf-8")
        arguments = [part for flag, file in files.items() for part in (f"-{flag}", str(file))]
        done = subprocess.run([eflomal(), "--n-samplers", "1", *arguments], capture_output=True, text=True)
        if done.returncode:
            raise UserError(f"eflomal failed: {done.stderr.strip().rpartition(os.linesep)[2]}")
        forward, reverse = (files[flag].read_text().splitlines() for flag in "fr")
    return [
        _grow_diagonally(*(set(parse_pharaoh(line, len(one), len(other))) for line in lines))
        for one, other, *lines in zip(first, second, forward, reverse, strict=True)
    ]


def _grow_diagonally(forward: Links, reverse: Links) -> Links:
    """What both directions agree on, and then the links of either that touch those and bring a new word."""
    links, offered = forward & reverse, sorted(forward ^ reverse)
    firsts, seconds = {i for i, _ in links}, {j for _, j in links}
    before = -1
    while len(links) > before:
        before = len(links)
        for i, j in offered:
            is_new = i not in firsts or j not in seconds
            if is_new and any(
                (i + down, j + across) in links for down in (-1, 0, 1) for across in (-1, 0, 1)
            ):
                links.add((i, j))
                firsts.add(i)
                seconds.add(j)
    return links


def align(spread: Spread, blocks: Sequence[Block], codec: Codec) -> Made:
    """Link the pieces of tokenised blocks, in the pairs of languages that their corpora ask for."""
    runs: dict[Direction, list[list[Block]]] = defaultdict(lambda: [[]])
    for block in blocks:
        for pair in block.role.aligned:
            if sum(min(each.counts[tag] for tag in pair) for each in runs[pair][-1]) >= PAIRS_AT_ONCE:
                runs[pair].append([])
            runs[pair][-1].append(block)
    tasks = [(pair, run) for pair, each in runs.items() for run in each]
    made: Made = defaultdict(dict)
    files = spread(partial(_align_run, Words(codec)), tasks) if tasks else []
    for (pair, run), file in zip(tasks, files, strict=True):
        for index, block in enumerate(run):
            made[block.name][pair] = file, index
    return made


def _align_run(words: Words, task: tuple[Direction, list[Block]]) -> str:
    pair, blocks = task
    sizes, places, sides = [], [], []
    for number, block in enumerate(blocks):
        shard = Shard.of(block.scratch.read(f"{block.name}-ids"))
        sizes.append(shard.rows)
        for row in shard.rows_with(pair).tolist():
            places.append((number, row))
            sides.append([words.split(shard.ids[shard.span(row, language)]) for language in pair])
    found = align_words(*([both[side][0] for both in sides] for side in range(2))) if sides else []
    columns: list[list] = [[[]] * size for size in sizes]
    for (number, row), links, (first, second) in zip(places, found, sides, strict=True):
        columns[number][row] = piece_links(list(links), first[1], second[1])
    name = f"{blocks[0].name}-links-{'-'.join(pair)}"
    batches = (pa.record_batch({links_column(pair): pa.array(each, Shard.LINKS)}) for each in columns)
    blocks[0].scratch.write(name, *batches)
    return name

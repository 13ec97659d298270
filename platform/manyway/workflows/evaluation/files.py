"""Another system's output: a file, or a folder of files whose names give their directions."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import combinations

from manyway import storage
from manyway.errors import UserError
from manyway.evaluate.provenance import Provenance
from manyway.evaluate.report import some_of
from manyway.evaluate.suite import Case, Suite, as_line
from manyway.languages import Direction, matching
from manyway.text.headings import language_coded
from manyway.text.lines import read_lines
from manyway.workflows.evaluation.system import System

_NOT_OUTPUT = re.compile(r"^\.|\.(ref(erence)?\d*|src|source|log|json|html)(\.|$)", re.IGNORECASE)
_BETWEEN = re.compile(r"(?i)[-_ ]to[-_ ]|(?<=[a-z])2(?=[a-z])|[-_: ]+")
_WORDS_IN_A_TAG = 3

_Reader = Callable[[str], str | None]


class OutputFiles(System):
    """A file has a line for each row of the test set, or for each row that its direction uses."""

    def __init__(self, path: str, test_languages: Sequence[str]) -> None:
        self.provenance = Provenance(name=path)
        self._path, self._test_languages = path, test_languages
        self._files: dict[Direction, str] = {}
        self._test_rows = 0

    def offered(self, wanted: Sequence[Direction], named: Sequence[Direction]) -> set[Direction]:
        self._files = self._find(wanted, named)
        if lacking := [":".join(direction) for direction in named if direction not in self._files]:
            raise UserError(f"{self._path} has no output for {some_of(lacking)}")
        return self._files.keys() & wanted

    def check(self, suite: Suite, directions: Sequence[Direction]) -> None:
        self._test_rows = suite.size
        for direction in directions:
            file, pairs = self._files[direction], len(suite.rows(direction))
            if (count := len(self._lines(file))) not in (pairs, suite.size):
                both = f" ({pairs:,} with both sides)" * (pairs < suite.size)
                raise UserError(
                    f"{file} has {count:,} lines but {suite.place(direction[1])} has {suite.size:,}{both}; "
                    "they must be aligned line by line"
                )

    def outputs(self, case: Case) -> list[str]:
        lines = self._lines(self._files[case.direction])
        return lines if len(lines) == len(case.rows) else [lines[row] for row in case.rows]

    def _lines(self, file: str) -> list[str]:
        lines = [as_line(line) for line in read_lines(file)]
        while len(lines) > self._test_rows and not lines[-1]:  # blank lines after the end
            lines.pop()
        return lines

    def _find(self, wanted: Sequence[Direction], named: Sequence[Direction]) -> dict[Direction, str]:
        fs, inner = storage.filesystem(self._path)
        if single := not fs.isdir(inner):
            if len(wanted) == len(named) == 1:
                return {wanted[0]: self._path}
            paths = {inner.rpartition("/")[2]: self._path}
        else:
            names = sorted(
                entry["name"].rpartition("/")[2]
                for entry in fs.ls(inner, detail=True)
                if entry["type"] != "directory"
            )
            paths = {name: storage.join(self._path, name) for name in names if not _NOT_OUTPUT.search(name)}
        # A file's tags are read against the whole test set, so that pt-BR is not taken for a wanted pt.
        renamed = {tag for direction in wanted for tag in direction}
        read = language_reader(self._test_languages, sorted(renamed))
        meant = {name: direction_in(name, read) for name in paths}
        if not any(meant.values()):  # as `translate -o 'out.{to}.txt'` names them
            meant = {name: _only_way_into(language_in(name, read), wanted) for name in paths}
        if single and len(wanted) == 1 and not any(meant.values()):
            return {wanted[0]: self._path}
        found: dict[Direction, str] = {}
        for name, direction in meant.items():
            if direction and found.setdefault(direction, paths[name]) != paths[name]:
                raise UserError(f"{found[direction]} and {paths[name]} are both for {':'.join(direction)}")
        if not found:
            raise UserError(
                f"cannot tell the direction of {self._path}; give it, as in --directions en:de"
                if single
                else f"{self._path} holds no model, and no output named like en-de.txt "
                f"for the test set's languages ({some_of(self._test_languages, 12)})"
            )
        if skipped := [name for name, direction in meant.items() if not direction]:
            self.warnings = [
                f"Not scored, as their names give no direction of the test set: {some_of(skipped)}."
            ]
        return found


def language_reader(found: Sequence[str], renamed: Sequence[str]) -> _Reader:
    """From a code to the language among `found` that it means, spelt as in `renamed` if it is there."""
    spellings = {matching(tag, found): tag for tag in sorted(renamed, key=lambda tag: tag in found)}

    @cache
    def read(code: str) -> str | None:
        tag = language_coded(code)
        language = tag and matching(tag, found)
        return spellings.get(language, language) if language else None

    return read


def direction_in(name: str, read: _Reader) -> Direction | None:
    """From `en-de.txt`, `deepl_en_pt-BR.hyp`, `eng_Latn-deu_Latn`, `en2de` or `out.en.de`."""
    for pieces in name.split("."), [name.replace(".", " ")]:
        # The longest reading wins, and then the one that drops no region: en-pt-BR is not en-PT to Breton.
        readings = {
            (last - first, sum(code.count("-") == tag.count("-") for code, tag in sides)): (source, target)
            for piece in pieces
            for words in [_BETWEEN.split(piece)]
            for first, middle, last in combinations(range(len(words) + 1), 3)
            if max(middle - first, last - middle) <= _WORDS_IN_A_TAG
            and (source := read(one := "-".join(words[first:middle])))
            and (target := read(other := "-".join(words[middle:last])))
            and source != target
            for sides in [((one, source), (other, target))]
        }
        if readings:
            source, target = readings[max(readings)]
            is_source_text = len(pieces) > 1 and read(pieces[-1]) == source  # test.en-de.en
            return None if is_source_text else (source, target)
    return None


def language_in(name: str, read: _Reader) -> str | None:
    """From `out.de.txt` or `second_pt-BR.txt`."""
    return next(filter(None, map(read, _endings(name))), None)


def _endings(name: str) -> Iterator[str]:
    for piece in reversed(name.split(".")):
        words = _BETWEEN.split(piece)
        yield from ("-".join(words[-count:]) for count in range(_WORDS_IN_A_TAG, 0, -1))


def _only_way_into(target: str | None, wanted: Sequence[Direction]) -> Direction | None:
    ways = [direction for direction in wanted if direction[1] == target]
    return ways[0] if len(ways) == 1 else None

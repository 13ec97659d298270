"""The input of `score` and `align`: sentences, and translations that are given."""

from collections.abc import Iterator, Sequence

from typer import Context

from manyway.cli import flags
from manyway.errors import UserError
from manyway.translate.annotated import split_off
from manyway.translate.options import Options
from manyway.translate.stream import batches, in_step, read_sentences
from manyway.translate.translator import Translator
from manyway.workflows.load import load, open_planner


class Given:
    """Two files of lines, or one of `source ||| translation`. The model is opened after the first batch."""

    def __init__(
        self, context: Context, sources: str, translations: str | None, to: str, source: str | None
    ) -> None:
        self._profile, self.options = flags.profile_in(context), flags.options_in(context)
        self._engine = flags.engine_in(context)
        planner = open_planner(self._profile)
        planner.check([to], source, Options.parse(self.options | {"route": "direct"}))
        self._fields = planner.router.fields
        self._pairs: Iterator[Sequence[str]] = (
            in_step([sources, translations], self._fields) if translations else self._parted(sources)
        )

    def plain_pairs(self) -> list[tuple[str, str]]:
        """All of them, without annotation."""
        pairs = list(self._pairs)
        self._pairs, annotated = iter(pairs), self.options.get("annotated")
        return [
            (split_off(text, self._fields, annotated)[0], split_off(translation, self._fields, None)[0])
            for text, translation in pairs
        ]

    def batches(self) -> Iterator[tuple[Translator, Sequence[str], Sequence[str]]]:
        translator = None
        for batch in batches(self._pairs, length=lambda pair: sum(map(len, pair))):
            translator = translator or load(self._profile, shortlist=False, **self._engine)
            texts, translations = zip(*batch, strict=True)
            yield translator, texts, translations

    def _parted(self, path: str) -> Iterator[Sequence[str]]:
        for number, line in enumerate(read_sentences(path, self._fields), 1):
            sides = f" {line} ".split(" ||| ") if line.strip() else ["", ""]
            if len(sides) != 2:
                raise UserError(f"{path}, line {number}: not `source ||| translation`; or give two files")
            yield sides

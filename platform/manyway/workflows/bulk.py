"""A large file, translated in chunks and joined in order."""

from dataclasses import dataclass

from manyway import storage
from manyway.errors import UserError
from manyway.text.lines import read_lines
from manyway.translate.result import Translation
from manyway.translate.stream import batches, open_output, render
from manyway.translate.translator import Translator
from manyway.workflows.chunks import Chunks, Part, Spread, Work
from manyway.workflows.load import open_planner


@dataclass(frozen=True)
class _Lines(Chunks):
    as_json: bool

    def render(self, parts: list[Part], results: list[list[Translation]], translator: Translator) -> bytes:
        return render(results[0], self.as_json)


def translate_file(
    work: Work, file: str, out: str, target: str, source: str | None, as_json: bool, spread: Spread
) -> int:
    """Write `out`, going on from any earlier attempt. Returns how many new lines had warnings."""
    open_planner(work.profile).check([target], source, work.options)
    if storage.exists(out) and not storage.is_file(out):
        raise UserError(f"the output must be a file, and {out} is not one")
    chunks = _Lines(work, f"{storage.absolute(out)}.manyway-chunks", as_json)
    lines = batches(read_lines(file), work.chunk_lines)
    names, missing = chunks.cut([Part(source, target, list(texts))] for texts in lines)
    warned = chunks.finish(missing, spread)
    with open_output(out) as joined:
        for content in chunks.outputs(names):
            joined.write(content)
    chunks.discard()
    return warned

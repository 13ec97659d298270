"""Text as an exported model takes it. No torch."""

from collections.abc import Iterable, Iterator, Sequence

from manyway import languages, storage
from manyway.bundle.codecs import Opened
from manyway.errors import UserError
from manyway.text import annotation, case, detect
from manyway.text.codec import Codec
from manyway.text.marking import Side


def encoder_pieces(
    model: storage.Location,
    lines: Iterable[str],
    target: str,
    source: str | None = None,
    tags: Sequence[str] = (),
) -> Iterator[list[str]]:
    """For each line, all that the encoder reads. The source is detected only if it makes a difference."""
    bundle = Opened.open(model)
    codec, directions = bundle.codec, bundle.manifest.directions
    if bundle.manifest.architecture.is_language_model:
        raise UserError(f"{model} is a language model, which has no encoder")
    target = languages.resolve(target, {tag for targets in directions.values() for tag in targets})
    known = languages.resolve(source or next(iter(directions)), directions)
    detector = None
    if source is None and (codec.tags_source or len(set(map(codec.limit, directions))) > 1):
        detector = detect.open_detector([bundle.folder], list(directions))
    for number, line in enumerate(lines, 1):
        try:
            text, tokens = annotation.parse(line, codec.spec.annotation.fields)
        except UserError as error:
            raise UserError(f"line {number}: {error}") from None
        language = detector.detect(text)[0] if detector else known
        yield _named(codec, codec.read(text, language, target, tags, tokens=tokens))


def _named(codec: Codec, side: Side) -> list[str]:
    """A piece's factors follow it, after bars."""
    pieces = [*map(codec.vocabulary.piece_of, side.ids)]
    if side.factors is None:
        return pieces
    tables = [("_", *codec.factors.values[name]) for name in codec.spec.annotation.input]
    tables += [("_", *case.NAMES.values())] * codec.spec.case
    return [
        "|".join((piece, *(annotation.escape(table[id_]) for table, id_ in zip(tables, row, strict=True))))
        for piece, row in zip(pieces, side.factors.tolist(), strict=True)
    ]

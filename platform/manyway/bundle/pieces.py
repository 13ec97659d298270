"""Text as an exported model takes it. No torch."""

from collections.abc import Iterable, Iterator

from manyway import languages, storage
from manyway.bundle.manifest import Manifest
from manyway.text.codec import Codec


def encoder_pieces(
    model: storage.Location, lines: Iterable[str], target: str, source: str | None = None
) -> Iterator[list[str]]:
    """For each line, all that the encoder reads. The source is detected only if the model tags it."""
    manifest = Manifest.read(model)
    folder = storage.fetch(model)
    codec = Codec.load(folder, manifest.codec, manifest.languages)
    target = languages.resolve(target, {tag for targets in manifest.directions.values() for tag in targets})
    if source is None and codec.tags_source:
        from manyway.text.detect import open_detector

        detector = open_detector([folder], list(manifest.directions))
        return (codec.source_pieces(line, detector.detect(line)[0], target) for line in lines)
    known = languages.resolve(source or next(iter(manifest.directions)), manifest.directions)
    return (codec.source_pieces(line, known, target) for line in lines)

"""Plain text: one line out for each line in."""

from manyway.translate.documents.base import TextDocument


class PlainText(TextDocument):
    media_type = "text/plain; charset=utf-8"

    def _parse(self, text: str) -> None:
        lines = [self.add([line]) for line in text.split("\n")]
        self.parts.append(lambda: "\n".join([line.text for line in lines]))

"""SubRip and WebVTT. Only the text of cues is touched."""

import html
import re
from abc import abstractmethod
from functools import partial
from itertools import pairwise

from manyway.errors import UserError
from manyway.translate.documents.base import TextDocument, line_at, unescape
from manyway.translate.documents.passage import Kind, Passage, Piece, Tag, joined

LINE_CHARACTERS = 42
"""A translated line that is longer is broken in two."""

_TIME = r"(?:\d++:)?\d\d?:\d\d?(?:[,.:]\d++)?"
_TIMING = re.compile(rf"^[ \t]*+{_TIME}[ \t]*+-->[ \t]*+{_TIME}.*", re.MULTILINE)
_LIKE_TIMING = re.compile(
    r"^[ \t]*+\d++:\d++:\d++[,.]\d++[ \t]*+[-–—>][-–—> \t]*+\d++:\d++.*|^.*-->[ \t]*+\d++:.*", re.MULTILINE
)
_NEW_SPEAKER = re.compile(r"(?:<[^<>v]*+>|\{[^{}]*+\})*+(?:[-–—♪#]|>>|&gt;&gt;|<v[ .])")
_DASH = re.compile(r"^([-–—] ?+)")
_TAG_NAME = re.compile(r"<(/?)([A-Za-z]+)")
_CUT = re.compile(r" |(?<=[，、。！？])(?=\w)")
_UNSPACED = re.compile(r"[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]{2}")


class _Subtitles(TextDocument):
    _tags: re.Pattern[str]

    def _parse(self, text: str) -> None:
        for found in _LIKE_TIMING.finditer(text):
            if not _TIMING.match(found[0]):
                raise UserError(f"{line_at(text, found.start())}: {found[0][:60]!r} is not START --> END")
        timings = list(_TIMING.finditer(text))
        self._check_start(text, bool(timings))
        self.parts.append(text[: timings[0].end()] if timings else text)
        for timing, following in pairwise([*timings, None]):
            assert timing
            body = text[timing.end() : following.start() if following else None]
            said = self._text_of(body, last=following is None).rstrip()
            if said:
                self.parts.append("\n")
                self._cue(said[1:].split("\n"))
            self.parts.append(body[len(said) :] + (following[0] if following else ""))

    @abstractmethod
    def _check_start(self, text: str, has_cues: bool) -> None: ...

    @abstractmethod
    def _text_of(self, body: str, last: bool) -> str:
        """The start of what stands between two timing lines, as far as the cue's text goes."""

    @abstractmethod
    def _escape(self, text: str) -> str: ...

    def _unescape(self, text: str) -> str:
        return text

    def _cue(self, lines: list[str]) -> None:
        """The lines of one speaker are one passage."""
        starts = [0, *(n for n in range(1, len(lines)) if _starts_anew(lines[n - 1], lines[n])), len(lines)]
        for start, end in pairwise(starts):
            text = lines[start].strip()
            for line in map(str.strip, lines[start + 1 : end]):
                text += line if _UNSPACED.match(text[-1:] + line[:1]) else f" {line}"
            pieces: list[Piece] = []
            for place, part in enumerate(self._tags.split(text)):
                pieces.append(_tag(part) if place % 2 else self._unescape(part))
            first = next((n for n, piece in enumerate(pieces) if isinstance(piece, str) and piece), None)
            if first is not None and (dash := _DASH.match(str(pieces[first]))):
                pieces[first : first + 1] = Tag(Kind.POINT, dash[0]), dash.string[dash.end() :]
            most = max(end - start, 2 if len(starts) == 2 else 1)
            original = "\n".join(lines[start:end])
            self.parts += partial(self._spell, self.add(pieces), original, most), "\n" * (end < len(lines))

    def _spell(self, passage: Passage, original: str, most_lines: int) -> str:
        if not passage.changed:
            return original
        pieces = joined(_wrapped(passage, most_lines))
        text = "".join([self._escape(piece) if isinstance(piece, str) else piece.raw for piece in pieces])
        return "\n".join(line for line in map(str.strip, text.split("\n")) if line) or original


class SubRip(_Subtitles):
    media_type = "application/x-subrip"
    _tags = re.compile(r"(</?(?:[bius]|font|em|strong|span)(?:\s[^<>]*+)?>|\{\\[^{}]*+\})", re.IGNORECASE)
    _number = re.compile(r"\n[ \t\ufeff]*+\d++[ \t]*+\n\s*+\Z")
    _like_markup = re.compile(r"<(?=[A-Za-z/])|\{(?=\\)|-->|(?<=\d):(?=\d\d:\d\d[,.]\d)")
    _stand_ins = {"<": "‹", "{": "(", "-->": "→", ":": "∶"}

    def _check_start(self, text: str, has_cues: bool) -> None:
        if not has_cues and text.strip():
            raise UserError("not SubRip subtitles: no line reads like 00:00:01,000 --> 00:00:02,000")

    def _text_of(self, body: str, last: bool) -> str:
        return body if last else self._number.sub("", body)

    def _escape(self, text: str) -> str:
        """SubRip has no escapes, so what a player would take for a tag or a time gets a look-alike."""
        return self._like_markup.sub(lambda found: self._stand_ins[found[0]], text)


class WebVtt(_Subtitles):
    media_type = "text/vtt; charset=utf-8"
    _tags = re.compile(r"(<rt>[^<]*+</rt>|<[/\w][^<>]*+(?<!--)>)")
    _end = re.compile(
        r"\n\n|(?<=.)\n[ \t]++\n", re.DOTALL
    )  # a line of spaces ends a cue, unless it is its first

    def _check_start(self, text: str, has_cues: bool) -> None:
        if not text.lstrip().startswith("WEBVTT"):
            raise UserError("not WebVTT subtitles: the first line must be WEBVTT")

    def _text_of(self, body: str, last: bool) -> str:
        found = self._end.search(body)
        return body[: found.start()] if found else body

    def _unescape(self, text: str) -> str:
        return unescape(text)

    def _escape(self, text: str) -> str:
        return html.escape(text, quote=False)


def _starts_anew(before: str, line: str) -> bool:
    return not before.strip() or not line.strip() or bool(_NEW_SPEAKER.match(line.lstrip()))


def _tag(raw: str) -> Tag:
    named = _TAG_NAME.match(raw)
    if not named or raw.endswith("</rt>"):
        return Tag(Kind.POINT, raw)
    return Tag(Kind.CLOSE if named[1] else Kind.OPEN, raw, named[2].lower())


def _wrapped(passage: Passage, most_lines: int) -> list[Piece]:
    """The pieces, with line feeds that make lines of about equal length."""
    text = passage.text
    width = len(text) * (2 if _UNSPACED.search(text) else 1)
    lines = min(most_lines, -(-width // LINE_CHARACTERS))
    if lines < 2:
        return list(passage.pieces)
    cuts: list[int] = []
    places = [found.start() for found in _CUT.finditer(text)]
    for place, following in pairwise([*places, len(text)]):
        if len(cuts) < lines - 1 and (place + following) / 2 >= len(text) * (len(cuts) + 1) / lines:
            cuts.append(place)
    cuts.reverse()
    pieces: list[Piece] = []
    read = 0
    for piece in passage.pieces:
        if isinstance(piece, str):
            end = read + len(piece)
            while cuts and cuts[-1] < end:
                pieces += text[read : cuts[-1]], "\n"
                read = cuts.pop()
            piece, read = text[read:end], end
        pieces.append(piece)
    return pieces

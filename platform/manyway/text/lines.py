"""The one reader of users' line files: plain, gzip or zstd; UTF-8, UTF-16 or UTF-32."""

import gzip
import io
import json
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from manyway import storage
from manyway.errors import UserError

MAX_LINE_CHARACTERS = 1 << 20

_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"


def read_lines(path: storage.Location | None) -> Iterator[str]:
    """Stream the lines of a file, or of standard input for None, without their ends.

    Only LF and CRLF end a line: CR, U+2028, U+0085 and form feed are text, so files stay aligned.
    A missing file is refused at once, before the first line is asked for.
    """
    if path is not None:
        fs, inner = storage.filesystem(path)
        if not fs.isfile(inner) and (not fs.exists(inner) or fs.isdir(inner)):  # a pipe is neither
            raise UserError(f"{path}: no such file")
    return _stream(path)


def _stream(path: storage.Location | None) -> Iterator[str]:
    name = "standard input" if path is None else str(path)
    number = 0
    try:
        with nullcontext(sys.stdin.buffer) if path is None else _open(path) as raw:
            text = _as_text(raw)
            while line := text.readline(MAX_LINE_CHARACTERS + 2):
                number += 1
                if line.endswith("\n"):
                    line = line[:-1]
                elif number == 1 and line.count("\r") > 1:
                    raise UserError(f"{name} ends its lines with CR alone; save it with LF or CRLF")
                line = line.removesuffix("\r")
                if len(line) > MAX_LINE_CHARACTERS:
                    raise UserError(f"{name}, line {number}: over {MAX_LINE_CHARACTERS:,} characters long")
                yield line
    except UnicodeDecodeError as error:
        number += 1 + error.object[: error.start].count(b"\n")
        raise UserError(
            f"{name}, line {number}: not {error.encoding.upper()} text; save it as UTF-8"
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"cannot read {name}: {error}") from error


def _open(path: storage.Location) -> Any:
    fs, inner = storage.filesystem(path)
    return fs.open(inner, "rb")


class _Borrowed(io.RawIOBase):
    """A stream that hands over what has arrived without waiting for more, and is left open."""

    def __init__(self, stream: Any) -> None:
        self._read = getattr(stream, "read1", stream.read)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        arrived = self._read(len(buffer))
        buffer[: len(arrived)] = arrived
        return len(arrived)


def _as_text(raw: Any) -> io.TextIOWrapper:
    stream = io.BufferedReader(_Borrowed(raw), 1 << 16)
    if stream.peek().startswith(_GZIP):
        stream = io.BufferedReader(_Borrowed(gzip.GzipFile(fileobj=stream)), 1 << 16)
    elif stream.peek().startswith(_ZSTD):
        import pyarrow

        stream = io.BufferedReader(pyarrow.CompressedInputStream(stream, "zstd"), 1 << 16)
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek()), newline="\n")

"""The one reader of users' line files: plain, gzip or zstd; UTF-8, UTF-16 or UTF-32."""

import gzip
import io
import json
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from manyway import storage
from manyway.errors import UserError

MAX_LINE_CHARACTERS = 1 << 20

_BUFFER_BYTES = 1 << 16
_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"


def read_lines(path: storage.Location | None) -> Iterator[str]:
    """Stream the lines of a file, or of standard input for None, without their ends.

    LF and CRLF end a line. U+2028, U+0085 and form feed are text, so files stay aligned, and so is CR
    unless the file has no LF. A missing file is refused at once, before the first line is asked for.
    """
    if path is not None:
        fs, inner = storage.filesystem(path)
        if not fs.isfile(inner) and (not fs.exists(inner) or fs.isdir(inner)):  # a pipe is neither
            raise UserError(f"{path}: no such file")
    return _lines(path)


def _lines(path: storage.Location | None) -> Iterator[str]:
    number, name = 0, path or "standard input"
    with open_bytes(path) as stream:
        encoding = json.detect_encoding(stream.peek())
        start = stream.peek().decode(encoding, "ignore")
        end = "\r" if "\n" not in start and start.count("\r") > 1 else "\n"
        text = io.TextIOWrapper(stream, encoding, newline=end)
        try:
            while line := text.readline(MAX_LINE_CHARACTERS + 2):
                number += 1
                line = line.removesuffix("\n").removesuffix("\r")
                if len(line) > MAX_LINE_CHARACTERS:
                    raise UserError(f"{name}, line {number}: over {MAX_LINE_CHARACTERS:,} characters long")
                yield line
        except UnicodeDecodeError as error:
            number += 1 + error.object[: error.start].count(end.encode())
            problem = f"not {error.encoding.upper()} text; save it as UTF-8"
            raise UserError(f"{name}, line {number}: {problem}") from None


@contextmanager
def open_bytes(path: storage.Location | None) -> Iterator["io.BufferedReader[Any]"]:
    """A file's content, unpacked if it is gzip or zstd. A failure to read it is a `UserError`."""
    try:
        with nullcontext(sys.stdin.buffer) if path is None else _open(path) as raw:
            stream = io.BufferedReader(_Borrowed(raw), _BUFFER_BYTES)
            if stream.peek().startswith(_GZIP):
                stream = io.BufferedReader(_Borrowed(gzip.GzipFile(fileobj=stream)), _BUFFER_BYTES)
            elif stream.peek().startswith(_ZSTD):
                import pyarrow

                stream = io.BufferedReader(pyarrow.CompressedInputStream(stream, "zstd"), _BUFFER_BYTES)
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"cannot read {path or 'standard input'}: {error}") from error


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

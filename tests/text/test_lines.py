import gzip
import io
import os
import sys

import pyarrow as pa
import pytest

from manyway.errors import UserError
from manyway.text.lines import MAX_LINE_CHARACTERS, read_lines

LINES = ["one\rtwo", "a\u2028b\u0085c\fd\te", "", "Grüße 你好"]
PACKERS = {"plain": bytes, "gzip": gzip.compress, "zstd": lambda raw: pa.compress(raw, "zstd", asbytes=True)}


def read(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    return list(read_lines(tmp_path / "file"))


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_only_lf_and_crlf_end_a_line(tmp_path, packer, encoding):
    for end, last in (("\n", "\n"), ("\r\n", "\r\n"), ("\n", "")):
        assert read(tmp_path, PACKERS[packer]((end.join(LINES) + last).encode(encoding))) == LINES


@pytest.mark.parametrize("packer", PACKERS)
def test_joined_and_empty_files(tmp_path, packer):
    assert read(tmp_path, PACKERS[packer](b"a\n") + PACKERS[packer](b"b\n")) == ["a", "b"]
    assert read(tmp_path, PACKERS[packer](b"")) == []


@pytest.mark.parametrize("packer", ["gzip", "zstd"])
def test_a_cut_archive_is_refused(tmp_path, packer):
    packed = PACKERS[packer]("".join(f"line {number}\n" for number in range(1000)).encode())
    with pytest.raises(UserError, match="cannot read"):
        read(tmp_path, packed[:-20])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"fine\n" * 50_000 + "Grüße\n".encode("cp1252"), "line 50001: not UTF-8"),
        (b"a\n" + b"x" * (MAX_LINE_CHARACTERS + 1), "line 2: over"),
    ],
    ids=["cp1252", "long"],
)
def test_what_cannot_be_read_is_named(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_a_missing_file_is_refused_before_reading(tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(UserError, match="no such file"):
            read_lines(path)


def test_standard_input_yields_a_line_before_more_arrives_and_stays_open(monkeypatch):
    reading, writing = os.pipe()
    with io.TextIOWrapper(os.fdopen(reading, "rb")) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        lines = read_lines(None)
        os.write(writing, b"a\n")
        assert next(lines) == "a"
        os.write(writing, b"b")
        os.close(writing)
        assert list(lines) == ["b"]
        assert not stdin.closed


def test_cr_ends_the_lines_of_a_file_that_has_no_lf(tmp_path):
    assert read(tmp_path, b"a\rb\r\rc") == ["a", "b", "", "c"]

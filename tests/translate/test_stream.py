import gzip
import itertools
import os
import queue

import pytest

from manyway.errors import UserError
from manyway.translate.stream import BATCH_CHARACTERS, BATCH_LINES, Arrivals, batches, open_output


def test_batches_are_bounded_in_lines_and_characters():
    assert list(batches("abcde", 2)) == [["a", "b"], ["c", "d"], ["e"]]
    assert [len(batch) for batch in batches(["x" * (BATCH_CHARACTERS // 2)] * 3)] == [2, 1]


def test_a_line_is_handed_over_without_waiting_for_the_next():
    typed = queue.Queue()
    arrivals = iter(Arrivals(iter(typed.get, None)))
    for line in "one", "", "three":
        typed.put(line)
        assert next(arrivals) == [line]
    typed.put(None)
    assert list(arrivals) == []


def test_reading_stays_one_batch_ahead_and_in_order():
    counter = itertools.count()
    taken = [line for batch in itertools.islice(Arrivals(map(str, counter)), 3) for line in batch]
    assert taken == [str(number) for number in range(len(taken))]
    assert next(counter) <= len(taken) + BATCH_LINES


def test_a_reading_error_comes_after_the_lines_before_it():
    def lines():
        yield "good"
        raise UserError("line 2 is bad")

    arrivals = iter(Arrivals(lines()))
    assert next(arrivals) == ["good"]
    with pytest.raises(UserError, match="line 2"):
        next(arrivals)


def test_output_is_compressed_by_name_and_links_and_pipes_survive(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    for name in "a*.gz", "link", "pipe":
        with open_output(str(tmp_path / name)) as file:
            file.write(b"text\n")
    assert gzip.decompress((tmp_path / "a*.gz").read_bytes()) == b"text\n"
    assert (tmp_path / "real").read_bytes() == os.read(reader, 100) == b"text\n"
    os.close(reader)

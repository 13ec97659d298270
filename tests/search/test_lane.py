import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import naive
from manyway.ops.decoding import rows as field
from manyway.ops.decoding.rows import PANEL, Rows
from manyway.search import pickers, rules
from manyway.search.lane import Lane
from manyway.search.request import Request, Source

END, BANNED, SIZE = 0, 1, 7
KINDS = np.array([rules.END, rules.BANNED] + [0] * (SIZE - 2) + [rules.BANNED] * (PANEL - SIZE), np.uint8)


def log_probs(source, history):
    """A language model with no structure: any mix-up of sources or histories gives other numbers."""
    logits = 2 * np.random.default_rng(zlib.crc32(bytes([*source, 99, *history]))).normal(size=SIZE)
    return (logits - np.log(np.exp(logits).sum())).astype(np.float32)


class TableScorer:
    """Keeps tokens in its cache, so it sees only what the ancestry table leads it to."""

    def __init__(self, rows, cells):
        self.rows, self.cache, self.encoded = rows, np.full(cells, 77), []

    def admit(self, slot, request):
        pass

    def encode(self, readings):
        (reading,) = readings
        self.cache[reading.cells] = reading.tokens
        self.encoded += reading.lengths.tolist()

    def step(self, count):
        rows = self.rows
        self.cache[rows.fields[field.CELL, :count]] = rows.fields[field.TOKEN, :count]
        for row, fields in enumerate(rows.fields.T[:count]):
            source = self.cache[rows.sources[fields[field.SLOT], : fields[field.SOURCE_LENGTH]]]
            scores = log_probs(source, self.cache[rows.ancestry[row, : fields[field.POSITION] + 1]])
            forced = fields[field.FORCED]
            allowed = (
                np.arange(SIZE) == forced if forced >= 0 else KINDS[:SIZE] & fields[field.FORBIDDEN] == 0
            )
            scores = np.where(allowed, scores, -np.inf)
            rows.log_probs[row] = -np.inf
            rows.candidates[row, :SIZE] = np.argsort(-scores)
            rows.log_probs[row, :SIZE] = scores[rows.candidates[row, :SIZE]]


def source(*tokens):
    return (Source(tokens),)


def lane_of(capacity=9, cells=200):
    scorer = TableScorer(Rows.allocate(capacity, 16, KINDS), cells)
    return Lane(scorer.rows, cells, scorer, [rules.well_formed], pickers.Best()), scorer


@st.composite
def requests(draw):
    tokens = st.integers(2, SIZE - 1)
    prefix = draw(st.lists(tokens, max_size=2))
    return Request(
        sources=source(*draw(st.lists(st.integers(2, 3), min_size=1, max_size=3))),
        frame=[END, *draw(st.lists(st.sampled_from([BANNED, END]), max_size=1))],
        prefix=prefix,
        end=END,
        beam=draw(st.integers(1, 9)),
        least=draw(st.integers(0, 3)),
        most=len(prefix) + draw(st.integers(1, 7)),
    )


@given(st.lists(requests(), min_size=1, max_size=10), st.sets(st.integers(0, 9), max_size=3))
def test_the_search_equals_the_naive_one_while_slots_are_reused_and_given_up(asked, given_up):
    lane, _ = lane_of()
    waiting, running, found = list(enumerate(asked)), {}, {}
    while waiting or running:
        while waiting and lane.has_room(waiting[0][1]):
            index, request = waiting.pop(0)
            running[lane.admit(request)] = index
        found |= {running.pop(slot): finished for slot, finished in lane.step()}
        for slot in [slot for slot, index in running.items() if index in given_up]:
            lane.release(slot)
            del running[slot]

    assert set(found) >= set(range(len(asked))) - given_up
    for index, finished in found.items():
        request = asked[index]
        expected = naive.search(
            lambda pieces, request=request: log_probs(request.source, [*request.frame, *pieces]),
            *(request.beam, END, request.most, request.least, request.prefix, [BANNED]),
        )
        assert [one.pieces for one in finished] == [pieces for pieces, _ in expected]
        assert [one.log_prob for one in finished] == pytest.approx([total for _, total in expected], abs=1e-4)
    assert sorted(lane._free_cells[1 : lane._free_cells[0] + 1]) == list(range(200))


def test_sentences_with_one_source_are_encoded_once():
    lane, scorer = lane_of()
    for frame in ([END, 2], [END, 3], [END, 4]):
        lane.admit(Request(source(2, 3, 4), frame, [], END, beam=2, least=0, most=4))
    lane.step()
    assert scorer.encoded == [3]


def test_a_sentence_waits_for_rows_and_for_cells():
    lane, _ = lane_of(capacity=4, cells=30)
    lane.admit(Request(source(2), [END], [], END, beam=3, least=0, most=5))
    assert lane.has_room(Request(source(3), [END], [], END, beam=1, least=0, most=5))
    assert not lane.has_room(Request(source(3), [END], [], END, beam=2, least=0, most=1))
    assert not lane.has_room(Request(source(3), [END], [], END, beam=1, least=0, most=6))

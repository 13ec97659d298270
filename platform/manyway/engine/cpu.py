"""A network as two tapes of fused kernels: the encoder, and one step of the decoder."""

from typing import Any

import numpy as np

from manyway.engine.trace import Attention, Trace, Weights, bind
from manyway.model.transformer import Transformer
from manyway.ops.decoding import output
from manyway.ops.decoding.packing import Arena
from manyway.ops.decoding.rows import (
    CELL,
    FORBIDDEN,
    FORCED,
    IMPOSSIBLE,
    POSITION,
    RANK,
    SLOT,
    SOURCE_LENGTH,
    TOKEN,
    WANTED,
    Rows,
)
from manyway.ops.decoding.simd import LANES
from manyway.ops.decoding.team import Call, Tape, Team
from manyway.search.tree import Ints

ENCODER_ROWS = 384
"""Source tokens that are read together, unless one sentence has more."""


class FusedNetwork:
    """Packed weights and their threads. Below fp32, keys and values are kept in bfloat16."""

    capacity = 192

    def __init__(self, network: Transformer, order: Ints, precision: str, threads: int) -> None:
        shape = network.shape
        self.weights, self.team = Weights(network, order, precision), Team(threads)
        self.caches = [f"cache {layer}" for layer in range(shape.decoder_layers)]
        encoder: Any = Trace(self.weights, Attention("counting", 1, "starts", "lengths"))
        for cache, key_value in zip(self.caches, network.encode(encoder, "tokens"), strict=True):
            encoder.remember(key_value, 2, cache, "cells")
        decoder: Any = Trace(
            self.weights,
            Attention("ancestry", shape.max_length, "counting", "positions", more=1),
            Attention("sources", shape.max_length, "slots", "lengths"),
        )
        decoder.score(network.decode(decoder, "tokens", self.caches))
        self.encoder, self.decoder = encoder.finish(), decoder.finish()

    def scorer(self, rows: Rows, cells: int, sample: bool) -> "FusedScorer":
        return FusedScorer(self, rows, cells, sample)

    def close(self) -> None:
        self.team.close()


class FusedScorer:
    def __init__(self, model: FusedNetwork, rows: Rows, cells: int, sample: bool) -> None:
        weights, arena, self._team = model.weights, Arena(), model.team
        longest = max(weights.shape.max_length, ENCODER_ROWS, rows.capacity)
        cell = 2 * len(weights.by_head)
        stored = np.float32 if weights.precision == "fp32" else np.uint16
        scratch = arena.zeros((self._team.parts, max(longest * LANES, len(weights.plain))))
        shared = {
            **{cache: arena.zeros((cells, cell), stored) for cache in model.caches},
            "counting": np.arange(longest, dtype=np.int32),
            "ones": np.ones(longest, np.float32),
            "scales": arena.zeros((longest,)),
            "scratch": scratch,
            "scratch size": scratch.shape[1],
        }
        self._source = np.zeros((5, longest), np.int32)
        ports = dict(zip(("tokens", "cells", "positions", "starts", "lengths"), self._source, strict=True))
        ports["encoder cache"] = arena.zeros((longest, cell), stored)
        self._encoder = Tape(bind(model.encoder, shared | ports, longest, arena))
        self._decoder = Tape(self._bind_step(model, rows, shared, sample, arena))

    def encode(self, tokens: Ints, lengths: Ints, cells: Ints) -> None:
        ends = lengths.cumsum()
        starts = np.repeat(ends - lengths, lengths)
        table = np.array(
            [tokens, cells, np.arange(len(tokens)) - starts, starts, np.repeat(lengths, lengths)]
        )
        first = 0
        while first < len(tokens):
            beyond = first + ENCODER_ROWS
            last = max(starts[beyond], first + table[4, first]) if beyond < len(tokens) else len(tokens)
            self._source[:, : last - first] = table[:, first:last]
            self._source[3, : last - first] -= first
            self._team.run(self._encoder, int(last - first))
            first = last

    def step(self, count: int) -> None:
        self._team.run(self._decoder, count)

    def _bind_step(
        self, model: FusedNetwork, rows: Rows, shared: dict[str, Any], sample: bool, arena: Arena
    ) -> list[Call]:
        fields, columns, panels = rows.fields, len(rows.kinds), rows.panels.shape[1]
        logits = arena.zeros((rows.capacity, columns))
        summaries = arena.zeros((rows.capacity, 2, panels + -panels % LANES))
        summaries[:, 0] = IMPOSSIBLE
        stride = summaries.shape[2]
        ports = {
            **{"tokens": fields[TOKEN], "cells": fields[CELL], "positions": fields[POSITION]},
            **{"slots": fields[SLOT], "lengths": fields[SOURCE_LENGTH]},
            **{"ancestry": rows.ancestry, "sources": rows.sources, "panels": rows.panels},
            **{"logits": logits, "summaries": summaries, "summary size": stride},
        }
        common = rows.candidates, rows.log_probs, logits, summaries, stride, rows.kinds
        rules = fields[FORBIDDEN], fields[FORCED]
        if sample:
            scratch = arena.zeros((self._team.parts, columns))
            chance = fields[SLOT], fields[POSITION], fields[RANK], rows.sampling, scratch
            choose = Call(output.draw, (*common, *rules, columns, *chance), 4 * columns)
        else:
            choose = Call(output.best, (*common, *rules, fields[WANTED]), 600)
        return [*bind(model.decoder, shared | ports, rows.capacity, arena), choose]

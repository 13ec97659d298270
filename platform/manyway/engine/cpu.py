"""A network as two tapes of fused kernels: the encoder, and one step of the decoder."""

from typing import Any

import numpy as np

from manyway.engine.trace import Attention, Read, Trace, Weights, bind
from manyway.model.transformer import Transformer
from manyway.ops.decoding import output
from manyway.ops.decoding.packing import Arena
from manyway.ops.decoding.rows import (
    ADAPTER,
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
    Head,
    Rows,
)
from manyway.ops.decoding.team import Call, Tape, Team
from manyway.ops.simd import LANES
from manyway.search.tree import Ints

SMALL_STEP = 16e6
"""Weights that a processor's last cache can keep from one step to the next."""
ENCODER_ROWS = 384
"""Source tokens that are read together, unless one sentence has more."""
_SOURCE_PORTS = ("starts", "lengths", "adapters", "positions", "tokens", "cells")


class FusedNetwork:
    """Packed weights and their threads. Below fp32, keys and values are kept in bfloat16."""

    def __init__(self, network: Transformer, order: Ints, precision: str, threads: int, read: Read) -> None:
        shape = network.shape
        weights = Weights(network, order, precision, read)
        self.shape, self.precision, self.team = shape, precision, Team(threads)
        self.cell_size = 2 * len(weights.by_head)
        self.caches = [f"cache {layer}" for layer in range(shape.decoder_layers)]
        encoder: Any = Trace(weights, Attention("counting", 1, "starts", "lengths"))
        for cache, key_value in zip(self.caches, network.encode(encoder, "tokens"), strict=True):
            encoder.remember(key_value, 2, cache, "cells")
        decoder: Any = Trace(
            weights,
            Attention("ancestry", shape.max_length, "counting", "positions", more=1),
            Attention("sources", shape.max_length, "slots", "lengths"),
        )
        decoder.score(network.decode(decoder, "tokens", self.caches))
        self.encoder, self.decoder = encoder.finish(), decoder.finish()
        # More rows share each reading of the weights, but push their own keys and values out of the cache.
        step_size = sum(weight.numel() for weight in network.decoder.parameters()) + network.embedding.numel()
        self.capacity = 96 if step_size < SMALL_STEP else 192

    def scorer(self, rows: Rows, cells: int, head: Head) -> "FusedScorer":
        return FusedScorer(self, rows, cells, head)

    def close(self) -> None:
        self.team.close()


class FusedScorer:
    def __init__(self, model: FusedNetwork, rows: Rows, cells: int, head: Head) -> None:
        arena, cell, self._team = Arena(), model.cell_size, model.team
        longest = max(model.shape.max_length, ENCODER_ROWS, rows.capacity)
        stored = np.float32 if model.precision == "fp32" else np.uint16
        scratch = arena.zeros((self._team.parts, max(longest * LANES, cell)))
        shared = {
            **{cache: arena.zeros((cells, cell), stored) for cache in model.caches},
            "counting": np.arange(longest, dtype=np.int32),
            "ones": np.ones(longest, np.float32),
            "scales": arena.zeros((longest,)),
            "experts": arena.zeros((longest,), np.int32),
            "gates": arena.zeros((longest,)),
            "scratch": scratch,
            "scratch size": scratch.shape[1],
        }
        self._source = np.zeros((len(_SOURCE_PORTS), longest), np.int32)
        ports = dict(zip(_SOURCE_PORTS, self._source, strict=True))
        ports["encoder cache"] = arena.zeros((longest, cell), stored)
        self._encoder = Tape(bind(model.encoder, shared | ports, longest, arena))
        self._decoder = Tape(self._bind_step(model, rows, shared, head, arena))

    def encode(self, tokens: Ints, lengths: Ints, adapters: Ints, cells: Ints) -> None:
        starts, lengths, adapters = np.repeat([lengths.cumsum() - lengths, lengths, adapters], lengths, 1)
        table = np.array([starts, lengths, adapters, np.arange(len(tokens)) - starts, tokens, cells])
        first = 0
        while first < len(tokens):
            beyond = first + ENCODER_ROWS
            last = int(max(starts[beyond], first + lengths[first])) if beyond < len(tokens) else len(tokens)
            self._source[:, : last - first] = table[:, first:last]
            self._source[0, : last - first] -= first
            self._team.run(self._encoder, last - first)
            first = last

    def step(self, count: int) -> None:
        self._team.run(self._decoder, count)

    def _bind_step(
        self, model: FusedNetwork, rows: Rows, shared: dict[str, Any], head: Head, arena: Arena
    ) -> list[Call]:
        fields, columns, panels = rows.fields, len(rows.kinds), rows.panels.shape[1]
        logits = arena.zeros((rows.capacity, columns))
        # An odd number of cache lines, or the rows' summaries would all fall into a few of the cache's sets.
        summaries = arena.zeros((rows.capacity, 2, (-(-panels // LANES) | 1) * LANES))
        summaries[:, 0] = IMPOSSIBLE
        stride = summaries.shape[2]
        ports = {
            **{"tokens": fields[TOKEN], "cells": fields[CELL], "positions": fields[POSITION]},
            **{"slots": fields[SLOT], "lengths": fields[SOURCE_LENGTH], "adapters": fields[ADAPTER]},
            **{"ancestry": rows.ancestry, "sources": rows.sources, "panels": rows.panels},
            **{"logits": logits, "summaries": summaries, "summary size": stride},
        }
        calls = bind(model.decoder, shared | ports, rows.capacity, arena)
        scored = rows.candidates, rows.log_probs, logits, summaries, stride
        ruled = *scored, rows.kinds, fields[FORBIDDEN], fields[FORCED]
        if head == "draw":
            scratch = arena.zeros((self._team.parts, columns))
            chance = fields[SLOT], fields[POSITION], fields[RANK], rows.sampling, scratch
            return [*calls, Call(output.draw, (*ruled, columns, *chance), 4 * columns)]
        if head == "probe":
            calls.append(Call(output.probe, scored, 600))
        return [*calls, Call(output.best, (*ruled, fields[WANTED]), 600)]

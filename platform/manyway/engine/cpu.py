"""Networks as tapes of fused kernels: for each an encoder, and for all together one step of the decoders."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from manyway.engine.models import Model, Models
from manyway.engine.tape import Cache, Weights, bind
from manyway.engine.trace import Trace
from manyway.ops import plain
from manyway.ops.compiled import compiled
from manyway.ops.decoding import choice, output
from manyway.ops.decoding.packing import Arena, Order
from manyway.ops.decoding.rows import (
    ADAPTER,
    CELL,
    FORBIDDEN,
    FORCED,
    IMPOSSIBLE,
    PANEL,
    POSITION,
    RANK,
    SLOT,
    SOURCE_LENGTH,
    TOKEN,
    WANTED,
    Head,
)
from manyway.ops.decoding.team import Call, Tape, Team
from manyway.ops.simd import LANES
from manyway.search.request import Request
from manyway.search.scorers import Member, Reading
from manyway.search.tree import Ints

SMALL_STEP = 16e6
"""Weights that a processor's last cache can keep from one step to the next."""
ENCODER_ROWS = 384
"""Source tokens that are read together, unless one sentence has more."""
_SOURCE_PORTS = ("starts", "lengths", "adapters", "positions", "tokens", "cells")


class Fused:
    """Packed weights, and the threads that they share."""

    def __init__(self, models: Models, order: Order, precision: str, threads: int) -> None:
        self._team = Team(threads)
        self._networks = [
            _Traced(model, order, models.adapter_languages, model.precision or precision)
            for model in models.all
        ]
        # More rows share each reading of the weights, but push their own keys and values out of the cache.
        self.capacity = 96 if self._networks[0].step_size < SMALL_STEP else 192

    def scorer(self, members: Sequence[Member], cells: int, head: Head, watched: bool) -> "FusedScorer":
        arena = Arena()
        passes = [
            _Pass(self._networks[member.network], member, cells, watched and not place, self._team, arena)
            for place, member in enumerate(members)
        ]
        return FusedScorer(passes, head, self._team, arena)

    def close(self) -> None:
        self._team.close()


class _Traced:
    def __init__(self, model: Model, order: Order, adapter_languages: Sequence[str], precision: str) -> None:
        network = model.network
        weights = Weights(network, order, adapter_languages, precision, model.read)
        self.shape, self.fertility = network.shape, Cache(PANEL)
        self.widest = max(len(each.plain) for each in (weights, weights.beside) if each)
        self.step_size = sum(map(torch.numel, (*network.decoder.parameters(), network.embedding)))
        encoder: Any = Trace(weights, decodes=False)
        encoded = network.encode(encoder, "tokens")
        encoder.remember_source(encoded)
        if network.shape.fertility:
            encoder.remember(network.fertility_logits(encoder, encoded), self.fertility, PANEL)
        decoder: Any = Trace(weights, decodes=True)
        decoder.score(network.decode(decoder, "tokens", weights.caches))
        self.encoder, self.decoder = encoder.finish(), decoder.finish()
        self.watched_decoder = [decoder.when_watched.get(id(call), call) for call in self.decoder]


class _Pass:
    """A member's caches, its encoder, and the calls that leave its logits."""

    def __init__(
        self, network: _Traced, member: Member, cells: int, watched: bool, team: Team, arena: Arena
    ) -> None:
        rows, shape = member.rows, network.shape
        self.member, self._network, self._team = member, network, team
        self.reads_source = not shape.is_language_model
        self._cached = cache(lambda kept: arena.zeros((cells, kept.size), kept.dtype))
        length, panels, fields = rows.ancestry.shape[1], rows.panels.shape[1], rows.fields
        longest = max(length, ENCODER_ROWS, rows.capacity)
        scratch = arena.zeros((team.parts, max(longest * LANES, network.widest)))
        shared = {
            "counting": np.arange(longest, dtype=np.int32),
            "ones": np.ones(longest, np.float32),
            "scales": arena.zeros((longest,)),
            "experts": arena.zeros((longest,), np.int32),
            "gates": arena.zeros((longest,)),
            "scratch": scratch,
            "scratch size": scratch.shape[1],
        }
        names = [*_SOURCE_PORTS, *(f"factor {number}" for number in range(len(shape.source_factors)))]
        self._source = np.zeros((len(names), longest), np.int32)
        self._factors = list(self._source[len(_SOURCE_PORTS) :])
        ports: dict[str, Any] = dict(zip(names, self._source, strict=True))
        self._encoder = Tape(bind(network.encoder, shared | ports, longest, arena, self._cached))

        # An odd number of cache lines, or the rows' summaries would all fall into a few of the cache's sets.
        summaries = arena.zeros((rows.capacity, 2, (-(-panels // LANES) | 1) * LANES))
        summaries[:, 0] = IMPOSSIBLE
        self.scores = arena.zeros((rows.capacity, len(rows.kinds))), summaries, summaries.shape[2]
        self.coverage = arena.zeros((cells if watched or shape.coverage_input else 0, length))
        ports = {
            **{"tokens": fields[TOKEN], "cells": fields[CELL], "positions": fields[POSITION]},
            **{"slots": fields[SLOT], "lengths": fields[SOURCE_LENGTH], "adapters": fields[ADAPTER]},
            **{"ancestry": rows.ancestry, "sources": rows.sources, "panels": rows.panels},
            **{"longest": length, "coverage": self.coverage},
            **dict(zip(("logits", "summaries", "summary size"), self.scores, strict=True)),
        }
        decoder = network.watched_decoder if watched else network.decoder
        self.calls = bind(decoder, shared | ports, rows.capacity, arena, self._cached)

    def encode(self, reading: Reading) -> None:
        tokens, lengths, adapters, cells, factors = reading
        sentence = first = 0
        while sentence < len(lengths):
            sentence, count = _lay_out(self._source, sentence, first, tokens, lengths, adapters, cells)
            for port, values in zip(self._factors, factors, strict=False):
                port[:count] = values[first : first + count]
            self._team.run(self._encoder, count)
            first += count

    def fertility(self, cells: Ints) -> NDArray[np.float32]:
        if not self._network.shape.fertility:
            return np.ones(len(cells), np.float32)
        return plain.fertility(torch.from_numpy(self._cached(self._network.fertility)[cells, :1])).numpy()


@compiled
def _lay_out(
    ports: Ints, sentence: int, first: int, tokens: Ints, lengths: Ints, adapters: Ints, cells: Ints
) -> tuple[int, int]:
    """Fill `_SOURCE_PORTS` from that sentence and token on. Returns the next sentence and the row count."""
    row = 0
    while sentence < len(lengths) and (row == 0 or row + lengths[sentence] <= ENCODER_ROWS):
        for position in range(lengths[sentence]):
            ports[0, row], ports[1, row], ports[2, row] = (
                row - position,
                lengths[sentence],
                adapters[sentence],
            )
            ports[3, row], ports[4, row], ports[5, row] = position, tokens[first + row], cells[first + row]
            row += 1
        sentence += 1
    return sentence, row


class FusedScorer:
    def __init__(self, passes: Sequence[_Pass], head: Head, team: Team, arena: Arena) -> None:
        first, *others = passes
        self.watcher, self._team = first, team
        self._encoders = [each for each in passes if each.reads_source]
        rows, calls = first.member.rows, list(first.calls)
        fields, columns, normalisers = rows.fields, len(rows.kinds), arena.zeros((rows.capacity,))
        for other in others:
            how = fields[SLOT], other.member.weights, int(other.member.fused)
            calls += [
                *other.calls,
                Call(output.combine, (*first.scores, *other.scores[:2], *how), 2 * columns),
            ]
        if not passes[-1].member.fused:  # a sum of weighted logs is no distribution, and stays as it is
            calls.append(Call(output.normalise, (normalisers, *first.scores[1:]), 100))
        scored = rows.candidates, rows.log_probs, *first.scores, normalisers
        ruled = *scored, rows.kinds, fields[FORBIDDEN], fields[FORCED]
        if head == "probe":
            calls.append(Call(choice.probe, (*scored[:3], normalisers), 600))
        if head == "draw":
            scratch = arena.zeros((team.parts, columns))
            chance = fields[SLOT], fields[POSITION], fields[RANK], rows.sampling, scratch
            calls.append(Call(choice.draw, (*ruled, columns, *chance), 4 * columns))
        else:
            calls.append(Call(choice.best, (*ruled, fields[WANTED]), 600))
        self._step = Tape(calls)

    def admit(self, slot: int, request: Request) -> None:
        """The rows say all that it needs."""

    def encode(self, readings: Sequence[Reading]) -> None:
        for each in self._encoders:
            each.encode(readings[each.member.source])

    def step(self, count: int) -> None:
        self._team.run(self._step, count)

"""Beam search as a textbook has it: no cache, no batch, and the whole network run again for each token."""

import torch

from manyway.model.build import build_network
from manyway.model.packed import Packed, Watch
from manyway.ops import plain
from manyway.ops.layout import Layout
from manyway.spec.architecture import Architecture


def search(next_log_probs, beam, end, most, least=0, prefix=(), banned=()):
    """`(pieces, log_prob)` of each finished hypothesis. One that finishes keeps its place in the beam."""
    live, finished = [((), 0.0)], []
    while live:
        options = []
        for pieces, total in live:
            log_probs = next_log_probs(pieces)
            if len(pieces) < len(prefix):
                allowed = [prefix[len(pieces)]]
            elif len(pieces) >= most:
                allowed = [end]
            else:
                barred = {*banned, end} if len(pieces) < max(least, 1) else set(banned)
                allowed = [token for token in range(len(log_probs)) if token not in barred]
            options += [((*pieces, token), total + log_probs[token]) for token in allowed]
        options = sorted(options, key=lambda option: -option[1])[: beam - len(finished)]
        finished += [(list(pieces[:-1]), total) for pieces, total in options if pieces[-1] == end]
        live = [(pieces, total) for pieces, total in options if pieces[-1] != end]
    return finished


def read(network, source, frame, pieces, adapters=(0, 0), factors=None):
    """By the arithmetic that trains it: log-probabilities and attention before each piece and after the last,
    and each source token's fertility."""
    shape, layout, ids = network.shape, Layout.of([len(source)]), torch.tensor([*frame, *pieces])
    factors = torch.from_numpy(factors) if shape.source_factors and factors is not None else None
    encoder = Packed(shape.heads, layout, languages=torch.full([len(source)], adapters[0]), factors=factors)
    encoded = network.encode(encoder, torch.tensor(source))
    watch, languages = Watch(shape.alignment_layer, shape.alignment_heads), torch.full_like(ids, adapters[1])
    decoder = Packed(shape.heads, Layout.of([len(ids)]), layout, languages=languages, watch=watch)
    x = network.decode(decoder, ids, encoded)[len(frame) - 1 :]
    log_probs = torch.nn.functional.linear(x, network.embedding, network.output_bias).log_softmax(1)
    due = (
        plain.fertility(network.fertility_logits(encoder, encoded))
        if shape.fertility
        else torch.ones(len(source))
    )
    return log_probs, watch.weights[len(frame) - 1 :] if encoded else None, due


def next_log_probs(network, source, frame, adapters=(0, 0)):
    """The network's log-probabilities after some pieces."""
    return lambda pieces: read(network, source, frame, pieces, adapters)[0][-1].tolist()


def score(log_probs, pieces, end):
    """Of what `read` gives."""
    return log_probs[range(len(pieces) + 1), [*pieces, end]].mean().item()


def network(vocabulary_size, seed=0, **shape):
    """A random network in which every weight matters, and whose output does not just echo its input."""
    small = {"encoder_layers": 2, "decoder_layers": 2, "width": 64, "ffn": 96, "heads": 4, "max_length": 128}
    torch.manual_seed(seed)
    made = build_network(Architecture(vocabulary_size=vocabulary_size, **small | shape)).requires_grad_(False)
    for name, weight in made.named_parameters():
        if weight.ndim == 1 or "bias" in name or not weight.any():
            weight += 0.2 * torch.randn_like(weight)
        elif name.removeprefix("language_model.") == "embedding":
            weight.normal_(std=weight.shape[1] ** -0.5)
        else:
            weight *= 10 if "router" in name else 3
    return made


def unwritten(codec):
    """The ids that the translation of one line never holds."""
    breaks = [id_ for id_ in range(len(codec)) if len(f"a{codec.target_text([id_])}b".splitlines()) > 1]
    return [*codec.banned, *breaks]

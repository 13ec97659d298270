"""Beam search as a textbook has it: no cache, no batch, and the whole network run again for each token."""

import torch

from manyway.model.packed import Packed
from manyway.model.transformer import Transformer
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


def next_log_probs(network, source, frame, adapters=(0, 0)):
    """The network's log-probabilities after some pieces, by the arithmetic that trains it."""
    heads, layout = network.shape.heads, Layout.of([len(source)])
    context = Packed(heads, layout, languages=torch.full([len(source)], adapters[0]))
    encoded = network.encode(context, torch.tensor(source))

    def after(pieces):
        ids = torch.tensor([*frame, *pieces])
        context = Packed(heads, Layout.of([len(ids)]), layout, languages=torch.full_like(ids, adapters[1]))
        x = network.decode(context, ids, encoded)[-1]
        bias = 0 if network.output_bias is None else network.output_bias
        return (network.embedding @ x + bias).log_softmax(0).tolist()

    return after


def network(vocabulary_size, seed=0, **shape):
    """A random network in which every weight matters, and whose output does not just echo its input."""
    small = {"encoder_layers": 2, "decoder_layers": 2, "width": 64, "ffn": 96, "heads": 4, "max_length": 128}
    torch.manual_seed(seed)
    made = Transformer(Architecture(vocabulary_size=vocabulary_size, **small | shape)).requires_grad_(False)
    for name, weight in made.named_parameters():
        if weight.ndim == 1 or "bias" in name or "adapters.out" in name:
            weight += 0.2 * torch.randn_like(weight)
        elif name == "embedding":
            weight.normal_(std=weight.shape[1] ** -0.5)
        else:
            weight *= 10 if "router" in name else 3
    return made

"""Grow a small trained model to base size (6+6 layers, width 512, FFN 2,048, 32,000 pieces).

It translates almost as before, with a base model's arithmetic. Random weights would not do for a serving
benchmark: they never end a sentence, so the outputs would not have their natural, mixed lengths.
"""

import shutil
from pathlib import Path

import torch
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from torch import Tensor

from manyway import storage
from manyway.bundle.manifest import Defaults, Manifest
from manyway.bundle.weights import load_network, save_weights
from manyway.model.transformer import Transformer
from manyway.text import detect, vocabulary

BASE = {
    "vocabulary_size": 32000,
    "encoder_layers": 6,
    "decoder_layers": 6,
    "width": 512,
    "ffn": 2048,
    "heads": 8,
}
WIDTH, HEAD = 512, 64
FAINT = 1e-3  # new weights are small, and not zero, so that no side can skip them


def grow(small: Path, out: Path) -> Path:
    manifest = Manifest.read(small)
    old = manifest.architecture
    shape = old.model_copy(update=BASE)
    assert (old.norm, old.positions, old.output_bias, WIDTH % old.width) == ("pre", "fairseq", False, 0)
    torch.manual_seed(0)
    weights = {name: FAINT * value for name, value in Transformer(shape).state_dict().items()}

    # Each old feature is repeated, which keeps the norms' statistics. Layers read the one copy
    # whose sinusoid has nearly the old rate.
    half, head = old.width // 2, old.width // old.heads
    copies = torch.arange(WIDTH) // (WIDTH // old.width)
    read = (torch.arange(half) * (WIDTH // 2 - 1) / (half - 1)).round().long()
    read = torch.cat([read, read + WIDTH // 2])
    in_heads = (torch.arange(old.heads)[:, None] * HEAD + torch.arange(head)).flatten()
    rescale = (WIDTH / old.width) ** 0.5

    def place(name: str, value: Tensor) -> None:
        module, kind = name.split(".")[-2:]
        new = weights[name]
        if module.endswith("_norm") or kind.startswith("norm_"):
            new[read] = value * (rescale if module == "decoder_norm" else 1)
        elif module.endswith("_out"):
            inputs = torch.arange(old.ffn) if module == "ffn_out" else in_heads
            new[(slice(None), inputs) if kind == "weight" else slice(None)] = value[copies]
        else:
            parts = len(value) // old.width
            rows = torch.cat([in_heads + WIDTH * part for part in range(parts)])
            rows = torch.arange(old.ffn) if module == "ffn_in" else rows
            if "query" in module:
                value[: old.width] *= (HEAD / head) ** 0.5
            new[(rows[:, None], read) if kind == "weight" else rows] = value

    trained = {name: value.float().clone() for name, value in load_network(small, old).state_dict().items()}
    ids = torch.arange(shape.vocabulary_size)
    ids[old.vocabulary_size :] = vocabulary.PAD  # the new pieces are as unlikely as padding
    weights["embedding"] = trained.pop("embedding")[ids][:, copies] / rescale
    for name, value in trained.items():
        place(name, value)

    pieces = ModelProto.FromString((small / vocabulary.FILE).read_bytes())
    for id_ in range(old.vocabulary_size, shape.vocabulary_size):
        pieces.pieces.add(piece=f"\ue000{id_}", score=-1e6)
    with storage.publish(out) as draft:
        (draft / vocabulary.FILE).write_bytes(pieces.SerializeToString())
        shutil.copy(small / detect.FILE, draft)
        save_weights(draft, weights.items())
        defaults = Defaults(precision="int8")
        storage.write_manifest(
            draft, manifest.model_copy(update={"architecture": shape, "defaults": defaults})
        )
    return out

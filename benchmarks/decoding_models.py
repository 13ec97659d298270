"""The models that the decoding benchmarks time, and the arithmetic that they need."""

import time
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from decoding_sides import TARGET, manyway_side

from manyway import storage
from manyway.bundle.exporting import Format, export_model
from manyway.bundle.manifest import Manifest
from manyway.bundle.weights import load_network, save_weights
from manyway.engine.cpu import FusedScorer
from manyway.engine.shortlist import Shortlist
from manyway.model.transformer import Transformer
from manyway.ops.decoding import products
from manyway.ops.decoding.packing import Arena, Matrix
from manyway.ops.decoding.rows import PANEL
from manyway.ops.decoding.team import GRAIN, Call, Tape, Team
from manyway.spec.architecture import Architecture
from manyway.spec.data import DataSpec
from manyway.spec.vocabulary import VocabularySpec
from manyway.text.codec import Codec
from manyway.workflows.calibrate import build_shortlist
from manyway.workflows.prepare import prepare


@dataclass(frozen=True)
class Model:
    name: str
    bundle: Path
    work: Path
    length: int | None = None
    """For random weights: the number of pieces that every translation is made to have."""

    def export(self, format: Format) -> Path:
        folder = self.work / f"{self.name}-{format}"
        if not folder.exists():
            export_model(self.bundle, folder, format)
        return folder


def random_model(name: str, corpus: Path, work: Path, layers: int, width: int, length: int) -> Model:
    """Random weights, with a real vocabulary of 32,000 pieces and its real shortlist."""
    data = DataSpec(train=str(corpus / "train"), dev=str(corpus / "dev"))
    prepared = prepare(str(work / "run"), data, VocabularySpec(size=32000))
    size, about = len(prepared.codec), prepared.manifest
    shape = Architecture(
        vocabulary_size=size,
        encoder_layers=layers,
        decoder_layers=layers,
        width=width,
        ffn=4 * width,
        heads=max(width // 64, 1),
    )
    torch.manual_seed(0)
    with storage.publish(work / name) as folder:
        save_weights(folder, Transformer(shape).state_dict().items())
        prepared.copy_text_files(folder)
        build_shortlist(prepared, size).save(folder)
        manifest = Manifest(
            architecture=shape, codec=about.codec, languages=about.languages, directions=about.directions
        )
        storage.write_manifest(folder, manifest)
    return Model(name, work / name, work, length)


def write_vocabulary_map(model: Model) -> float:
    """Give CTranslate2 the same fixed list, and let it copy source pieces. Returns the list's share."""
    manifest = Manifest.read(model.bundle)
    pieces = Codec.load(model.bundle, manifest.codec, manifest.languages).vocabulary.pieces
    shortlist = Shortlist.load(model.bundle, len(pieces))
    listed = shortlist.order[np.repeat(shortlist.panels[TARGET], PANEL)[: len(pieces)] > 0]
    lines = ["\t" + " ".join(pieces[id_] for id_ in listed), *(f"{piece}\t{piece}" for piece in pieces)]
    (model.export("ctranslate2") / "vmap.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return len(listed) / len(pieces)


def matmul_rate(threads: int) -> float:
    """Multiply-adds a second of the faster of two int8 products, with their operands in the cache."""
    rows, size, repeats = 192, 512, 500
    order, ones = np.arange(size), np.ones(rows, np.float32)
    matrix = Matrix.pack(torch.randn(size, size), torch.zeros(size), order, order, "int8", Arena())
    x, out = (
        np.random.default_rng(0).integers(256, size=(rows, size), dtype=np.uint8),
        Arena().zeros((rows, size)),
    )
    weights = (
        matrix.panels,
        len(matrix.panels),
        matrix.panels[0].size,
        matrix.steps,
        matrix.scales,
        matrix.bias,
    )
    team, tape = (
        Team(threads),
        Tape([Call(products.product, (out, x, ones, *weights, 0, out, 0), GRAIN)] * repeats),
    )
    a, b = (torch.randint(-127, 128, (count, size), dtype=torch.int8) for count in (rows, size))
    times = []
    for product in [lambda: team.run(tape, rows)] * 40 + [
        lambda: [torch._int_mm(a, b.T) for _ in range(repeats)]
    ]:
        start = time.perf_counter()
        product()
        times.append(time.perf_counter() - start)
    team.close()
    return repeats * rows * size * size / min(times)


def multiplications(model: Model, lines: list[str], beam: int) -> int:
    """Multiply-adds in the weights' products while these lines are translated."""
    network = load_network(model.bundle, Manifest.read(model.bundle).architecture)
    matrices = {name: weight.numel() for name, weight in network.named_parameters() if weight.ndim == 2}
    for_source = sum(size for name, size in matrices.items() if "encoder" in name or "source_key" in name)
    with (
        patch.object(FusedScorer, "step", autospec=True, side_effect=FusedScorer.step) as step,
        patch.object(FusedScorer, "encode", autospec=True, side_effect=FusedScorer.encode) as encode,
    ):
        manyway_side(str(model.bundle), beam, model.length, precision="int8", shortlist=False)(lines)
    source_tokens = sum(len(call.args[1][0].tokens) for call in encode.call_args_list)
    rows = sum(call.args[1] for call in step.call_args_list)
    return source_tokens * for_source + rows * (sum(matrices.values()) - for_source)

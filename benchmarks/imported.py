"""An imported model beside transformers.generate: text to text, same weights, same cores, alternating runs.

python benchmarks/imported.py CORPUS

CORPUS is a folder with train.* and test.* in English and German. The model has the shape of OPUS-MT's base
models and random weights, so both sides are made to write the same number of pieces.
"""

import argparse
import json
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import sentencepiece
import torch
import transformers
from decoding import BASE_LENGTH, CORES, Side, per_line, race
from decoding_sides import SOURCE, TARGET, Process
from sentencepiece import sentencepiece_model_pb2

from manyway.bundle.importing import import_model
from manyway.data.corpus import open_corpus, pairs

PIECES, TARGET_PIECES = 58101, 32000
SETTINGS = {
    "fp32": {"precision": "fp32"},
    "bf16": {"precision": "bf16"},
    "int8": {"precision": "int8"},
    "int8 and shortlist": {"precision": "int8", "shortlist": True},
}


def write_marian(folder: Path, sources: list[str], targets: list[str]) -> None:
    """Tokenisers learnt from the corpus; made-up pieces fill the target's, and the vocabulary, up."""
    folder.mkdir()
    pieces = ["</s>", "<unk>"]
    for side, text in (("source", sources), ("target", targets)):
        with (folder / f"{side}.spm").open("wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(text),
                model_writer=file,
                model_type="bpe",
                vocab_size=8000,
                minloglevel=2,
            )
        pieces += sentencepiece.SentencePieceProcessor(file.name).id_to_piece(list(range(3, 8000)))
    made_up, target = [f"▁word{n}" for n in range(PIECES)], folder / "target.spm"
    tokeniser = sentencepiece_model_pb2.ModelProto.FromString(target.read_bytes())
    for piece in made_up[: TARGET_PIECES - len(tokeniser.pieces)]:
        tokeniser.pieces.add(piece=piece, score=-1e6)
    target.write_bytes(tokeniser.SerializeToString())
    pieces = [*dict.fromkeys([*pieces, *made_up])][: PIECES - 1]
    pieces.append("<pad>")
    (folder / "vocab.json").write_text(json.dumps({piece: id_ for id_, piece in enumerate(pieces)}))
    (folder / "tokenizer_config.json").write_text(json.dumps({"source_lang": SOURCE, "target_lang": TARGET}))
    sizes = {"layers": 6, "ffn_dim": 2048, "attention_heads": 8}
    stacks = {f"{stack}_{key}": size for stack in ("encoder", "decoder") for key, size in sizes.items()}
    config = transformers.MarianConfig(
        d_model=512, activation_function="swish", scale_embedding=True, max_position_embeddings=512, **stacks
    )
    torch.manual_seed(0)
    transformers.MarianMTModel(config).save_pretrained(folder)


def compare(processes: list[Process], work: Path, name: str, beam: int, calls: list[list[str]]) -> None:
    shared = {"beam": beam, "length": BASE_LENGTH}
    ours = [
        Side(process, "manyway", shared | {"model": work / "bundle", "threads": CORES} | own)
        for process, own in zip(processes[1:], SETTINGS.values(), strict=True)
    ]
    settings = shared | {"model": work / "original", "tag": "", "dtype": "float32", "batch": 64}
    peer = Side(processes[0], "transformers", settings)
    batches = [[{"batch": 16}]] if len(calls) == 1 else []
    peer.tune([lines[:32] for lines in calls[:2]], [[{"dtype": "bfloat16"}], *batches])
    (theirs, _), *times = race([peer, *ours], calls, rounds=2)
    best = "{dtype}, batch {batch}".format(**peer.settings)
    ratios = (f"{per_line(seconds, calls)}, {theirs / seconds:.1f}x" for seconds, _ in times)
    print(name, beam, per_line(theirs, calls), best, *ratios, sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--lines", type=int, default=64)
    arguments = parser.parse_args()
    train, (lines, _) = (
        pairs(open_corpus(arguments.corpus / split).table(), (SOURCE, TARGET)) for split in ("train", "test")
    )
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        work = Path(folder)
        processes = [stack.enter_context(closing(Process())) for _ in range(1 + len(SETTINGS))]
        write_marian(work / "original", *train)
        import_model(str(work / "original"), work / "bundle")
        print("Input", "Beam", "transformers.generate", "Its best settings", *SETTINGS, sep=" | ")
        for beam in (1, 4):
            compare(processes, work, "one at a time", beam, [[line] for line in lines[:4]])
            compare(processes, work, f"{arguments.lines} lines", beam, [lines[: arguments.lines]])


if __name__ == "__main__":
    main()

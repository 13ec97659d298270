"""Eole, as the training benchmarks run it. It is installed into the work folder alone."""

import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import yaml

from manyway.cluster.trainer import MALLOC_TUNING
from manyway.data.corpus import open_corpus, pairs
from manyway.spec.training import PRESETS

EOLE = ["eole==0.6.4", "torch-optimi"]
EOLE_NEEDS = (
    "configargparse ctranslate2 huggingface_hub pyahocorasick pyonmttok rapidfuzz subword-nmt tensorboard "
    "tokenizers waitress"
)
WARM_UP = 10


def is_ray_worker(process):
    return "TrainWorker" in " ".join(process.cmdline())


def run(command, log, is_worker=is_ray_worker, done=None, field="VmHWM", **variables):
    """Run to the end; gives the peak memory of the process that trains, in MB.

    `field` is the line of /proc/PID/status that is read each second.
    A failure after `done` is in the log does not count.
    """
    peak = 0
    with log.open("w") as output:
        environment = os.environ | variables
        process = psutil.Popen(command, stdout=output, stderr=output, env=environment)
        while process.poll() is None:
            with suppress(psutil.Error, OSError, TypeError):
                for member in filter(is_worker, [process, *process.children(recursive=True)]):
                    status = Path(f"/proc/{member.pid}/status").read_text()
                    peak = max(peak, int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024)
            time.sleep(1)
    if process.returncode and not (done and done in log.read_text()):
        sys.exit(f"{command[:4]} failed; see {log}")
    return peak


def set_up_eole(work, corpus, data):
    """Install it, and give it tokenised text, so that it spends no time on transforms."""
    if not (work / "peer/eole").exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", work / "peer"]
        subprocess.run([*pip, *EOLE_NEEDS.split()], check=True)
        subprocess.run([*pip, "--no-deps", *EOLE], check=True)
    if (work / "vocabulary.txt").exists():
        return
    codec, table = data.codec, open_corpus(corpus / "train").table()
    examples = [
        (codec.source_ids(source, *direction)[:-1], codec.target_ids(target))
        for direction in data.directions
        for source, target in zip(*pairs(table, direction), strict=True)
    ]
    random.Random(1).shuffle(examples)
    for name, side in zip(("source", "target"), zip(*examples, strict=True), strict=True):
        _write_ids(work / f"{name}.txt", side)
    (work / "vocabulary.txt").write_text("".join(f"{id_}\t1\n" for id_ in range(4, len(codec))))


def train_eole(work, preset, **training):
    """Gives its target tokens a second, its peak memory, and its loss over the last third of the steps."""
    encoder_layers, decoder_layers, width, ffn, heads = PRESETS[preset]
    config = {
        "src_vocab": str(work / "vocabulary.txt"),
        "share_vocab": True,
        "data": {"corpus": {"path_src": str(work / "source.txt"), "path_tgt": str(work / "target.txt")}},
        "report_every": WARM_UP,
        "seed": 1,
        "model": {
            "architecture": "transformer",
            "encoder": {"layers": encoder_layers},
            "decoder": {"layers": decoder_layers},
            "hidden_size": width,
            "transformer_ff": ffn,
            "heads": heads,
            "share_embeddings": True,
            "share_decoder_embeddings": True,
            "embeddings": {"word_vec_size": width, "position_encoding_type": "SinusoidalInterleaved"},
        },
        "training": {
            "model_path": str(work / "eole"),
            "optim": "adam",
            "learning_rate": 5e-4,
            "param_init_method": "xavier_uniform",
            "compute_dtype": "bf16",
            "use_amp": False,  # bf16 weights: its fastest setting on a CPU
            "batch_type": "tokens",
            "batch_size": 4608,  # it counts padding
            "normalization": "tokens",
            "bucket_size": 65536,
            "num_workers": 0,
            "dropout": [0.1],
            "attention_dropout": [0.1],
            "label_smoothing": 0.1,
            "log_attention_entropy": False,
            **training,
        },
    }
    shutil.rmtree(work / "eole", ignore_errors=True)
    (work / "eole.yaml").write_text(yaml.safe_dump(config))
    peak = _eole(work, "train", "-config", work / "eole.yaml")
    windows = re.findall(r"xent: (\S+);.*/ *(\d+) tok/s", (work / "train.log").read_text())[1:]
    losses, speeds = ([*map(float, column)] for column in zip(*windows, strict=True))
    # The median leaves out its recompilations.
    return statistics.median(speeds), peak, statistics.mean(losses[-len(losses) // 3 :])


def translate_eole(work, codec, texts, direction_of):
    """With the model that it trained last, at beam 4."""
    sources = (codec.source_ids(text, *each)[:-1] for text, each in zip(texts, direction_of, strict=True))
    _write_ids(work / "test.txt", sources)
    files = "-model_path", work / "eole", "-src", work / "test.txt", "-output", work / "translated.txt"
    _eole(work, "predict", *files, "-beam_size", "4", "-batch_size", "64", "-max_length", "100")
    lines = (work / "translated.txt").read_text().splitlines()
    return [codec.target_text([int(word) for word in line.split() if word.isdigit()]) for line in lines]


def _eole(work, action, *arguments):
    command = [sys.executable, "-m", "eole.bin.main", action, *arguments]
    saving = "Saving optimizer"  # which fails for a compiled model with tied weights
    return run(command, work / f"{action}.log", bool, saving, PYTHONPATH=str(work / "peer"), **MALLOC_TUNING)


def _write_ids(path, sentences):
    path.write_text("".join(" ".join(map(str, ids)) + "\n" for ids in sentences))

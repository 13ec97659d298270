"""Training speed beside Eole: the same corpus, pieces, model shape, dropout and cores, in alternating runs.

    python benchmarks/training.py MULTI30K_FOLDER [--preset small] [--steps 60] [--rounds 2] [--compiled]

Eole is installed into the work folder, never into the environment. Both sides count real target tokens, with
loading and the optimiser, after ten steps of warm-up.
"""

import argparse
import json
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

import cpuinfo
import psutil
import yaml

from manyway.cluster.trainer import MALLOC_TUNING
from manyway.data.corpus import open_corpus, pairs
from manyway.spec.recipe import Recipe
from manyway.spec.training import PRESETS
from manyway.workflows.plan import prepare_run

EOLE = ["eole==0.6.4", "torch-optimi"]
EOLE_NEEDS = (
    "configargparse ctranslate2 huggingface_hub pyahocorasick pyonmttok rapidfuzz subword-nmt tensorboard "
    "tokenizers waitress"
)
WARM_UP = 10


def run(command, log, is_worker, **variables):
    """Run to the end; gives the peak memory of the process that trains, in MB."""
    peak = 0
    with log.open("w") as output:
        environment = os.environ | MALLOC_TUNING | variables
        process = psutil.Popen(command, stdout=output, stderr=output, env=environment)
        while process.poll() is None:
            with suppress(psutil.Error, OSError, TypeError):
                for member in filter(is_worker, [process, *process.children(recursive=True)]):
                    status = Path(f"/proc/{member.pid}/status").read_text()
                    peak = max(peak, int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024)
            time.sleep(1)
    if process.returncode:
        sys.exit(f"{command[:4]} failed; see {log}")
    return peak


def time_manyway(work, keys, optimizer):
    for stale in "checkpoints", "model":
        shutil.rmtree(work / "manyway" / stale, ignore_errors=True)
    command = [sys.executable, "-m", "manyway", "train", *keys, f"train.optimizer={optimizer}"]
    peak = run(command, work / "manyway.log", lambda process: "TrainWorker" in " ".join(process.cmdline()))
    rows = map(json.loads, (work / "manyway/metrics.jsonl").read_text().splitlines())
    first, *_, last = (row for row in rows if "loss" in row and row["step"] >= WARM_UP)
    return (last["target_tokens"] - first["target_tokens"]) / (last["seconds"] - first["seconds"]), peak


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
        (work / f"{name}.txt").write_text("".join(" ".join(map(str, ids)) + "\n" for ids in side))
    (work / "vocabulary.txt").write_text("".join(f"{id_}\t1\n" for id_ in range(4, len(codec))))


def time_eole(work, options, compiled):
    encoder_layers, decoder_layers, width, ffn, heads = PRESETS[options.preset]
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
            "train_steps": options.steps,
            "optim": "adam",
            "learning_rate": 5e-4,
            "param_init_method": "xavier_uniform",
            "compute_dtype": "bf16",
            "use_amp": False,  # bf16 weights: its fastest setting on a CPU
            "torch_compile": compiled,
            "batch_type": "tokens",
            "batch_size": 4608,  # it counts padding
            "normalization": "tokens",
            "bucket_size": 65536,
            "num_workers": 0,
            "dropout": [0.1],
            "attention_dropout": [0.1],
            "label_smoothing": 0.1,
            "log_attention_entropy": False,
        },
    }
    (work / "eole.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "eole.bin.main", "train", "-config", work / "eole.yaml"]
    peak = run(command, work / "eole.log", bool, PYTHONPATH=str(work / "peer"))
    windows = re.findall(r"/ *(\d+) tok/s", (work / "eole.log").read_text())[1:]
    return statistics.median(map(float, windows)), peak  # the median leaves out its recompilations


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="holds train.* and dev.*")
    parser.add_argument("--preset", choices=PRESETS, default="small")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--adamw", action="store_true", help="also time manyway with Eole's optimiser")
    parser.add_argument("--compiled", action="store_true", help="also time Eole with torch.compile")
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks/training"))
    options = parser.parse_args()
    work, corpus = options.work.absolute(), options.corpus.absolute()
    keys = [
        *(f"run_dir={work}/manyway", f"data.train={corpus}/train", f"data.dev={corpus}/dev"),
        *("vocabulary.size=8000", f"model.preset={options.preset}", "model.dropout=0.1"),
        *(f"train.steps={options.steps}", "train.batch_tokens=4096", "train.precision=bf16"),
        *("train.validations=1", "train.validation_sentences=24"),
    ]
    shutil.rmtree(work / "manyway", ignore_errors=True)
    set_up_eole(work, corpus, prepare_run(Recipe.from_arguments(keys)))

    systems = {
        "Eole, bf16": lambda: time_eole(work, options, False),
        "manyway": lambda: time_manyway(work, keys, "muon"),
    }
    if options.adamw:
        systems["manyway, AdamW"] = lambda: time_manyway(work, keys, "adamw")
    if options.compiled:
        systems["Eole, bf16, compiled"] = lambda: time_eole(work, options, True)
    rounds = [{name: measure() for name, measure in systems.items()} for _ in range(options.rounds)]

    print(f"{cpuinfo.get_cpu_info()['brand_raw']}, {os.cpu_count()} cores, preset {options.preset}")
    speeds = {name: [results[name][0] for results in rounds] for name in systems}
    for name, each in speeds.items():
        ratio = statistics.mean(each) / statistics.mean(speeds["Eole, bf16"])
        memory = max(results[name][1] for results in rounds)
        figures = " ".join(f"{speed:7,.0f}" for speed in each)
        print(f"{name:22}{figures} tokens/s {ratio:5.2f}x {memory:6,.0f} MB")


if __name__ == "__main__":
    main()

"""The systems that benchmarks/decoding.py times, each as text in and text out.

Each runs in a process of its own, so that no library's threads or allocator can slow another's.
This script is that process. It reads a request from each line of its input, and answers with a line.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

Translate = Callable[[list[str]], list[str]]
SOURCE, TARGET, TAG = "en", "de", "__de__"


def manyway_side(model: str, beam: int, length: int | None, **settings: Any) -> Translate:
    """`length` fixes the number of pieces in each translation, here and for CTranslate2."""
    import manyway

    translator = manyway.load(model, cache=0, device="cpu", **settings)
    options = {"min_length": length, "max_length": length} if length else {}
    return lambda lines: [
        result.text for result in translator.translate(lines, to=TARGET, source=SOURCE, beam=beam, **options)
    ]


def ctranslate2_side(
    model: str, beam: int, length: int | None, workers: int, threads: int, batch: int, **options: Any
) -> Translate:
    """It sorts the lines by length, and spreads the batches over its workers."""
    sys.modules["torch"] = sys.modules["transformers"] = None  # type: ignore[assignment]
    from ctranslate2 import Translator
    from sentencepiece import SentencePieceProcessor

    # The OpenMP threads that quantise end with the loader. Left alive, they make its others spin less.
    with ThreadPoolExecutor(1) as loader:
        settings = {"compute_type": "int8", "inter_threads": workers, "intra_threads": threads}
        translator = loader.submit(Translator, model, **settings).result()
    pieces = SentencePieceProcessor(f"{model}/source.spm")
    if length:  # manyway takes one more step, to score the end mark
        options |= {"min_decoding_length": length + 1, "max_decoding_length": length + 1}

    def translate(lines: list[str]) -> list[str]:
        sources = [[TAG, *pieces.encode(line, out_type=str), "</s>"] for line in lines]
        results = translator.translate_batch(sources, beam_size=beam, max_batch_size=batch, **options)
        return [pieces.decode(result.hypotheses[0]) for result in results]

    return translate


def transformers_side(
    model: str, beam: int, dtype: str, batch: int, tag: str = TAG, length: int | None = None
) -> Translate:
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModelForSeq2SeqLM.from_pretrained(model, dtype=getattr(torch, dtype)).eval()

    def translate(lines: list[str]) -> list[str]:
        order = sorted(range(len(lines)), key=lambda index: len(lines[index]))
        texts: dict[int, str] = {}
        for first in range(0, len(order), batch):
            chosen = order[first : first + batch]
            inputs = tokenizer([tag + lines[index] for index in chosen], return_tensors="pt", padding=True)
            most = length + 1 if length else 3 * inputs["input_ids"].shape[1] + 10
            with torch.inference_mode():
                outputs = network.generate(
                    **inputs,
                    num_beams=beam,
                    min_new_tokens=most if length else 1,
                    max_new_tokens=most,
                    early_stopping=True,
                )
            texts.update(zip(chosen, tokenizer.batch_decode(outputs, skip_special_tokens=True), strict=True))
        return [texts[index] for index in range(len(lines))]

    return translate


class Process:
    def __init__(self, **environment: str) -> None:
        # Keeping freed memory helps the peers, which allocate in every step.
        allocator = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 34)}
        tunables = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
        self.environment = environment
        self._process = subprocess.Popen(
            [sys.executable, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | allocator | tunables | environment,
        )

    def time(self, system: str, settings: dict[str, Any], calls: list[list[str]]) -> tuple[float, list[str]]:
        """The seconds that these calls take after a warm-up, and their translations."""
        assert self._process.stdin and self._process.stdout
        self._process.send_signal(signal.SIGCONT)
        print(json.dumps([system, settings, calls], default=str), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        self._process.send_signal(signal.SIGSTOP)  # or its waiting threads would spin while another is timed
        return json.loads(answer)

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


@lru_cache(maxsize=1)
def _open(system: str, settings: str, warm_up: tuple[str, ...]) -> Translate:
    sides: dict[str, Callable[..., Translate]] = {
        "manyway": manyway_side,
        "ctranslate2": ctranslate2_side,
        "transformers": transformers_side,
    }
    translate = sides[system](**json.loads(settings))
    translate(list(warm_up))
    return translate


if __name__ == "__main__":
    for request in sys.stdin:
        system, settings, calls = json.loads(request)
        translate = _open(system, json.dumps(settings), tuple(calls[0][:8]))
        start = time.perf_counter()
        texts = [text for call in calls for text in translate(call)]
        seconds = time.perf_counter() - start
        print(json.dumps([seconds, texts]), flush=True)

"""CTranslate2 behind Ray Serve with `serve.batch`, built for speed: one deployment, and no framework."""

import asyncio
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray import serve
from starlette.requests import Request
from starlette.responses import JSONResponse


@dataclass(frozen=True)
class Setting:
    workers: int
    threads: int
    batch: int
    """The most requests in one call."""
    part: int
    """A call's sentences are sorted by length, and decoded in parts of this size."""
    wait: float = 0.0
    bound: bool = False
    """Each thread keeps to one core."""


# Keeping freed memory helps CTranslate2, which allocates in every step. On AMD it uses AVX-512 only if told.
ENVIRONMENT = {
    # Its threads must spin between products, but not for so long that they slow the other side's runs.
    "OMP_WAIT_POLICY": "active",
    "GOMP_SPINCOUNT": "3000000",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 34),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    **({"CT2_FORCE_CPU_ISA": "AVX512"} if "avx512f" in Path("/proc/cpuinfo").read_text() else {}),
}


@serve.deployment(
    max_ongoing_requests=2048,
    logging_config={"enable_access_log": False, "log_level": "WARNING"},
)
class Peer:
    def __init__(self, export: Path, tags: dict[str, str], beam: int) -> None:
        from sentencepiece import SentencePieceProcessor

        self._export, self._tags, self._beam = export, tags, beam
        self._pieces = SentencePieceProcessor(str(export / "source.spm"))
        self._shape = (0, 0)
        self._translator: Any = None

    async def use(self, setting: Setting) -> None:
        sys.modules["torch"] = None  # CTranslate2 would import it, and is slower beside torch's OpenMP
        import ctranslate2

        if self._shape != (setting.workers, setting.threads):
            self._shape, self._translator = (setting.workers, setting.threads), None  # ends the old threads
            self._translator = ctranslate2.Translator(
                str(self._export),
                compute_type="int8",
                inter_threads=setting.workers,
                intra_threads=setting.threads,
            )

        @serve.batch(
            max_batch_size=setting.batch,
            batch_wait_timeout_s=setting.wait,
            max_concurrent_batches=setting.workers,
        )
        async def batched(sources: list[list[str]]) -> list[str]:
            cap = 2 * max(map(len, sources)) + 10
            options = {"beam_size": self._beam, "max_batch_size": setting.part, "max_decoding_length": cap}
            results = await asyncio.to_thread(self._translator.translate_batch, sources, **options)
            return [self._pieces.decode(result.hypotheses[0]) for result in results]

        self._translate = batched

    async def __call__(self, request: Request) -> JSONResponse:
        body = await request.json()
        source = [self._tags[body["target"]], *self._pieces.encode(body["text"][0], out_type=str), "</s>"]
        return JSONResponse({"translations": [{"text": await self._translate(source)}]})


def deploy(export: Path, tags: dict[str, str], beam: int, bound: bool) -> tuple[str, Any]:
    """Its route and its handle. OpenMP reads the binding once, so each choice has its own application."""
    name = "bound" if bound else "free"
    variables = ENVIRONMENT | ({"OMP_PROC_BIND": "spread", "OMP_PLACES": "cores"} if bound else {})
    peer = Peer.options(ray_actor_options={"num_cpus": 0, "runtime_env": {"env_vars": variables}})
    return f"/{name}", serve.run(peer.bind(export, tags, beam), name=name, route_prefix=f"/{name}")

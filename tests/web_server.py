"""The HTTP application on a real loopback port, over a scripted model: for clients that open sockets."""

import asyncio
import os
import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest import mock

import httpx
import uvicorn

import toy
from manyway import storage
from manyway.spec.serving import ServeSpec
from manyway.text.detect import Detector
from manyway.translate.backend import Hypothesis, Output
from manyway.web.access import KEYS_VARIABLE, Access
from manyway.web.app import create_app
from manyway.web.service import Service

KEY, OTHER_KEY = "first-key-0123456789", "second-key-0123456789"

SAMPLES = {
    "en": ["The dog runs through the park.", "A red car waits there.", "Hello, the children are playing."],
    "de": ["Der Hund läuft durch den Park.", "Ein rotes Auto wartet dort.", "Die Kinder spielen draußen."],
    "fr": ["Le chien court dans le parc.", "Une voiture rouge attend.", "Les enfants jouent dehors."],
    "ar": ["الكلب يركض في الحديقة.", "سيارة حمراء تنتظر هناك."],
    "no": ["Hunden løper gjennom parken.", "En rød bil venter der."],
    "pt-BR": ["O cachorro corre pelo parque.", "As crianças estão brincando."],
    "zh-Hans": ["狗在公园里跑。", "红色的汽车在那里等着。"],
    "zh-Hant": ["狗在公園裡跑。", "紅色的汽車在那裡等著。"],
}


def write_model(folder, tags=()):
    """All that a gateway reads of a bundle. It is trained to and from English."""
    with storage.publish(folder) as draft:
        Detector.train(SAMPLES).save(draft)
        manifest = toy.manifest(tuple(SAMPLES), ("en:*", "*:en"))
        codec = manifest.codec.model_copy(update={"sentence_tags": tags})
        storage.write_manifest(draft, manifest.model_copy(update={"codec": codec}))
    return folder


@dataclass
class Pool:
    """Puts the target in front of each sentence, and the terms that it must hold after it.

    Alternatives are numbered. While `open` is clear, calls wait.
    """

    jobs: list = field(default_factory=list)
    open: threading.Event = field(default_factory=threading.Event)
    errors: list = field(default_factory=list)

    async def run(self, jobs):
        self.jobs += jobs
        while not self.open.is_set():
            await asyncio.sleep(0.005)
        if self.errors:
            raise self.errors.pop()
        return [self._output(job) for job in jobs]

    def _output(self, job):
        text = " ".join([job.target, job.text, *(term for term in job.terms if term not in job.text)])
        texts = [text, *(f"{text} v{rank}" for rank in range(2, job.search.n_best + 1))]
        return Output(tuple(Hypothesis(each, -1.0 - rank) for rank, each in enumerate(texts)), 3)

    async def loads(self):
        return [0]


@dataclass
class Server:
    url: str
    pool: Pool
    http: httpx.Client
    """Sends no key."""


@contextmanager
def serve(model, store=None, keys=(), keep_alive=5, **settings):
    """`settings` are those of `ServeSpec`; `store` is a path, or the settings of the store."""
    store = store if isinstance(store, dict) else {"path": store}
    store = store | {"path": store["path"] and str(store["path"])}
    spec = ServeSpec.parse({"model": str(model), "cache": 0, "store": store, **settings})
    pool = Pool()
    pool.open.set()
    with mock.patch.dict(os.environ, {KEYS_VARIABLE: ",".join(keys)}):
        app = create_app(Service(spec, {"pool-rest": pool}), Access(spec, "127.0.0.1"))
    timeouts = {"timeout_graceful_shutdown": 1, "timeout_keep_alive": keep_alive}
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", **timeouts))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            until(lambda: server.started)
            with httpx.Client(base_url=url, trust_env=False, verify=False, timeout=60) as http:
                yield Server(url, pool, http)
        finally:
            server.should_exit = True
            thread.join()


def until(condition, seconds=30):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value

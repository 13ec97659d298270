"""What one gateway counts for Prometheus. Labels hold only known languages, pools and statuses."""

import collections
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily

from manyway.languages import Direction
from manyway.translate.backend import Job, Output

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)


class Metrics:
    def __init__(self) -> None:
        self._gateway = secrets.token_hex(4)
        self._registry = registry = CollectorRegistry()
        direction, work = ["source", "target"], ["source", "target", "pool"]
        requests = Counter("manyway_requests", "Translation requests", ["status"], registry=registry)
        latency = Histogram(
            "manyway_request_seconds", "Time to answer", direction, buckets=_SECONDS, registry=registry
        )
        sentences = Counter("manyway_sentences", "Sentences decoded", work, registry=registry)
        tokens = Counter("manyway_tokens", "Target tokens decoded", work, registry=registry)
        queue = Gauge("manyway_queued_sentences", "Sentences not yet decoded", work, registry=registry)
        self._requests, self._latency = cache(requests.labels), cache(latency.labels)
        self._sentences, self._tokens = cache(sentences.labels), cache(tokens.labels)
        self._queue = cache(queue.labels)

    def count_request(self, status: int) -> None:
        self._requests(status).inc()

    def time_request(self, directions: Iterable[Direction], seconds: float) -> None:
        for direction in directions:
            self._latency(*direction).observe(seconds)

    @contextmanager
    def queued(self, pool: str, jobs: Sequence[Job]) -> Iterator[None]:
        counts = collections.Counter((job.source, job.target) for job in jobs)
        gauges = [(self._queue(*direction, pool), count) for direction, count in counts.items()]
        for gauge, count in gauges:
            gauge.inc(count)
        try:
            yield
        finally:
            for gauge, count in gauges:
                gauge.dec(count)

    def count_outputs(self, pool: str, jobs: Sequence[Job], outputs: Sequence[Output]) -> None:
        for job, output in zip(jobs, outputs, strict=True):
            self._sentences(job.source, job.target, pool).inc()
            self._tokens(job.source, job.target, pool).inc(output.tokens)

    def snapshot(self) -> list[Metric]:
        """The counts so far, labelled as this gateway's so that a restart resets only its own series."""
        families = list(self._registry.collect())
        for family in families:
            family.samples = [
                sample._replace(labels={**sample.labels, "gateway": self._gateway})
                for sample in family.samples
                if not sample.name.endswith("_created")
            ]
        return families


def exposition(snapshots: Iterable[list[Metric]], loads: Mapping[str, list[int]]) -> bytes:
    """One page for all gateways' snapshots and all pools' replicas."""
    merged: dict[str, Metric] = {}
    for snapshot in snapshots:
        for family in snapshot:
            if merged.setdefault(family.name, family) is not family:
                merged[family.name].samples += family.samples
    replicas = GaugeMetricFamily("manyway_replicas", "Live replicas", labels=["pool"])
    tokens = GaugeMetricFamily("manyway_queued_tokens", "Source tokens in the engines", labels=["pool"])
    for pool, queued in loads.items():
        replicas.add_metric([pool], len(queued))
        tokens.add_metric([pool], sum(queued))
    return generate_latest(SimpleNamespace(collect=lambda: [*merged.values(), replicas, tokens]))

"""Load for a service on this machine: requests of one sentence, in mixed directions."""

import asyncio
import itertools
import random
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass

import aiohttp
import numpy as np

from manyway.data.corpus import open_corpus, pairs


@dataclass(frozen=True)
class Question:
    text: str
    source: str
    target: str
    reference: str


@dataclass(frozen=True)
class Answer:
    question: Question
    status: int
    text: str
    seconds: float


Ask = Callable[[Question], Awaitable[tuple[int, str]]]


def questions(data: str, languages: Sequence[str]) -> list[Question]:
    table = open_corpus(data).table(languages)
    found = [
        Question(text, *direction, reference)
        for direction in itertools.permutations(languages, 2)
        for text, reference in zip(*pairs(table, direction), strict=True)
    ]
    random.Random(0).shuffle(found)
    return found


def session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))


def over_http(http: aiohttp.ClientSession, url: str) -> Ask:
    async def ask(question: Question) -> tuple[int, str]:
        body = {"text": [question.text], "source": question.source, "target": question.target}
        async with http.post(f"{url}/v1/translate", json=body) as response:
            if response.status != 200:
                return response.status, await response.text()
            return 200, (await response.json())["translations"][0]["text"]

    return ask


async def timed(ask: Ask, question: Question) -> Answer:
    start = time.perf_counter()
    status, text = await ask(question)
    return Answer(question, status, text, time.perf_counter() - start)


async def in_turn(ask: Ask, work: Iterable[Question], clients: int) -> list[Answer]:
    """Each client asks again as soon as it is answered."""
    answers, remaining = [], iter(work)

    async def client() -> None:
        for question in remaining:
            answers.append(await timed(ask, question))

    await asyncio.gather(*(client() for _ in range(clients)))
    return answers


def until(seconds: float, work: Iterable[Question]) -> Iterable[Question]:
    deadline = time.monotonic() + seconds
    return itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.cycle(work))


def milliseconds(answers: Iterable[Answer], percentile: float) -> float:
    return 1000 * float(np.percentile([answer.seconds for answer in answers], percentile))


async def gauges(http: aiohttp.ClientSession, url: str, name: str) -> dict[str, float]:
    """A metric's value for each pool."""
    from prometheus_client.parser import text_string_to_metric_families

    async with http.get(f"{url}/metrics") as response:
        families = text_string_to_metric_families(await response.text())
    return {
        each.labels["pool"]: each.value
        for family in families
        if family.name == name
        for each in family.samples
    }

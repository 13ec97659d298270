import threading
import time

import numpy as np
import pytest

from manyway.ops.decoding import team as team_module
from manyway.ops.decoding.team import GRAIN, Call, Tape, Team


def add_neighbours(rows, part, parts, out, x):
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        out[row] = (out[row] + x[row] + x[rows - 1 - row // 2]) % 1_000_003


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_each_part_is_done_once_and_after_the_call_before(threads):
    a, b = np.arange(400), np.zeros(400, np.int64)
    expected_a, expected_b = a.copy(), b.copy()
    tape = Tape([Call(add_neighbours, (b, a), GRAIN), Call(add_neighbours, (a, b), GRAIN // 50)] * 20)
    team = Team(threads)
    for rows in range(1, 400, 3):
        team.run(tape, rows)
        others = rows - 1 - np.arange(rows) // 2
        for out, x in [(expected_b, expected_a), (expected_a, expected_b)] * 20:
            out[:rows] = (out[:rows] + x[:rows] + x[others]) % 1_000_003
    team.close()
    assert (a == expected_a).all()


def test_a_helper_that_gives_up_as_a_run_begins_does_not_sleep_through_it(monkeypatch):
    begun, looks = threading.Event(), threading.Semaphore(0)

    def follow(*_):
        begun.wait()
        looks.release()

    def lead(*_):
        begun.set()
        assert looks.acquire(timeout=30) and looks.acquire(timeout=30)

    monkeypatch.setattr(team_module, "_follow", follow)
    monkeypatch.setattr(team_module, "_lead", lead)
    team = Team(2)
    team.run(Tape([]), 1)
    team.close()


def test_idle_helpers_go_to_sleep():
    team = Team(3)
    team.run(Tape([]), 1)
    deadline = time.monotonic() + 30
    while len(team._asleep) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)
    assert len(team._asleep) == 2
    team.close()

"""When the engine does what, and what becomes of its threads."""

import gc
import threading
from concurrent.futures import wait

import pytest
import torch

import naive
from manyway.engine.cpu import FusedScorer
from manyway.engine.engine import Engine
from manyway.errors import UserError
from manyway.spec.decoding import EngineSpec, SearchSpec
from manyway.translate.backend import Job


def job(text="Thee wooshay.", length=3, target="de", beam=4):
    return Job(text, "en", target, SearchSpec(beam=beam, min_length=length, max_length=length))


@pytest.fixture
def engine(codec):
    with Engine(naive.network(len(codec)), codec, EngineSpec(threads=2, device="cpu")) as engine:
        yield engine


class Steps:
    """Holds the engine in its first step until `go` is set, and notes each step's rows."""

    def __init__(self, monkeypatch):
        self.begun, self.go, self.rows = threading.Event(), threading.Event(), []
        step = FusedScorer.step

        def held(scorer, count):
            self.begun.set()
            assert self.go.wait(60)
            self.rows.append(count)
            step(scorer, count)

        monkeypatch.setattr(FusedScorer, "step", held)


@pytest.fixture
def steps(monkeypatch):
    return Steps(monkeypatch)


@pytest.mark.parametrize("beam", [1, 32])
def test_a_long_document_does_not_starve_a_short_request(engine, steps, beam):
    order = []
    document = engine.submit([job(f"Line {number}.") for number in range(1000)])
    steps.begun.wait()
    (short,) = engine.submit([job(beam=beam)])
    for future in [*document, short]:
        future.add_done_callback(order.append)
    steps.go.set()
    wait([*document, short])
    assert order.index(short) < 250


def test_a_sentence_joins_one_that_is_running(engine, steps):
    (long,) = engine.submit([job(length=50, beam=1)])
    steps.begun.wait()
    (short,) = engine.submit([job(length=2, beam=1)])
    steps.go.set()
    wait([long, short])
    assert steps.rows == [1, 2, 2, 2] + [1] * 47


def test_cancelling_frees_slots_of_running_and_waiting_sentences(engine, steps):
    futures = engine.submit([job(f"Line {number}.", length=100) for number in range(200)])
    steps.begun.wait()
    assert engine.queued_tokens > 200
    assert all(future.cancel() for future in futures)
    (after,) = engine.submit([job(beam=1)])
    steps.go.set()
    assert after.result().tokens == 4
    assert steps.rows[1:] == [1] * 4
    assert engine.queued_tokens == 0
    assert not wait(futures, timeout=10).not_done


def test_a_bad_job_fails_alone(engine):
    futures = engine.submit([job(), job("long " * 200), job(target="xx"), job("\ud800"), job()])
    assert [future.exception() is None for future in futures] == [True, False, False, False, True]
    assert isinstance(futures[1].exception(), UserError)
    assert engine.queued_tokens == 0


def test_the_engine_outlives_a_failed_step(engine, monkeypatch):
    expected = engine.run([job()])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(FusedScorer, "step", lambda *_: 1 / 0)
        engine.run([job()])
    assert engine.run([job()]) == expected


def test_many_threads_may_call_at_once(engine):
    jobs = [job(f"Line {number}.") for number in range(30)]
    expected, found = engine.run(jobs), []
    callers = [threading.Thread(target=lambda: found.append(engine.run(jobs))) for _ in range(8)]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert found == [expected] * 8


def test_closing_fails_what_is_left_and_refuses_more(engine):
    futures = engine.submit([job(f"Line {number}.", length=100) for number in range(2000)])
    engine.close()
    assert all(future.done() for future in futures)
    assert any("closed" in str(future.exception()) for future in futures)
    assert not engine.alive
    with pytest.raises(RuntimeError, match="closed"):
        engine.submit([job()])


def test_a_dropped_engine_finishes_its_work_and_ends_its_threads(codec):
    before = set(threading.enumerate())
    spec = EngineSpec(threads=3, device="cpu")
    assert Engine(naive.network(len(codec)), codec, spec).submit([job()])[0].result().tokens == 4
    for thread in set(threading.enumerate()) - before:
        for _ in range(100):
            gc.collect()
            thread.join(0.1)
            if not thread.is_alive():
                break
        assert not thread.is_alive()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_a_network_in_training_is_neither_changed_nor_shared(codec, either_path, dtype, precision):
    network, threads = naive.network(len(codec)).to(dtype).requires_grad_(), torch.get_num_threads()
    weights = {name: weight.clone() for name, weight in network.state_dict().items()}
    engine = Engine(network, codec, EngineSpec(precision=precision, threads=threads + 1, device="cpu"))
    torch.testing.assert_close(network.state_dict(), weights, atol=0, rtol=0)
    expected = engine.run([job()])
    for weight in network.parameters():
        weight.data.zero_()
    assert engine.run([job()]) == expected
    assert torch.get_num_threads() == threads


def test_settings_that_the_machine_cannot_meet_are_refused(codec, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for settings, cause in [
        ({"device": "cuda"}, "no GPU"),
        ({"precision": "fp16"}, "fp16 needs a GPU"),
        ({"shortlist": True}, "no shortlist"),
        ({"precision": "int8", "device": "cuda"}, "int8 runs on a CPU"),
    ]:
        with pytest.raises(UserError, match=cause):
            Engine(naive.network(len(codec)), codec, EngineSpec.parse(settings))

"""Preparation's blocks on Ray Data."""

import logging
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from manyway.cluster.embedded import LEAN, connect, has_cluster
from manyway.data.spreading import Spread, in_turn
from manyway.errors import UserError

RETRIES = 5
"""Of a task whose worker dies. Ray Data would try for ever."""


@contextmanager
def on_ray() -> Iterator[Spread]:
    """Ray is joined, or started, only when there is first more than one item to work on."""
    with ExitStack() as stack:
        is_connected = False

        def spread(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
            nonlocal is_connected
            if len(items) < 2:
                return in_turn(function, items)
            if not is_connected:
                # Ray Data's own actors make Ray's core print a harmless error at every start.
                stack.enter_context(
                    connect({} if has_cluster() else {**LEAN, "RAY_BACKEND_LOG_LEVEL": "fatal"})
                )
                is_connected = True
            return _map(function, items)

        yield spread


def _map(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    import ray.data
    from ray import cloudpickle

    logging.getLogger("ray.data").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")  # nothing else bounds retries yet
    rows = [{"number": number, "item": cloudpickle.dumps(item)} for number, item in enumerate(items)]
    dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
    dataset.context.enable_progress_bars = False
    done = dataset.map(partial(_call, function), max_retries=RETRIES).iter_rows()
    results = [pickle.loads(row["result"]) for row in sorted(done, key=lambda row: row["number"])]
    for result in results:
        if isinstance(result, UserError | OSError):
            raise result
    return results


def _call(function: Callable[[Any], Any], row: dict[str, Any]) -> dict[str, Any]:
    try:
        result = function(pickle.loads(row["item"]))
    except (UserError, OSError) as error:  # as data, since Ray Data would print a traceback
        result = error
    return {"number": row["number"], "result": pickle.dumps(result)}

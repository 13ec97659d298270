"""Preparation's blocks on Ray Data."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from manyway.cluster import embedded, ray_data
from manyway.data.spreading import Spread, in_turn
from manyway.errors import UserError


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
                stack.enter_context(ray_data.connect(embedded.LEAN))
                is_connected = True
            return _map(function, items)

        yield spread


def _map(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    from ray import cloudpickle

    rows = [{"number": number, "item": cloudpickle.dumps(item)} for number, item in enumerate(items)]
    done = ray_data.dataset_of(rows).map(partial(_call, function), max_retries=ray_data.RETRIES).iter_rows()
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

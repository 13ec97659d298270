"""Ray Data, kept quiet, with one block for each item of work."""

import logging
import warnings
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from manyway.cluster import embedded

RETRIES = 5
"""Of a task whose worker dies. Ray Data would try for ever."""


def connect(own: Mapping[str, str] = {}) -> AbstractContextManager[bool]:
    """`own` are variables for an embedded cluster."""
    # Ray Data's own actors make Ray's core print a harmless error at every start.
    return embedded.connect({} if embedded.has_cluster() else {**own, "RAY_BACKEND_LOG_LEVEL": "fatal"})


def dataset_of(items: list[Any]) -> Any:
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")  # nothing else bounds retries yet
    dataset = ray.data.from_items(items, override_num_blocks=len(items))
    dataset.context.enable_progress_bars = False
    return dataset

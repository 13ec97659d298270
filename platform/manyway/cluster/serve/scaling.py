"""The autoscaling policy. Serve sends this module to its controller by value, so it imports little."""

import math
from typing import Any

QUEUED_TOKENS = "queued_tokens"


class ByQueuedTokens:
    """One replica for every `target_tokens` in the pool's engines, and one for any request at all."""

    def __init__(self, target_tokens: int) -> None:
        self._target_tokens = target_tokens

    def __call__(self, context: Any) -> tuple[int, dict[str, Any]]:
        queued = sum((context.aggregated_metrics or {}).get(QUEUED_TOKENS, {}).values())
        return max(math.ceil(queued / self._target_tokens), int(context.total_num_requests > 0)), {}

"""The budget, and the learning rate along it."""

from manyway.train.checkpoint import Position
from manyway.train.settings import Settings

_DECAY_SHARE = 0.7


def share_spent(settings: Settings, position: Position) -> float:
    """Of the budget that is nearest its end; 1 when the run is over."""
    if settings.patience and position.stale_validations >= settings.patience:
        return 1.0
    seconds = settings.minutes and 60 * settings.minutes
    budgets = (
        (position.step, settings.steps),
        (position.target_tokens, settings.tokens),
        (position.mixture_spent, 1),
        (position.elapsed, seconds and max(seconds - position.validation_seconds, seconds / 2)),
    )
    return min(1.0, max(spent / budget for spent, budget in budgets if budget))


def learning_rate(settings: Settings, share: float, step: int) -> float:
    """As a share of the peak, for the step that follows `step` steps and `share` of the budget."""
    after = share * (step + 1) / step if step else 1e-3
    rising = after / settings.warmup if settings.warmup else 1.0
    return min(rising, 1.0, (1 - share) / _DECAY_SHARE)

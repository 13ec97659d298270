"""Training with its progress on standard error: a bar at a terminal, and a line now and then in a log."""

import math
from contextlib import closing
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from manyway.cluster import train as on_ray
from manyway.data.prepared import Prepared
from manyway.spec.recipe import Recipe
from manyway.train import cost
from manyway.train.metrics import Row
from manyway.train.settings import Run

_LOG_SECONDS = 30


def train(recipe: Recipe, calibrates: bool = True) -> str:
    """Gives the bundle's path."""
    with closing(_Progress()) as progress:
        return on_ray.train(recipe, progress, calibrates)


class _Progress:
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bar = Progress(
            BarColumn(20),
            TaskProgressColumn(),
            TextColumn("{task.description}"),
            console=self._console,
            auto_refresh=False,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("starting workers", total=1)
        self._first: Row | None = None
        self._logged_at = -math.inf

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def started(self, run: Run, data: Prepared) -> None:
        choices, settings = run.identity.choices, run.settings
        shape = choices.architecture
        self._console.print(data.summary())
        self._console.print(
            f"Model: {shape.encoder_layers}+{shape.decoder_layers} layers, width {shape.width}, "
            f"{cost.parameters(shape) / 1e6:.1f}M parameters, dropout {choices.dropout}\n"
            f"Training: {settings.workers} x {settings.device} ({settings.threads} threads), "
            f"{settings.precision}, ZeRO-{settings.zero_stage}, {settings.optimizer}, "
            f"{settings.batch_tokens:,} tokens a step"
        )
        self._bar.start()

    def row(self, row: Row) -> None:
        if "validation" in row:
            scores = ", ".join(
                f"{name.replace('chrf', 'chrF')} {value:.2f}"
                for name, value in row["validation"]["macro"].items()
            )
            self._console.print(f"step {row['step']:,}: dev {scores}")
            return
        self._first = self._first or row
        speed = row["target_tokens"] / row["seconds"]
        status = f"step {row['step']:,}, loss {row['loss']:.2f}, {speed:,.0f} tokens/s"
        if (gained := row["progress"] - self._first["progress"]) > 0:
            left = (1 - row["progress"]) * (row["elapsed"] - self._first["elapsed"]) / gained
            status += f", {timedelta(seconds=round(left))} left"
        self._bar.update(self._task, completed=row["progress"], description=status, refresh=True)
        if self._bar.disable and row["elapsed"] - self._logged_at >= _LOG_SECONDS:
            self._logged_at = row["elapsed"]
            self._console.print(f"{row['progress']:.0%} {status}")

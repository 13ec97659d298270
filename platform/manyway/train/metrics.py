"""`RUN/metrics.jsonl`, with one JSON object a line, and the same as TensorBoard curves."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tensorboardX import SummaryWriter

from manyway import storage

FILE, CURVES = "metrics.jsonl", "tensorboard"

Row = dict[str, Any]


class MetricsLog:
    """Rows from after the step that a run resumes at are dropped, since those steps are done again.

    A local file grows row by row. Object stores cannot append, so there it is rewritten at each `flush`.
    """

    def __init__(self, run_dir: str, resumed_step: int) -> None:
        self._path = storage.join(run_dir, FILE)
        self._fs, self._inner = storage.filesystem(self._path)
        written = self._fs.cat_file(self._inner).decode() if self._fs.exists(self._inner) else ""
        whole_lines = written.split("\n")[:-1]
        self._lines = [f"{line}\n" for line in whole_lines if json.loads(line)["step"] <= resumed_step]
        self._rewrite()
        self._remote_curves = storage.join(run_dir, CURVES) if storage.is_remote(run_dir) else None
        self._curves_folder = tempfile.mkdtemp() if self._remote_curves else storage.join(run_dir, CURVES)
        self._curves = SummaryWriter(
            self._curves_folder, purge_step=resumed_step + 1, filename_suffix=f".{os.getpid()}"
        )

    def add(self, row: Row) -> None:
        for name, value in _curve_points(row):
            self._curves.add_scalar(name, value, row["step"])
        line = f"{json.dumps(row)}\n"
        if storage.is_remote(self._path):
            self._lines.append(line)
        else:
            with self._fs.open(self._inner, "a") as file:
                file.write(line)

    def flush(self) -> None:
        self._curves.close()  # the only call that waits for its queue; the next point reopens it
        if self._remote_curves:
            self._rewrite()
            for file in Path(self._curves_folder).iterdir():
                with storage.whole_file(storage.join(self._remote_curves, file.name)) as draft:
                    shutil.move(file, draft)

    def _rewrite(self) -> None:
        with storage.whole_file(self._path) as draft:
            draft.write_text("".join(self._lines))


def _curve_points(row: Row) -> Iterator[tuple[str, float]]:
    if validation := row.get("validation"):
        for direction, scores in {"macro": validation["macro"], **validation["directions"]}.items():
            yield from (
                (f"dev_{name}/{direction.replace(':', '_')}", value) for name, value in scores.items()
            )
    else:
        yield from ((f"train/{name}", row[name]) for name in ("loss", "learning_rate", "target_tokens"))

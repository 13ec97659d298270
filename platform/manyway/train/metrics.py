"""`RUN/metrics.jsonl`: one JSON object a line."""

import json
from typing import Any

from manyway import storage

FILE = "metrics.jsonl"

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

    def add(self, row: Row) -> None:
        line = f"{json.dumps(row)}\n"
        if storage.is_remote(self._path):
            self._lines.append(line)
        else:
            with self._fs.open(self._inner, "a") as file:
                file.write(line)

    def flush(self) -> None:
        if storage.is_remote(self._path):
            self._rewrite()

    def _rewrite(self) -> None:
        with storage.whole_file(self._path) as draft:
            draft.write_text("".join(self._lines))

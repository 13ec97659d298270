"""What a sweep leaves: a table, the best recipe and bundle, and a report."""

import csv
import io
from typing import Any

from manyway import storage
from manyway.workflows.plan import bundle_of
from manyway.workflows.publish import finish_bundle
from manyway.workflows.records import write_recipe
from manyway.workflows.sweep.page import render
from manyway.workflows.sweep.space import show
from manyway.workflows.sweep.standings import Standings
from manyway.workflows.sweep.sweep import BEST_RECIPE, PAGE, PLOTS, TABLE, Sweep

_FORMULA_STARTS = tuple("=+-@\t\r")


def write_results(sweep: Sweep) -> Standings:
    standings, folder = Standings.of(sweep), sweep.folder
    recipe = sweep.recipe_of(standings.best)
    again = recipe.with_values({"run_dir": storage.join(recipe.run_dir, "best")})
    write_recipe(storage.join(folder, BEST_RECIPE), again)
    storage.write(storage.join(folder, TABLE), _table(standings))
    document, plots = render(standings)
    storage.write(storage.join(folder, PAGE), document)
    for name, plot in plots.items():
        storage.write(storage.join(folder, PLOTS, f"{name}.svg"), plot)
    finish_bundle(bundle_of(sweep.folder_of(standings.best.number)), bundle_of(folder), sweep.corpus(recipe))
    return standings


def _table(standings: Standings) -> str:
    rows, text = [standings.row(trial) for trial in standings.trials], io.StringIO()
    csv.writer(text).writerows([rows[0], *(map(_cell, row.values()) for row in rows)])
    return text.getvalue()


def _cell(value: Any) -> object:
    if isinstance(value, float):
        return f"{value:.6g}"
    if value is None or isinstance(value, int):
        return value
    text = show(value)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text

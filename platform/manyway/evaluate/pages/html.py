"""The parts of a page. A plain string is always escaped; only what these functions return is markup."""

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import Any

from markupsafe import Markup, escape

_ROOMY_COLUMNS = 24
"""A heat map with more has small cells without numbers."""


def page(title: str, *parts: object, subtitle: str = "", script: str = "", data: Any = None) -> str:
    """A whole document that loads nothing. `script`, which must be our own, finds `data` in `#data`."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-{digest}'"
    packed = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    head = tag(
        "head",
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        Markup('<meta http-equiv="Content-Security-Policy" content="{}">').format(policy),
        tag("title", title),
        tag("style", Markup(asset("style.css"))),
    )
    header = tag("header", tag("p", "manyway", class_="brand"), tag("h1", title), note(subtitle))
    scripts = tag("script", Markup(packed), id="data", type="application/json"), tag("script", Markup(script))
    body = tag("body", header, tag("main", *parts), *(scripts if script else ()))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """`class_` is `class` and `data_x` is `data-x`. Children and attributes that are None are left out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    inside = "".join(escape(child) for child in children if child is not None)
    return Markup(f"<{name}{written}>{inside}</{name}>")


def section(heading: str, *parts: object, **attributes: object) -> Markup:
    return tag("section", tag("h2", heading), *parts, **attributes)


def note(*parts: object) -> Markup:
    """Small print, which says how to read what stands beside it."""
    return tag("p", *parts, class_="note")


def warning(*parts: object) -> Markup:
    return tag("p", *parts, class_="warning")


def cards(figures: Iterable[tuple[str, object, object]]) -> Markup:
    """Headline figures, each a label, a value and a line of detail."""
    each = (
        tag("div", tag("span", name), tag("b", value), tag("small", more)) for name, value, more in figures
    )
    return tag("div", *each, class_="cards")


def table(headings: Sequence[object], rows: Iterable[Sequence[object]], text_columns: int = 1) -> Markup:
    """The first `text_columns` are aligned as text, and the rest as numbers."""

    def row(cell: str, values: Sequence[object]) -> Markup:
        kinds = (None if place < text_columns else "number" for place in range(len(values)))
        return tag("tr", *(tag(cell, value, class_=kind) for value, kind in zip(values, kinds, strict=True)))

    body = tag("tbody", *(row("td", values) for values in rows))
    head = tag("thead", row("th", headings)) if headings else None
    return tag("div", tag("table", head, body), class_="scroll")


def whisker(value: float, low: float, high: float, axis: tuple[float, float]) -> Markup:
    """A dot and its interval, for a table's cell. An axis that spans zero shows it."""
    start, end = axis
    at, left, right, zero = (100 * (x - start) / ((end - start) or 1) for x in (value, low, high, 0))
    style = f"--at:{at:.1f}%;--low:{left:.1f}%;--high:{right:.1f}%;--zero:{zero:.1f}%"
    return tag("div", tag("i"), tag("b"), class_="whisker" + " signed" * (start < 0), style=style)


def heat_map(
    values: Iterable[Iterable[float | None]],
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    bottom: float = 0.0,
    top: float = 1.0,
    digits: int | None = None,
) -> Markup:
    """Cells are pale at `bottom`, red below it and darkest at `top`. With `digits` they show numbers."""
    roomy = len(columns) <= _ROOMY_COLUMNS and digits is not None

    def cell(value: float | None, row: str, column: str) -> Markup:
        if value is None:
            return tag("td", class_="none")
        text = f"{value:.{2 if digits is None else digits}f}"
        shade = f"--shade:{(value - bottom) / (top - bottom or 1):.2f}"
        return tag("td", text if roomy else None, style=shade, title=f"{row} → {column}: {text}")

    head = tag("tr", tag("th"), *(tag("th", tag("bdi", name), scope="col") for name in columns))
    body = (
        tag(
            "tr",
            tag("th", tag("bdi", row), scope="row"),
            *(cell(value, row, column) for value, column in zip(line, columns, strict=True)),
        )
        for line, row in zip(values, rows, strict=True)
    )
    if roomy:
        size = "roomy large" if len(columns) <= _ROOMY_COLUMNS // 2 else "roomy"
    else:
        size = "tight" if len(columns) <= 2 * _ROOMY_COLUMNS else "tight dense"
    return tag(
        "div", tag("table", tag("thead", head), tag("tbody", *body), class_=f"heat {size}"), class_="scroll"
    )

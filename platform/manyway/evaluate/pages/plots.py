"""matplotlib in the pages' style. Importing it takes most of a second, so do that only to draw."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogFormatter, LogFormatterMathtext

COLOURS = ("#0f766e", "#d97706", "#4f46e5", "#be123c", "#0284c7", "#65a30d", "#a21caf", "#57534e")

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa8a5",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "grid.color": "#e8edeb",
    "font.size": 10,
    "legend.frameon": False,
    "text.parse_math": False,  # a $ in a user's text is a dollar sign
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "manyway",
}


@contextmanager
def drawing(width: float = 7.5, height: float = 4) -> Iterator[Figure]:
    """A figure of that many inches. Draw on it, and call `svg` or `inline`, inside the block."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield Figure((width, height), layout="constrained")


def svg(figure: Figure) -> str:
    """The content of an SVG file. The same drawing gives the same bytes."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        # A log axis would label its ticks in the mathematical notation that the style turns off.
        if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
            axis.set_major_formatter("{x:,.12g}")
        if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
            axis.set_minor_formatter(LogFormatter())
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return text.getvalue()


def inline(figure: Figure) -> Markup:
    """For a page. matplotlib escapes the text that it draws."""
    drawn = svg(figure)
    return Markup(f"<figure>{drawn[drawn.index('<svg') :]}</figure>")

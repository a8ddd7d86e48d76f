"""The look that all pictures share."""

import logging
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure

from maxent_cli.report.safe_text import printable
from maxent_cli.report.wording import number, value_text
from maxent_cli.solver.arrays import Floats

ANSWER, PRIOR, TARGET = "#2a6fb0", "#e08a1e", "#444444"
COLOUR_MAP = "Blues"
PANEL_INCHES = (4.6, 3.2)
SINGLE_INCHES = (7.0, 4.4)
LONGEST_LABEL = 40
MOST_TICKS = 30
# So many letters fit side by side under a panel.
LETTERS_ACROSS = 60
STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a label with two dollar signs is not TeX
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "legend.frameon": False,
    "savefig.dpi": 150,
    "svg.hashsalt": "maxent",
}
# Without dates, the same answer gives the same file.
METADATA: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


@contextmanager
def picture(stream: BinaryIO, format: str, title: str) -> Iterator[Figure]:
    """A figure to draw on, saved on the way out. It starts from matplotlib's defaults, not the user's settings."""
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", UserWarning)  # about glyphs that the font lacks
        figure = Figure(SINGLE_INCHES, layout="constrained")
        figure.suptitle(textwrap.fill(label(title, 200), 70), fontweight="bold")
        yield figure
        figure.savefig(stream, format=format, metadata=METADATA[format])


def panels(figure: Figure, count: int) -> list[Axes]:
    """A figure's axes, up to three across, in a figure made large enough."""
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    if count > 1:
        figure.set_size_inches(PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows + 0.6)
    return [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def legend_outside(figure: Figure) -> None:
    """Adds the first panel's legend, if that shows several things. Inside, it would hide a tall bar."""
    handles, names = figure.axes[0].get_legend_handles_labels()
    if len(names) > 1:
        figure.legend(handles, names, loc="outside right center")


def label(text: str, longest: int = LONGEST_LABEL) -> str:
    """Users' text, made printable and short enough for a picture."""
    text = printable(text)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def name_ticks(axis: Axis, values: Sequence[object] | Floats) -> None:
    """Writes the values at 0, 1, 2…, thinned out and slanted where they would collide."""
    places = range(0, len(values), math.ceil(len(values) / MOST_TICKS))
    texts = [label(value_text(values[place])) for place in places]
    is_crowded = isinstance(axis, XAxis) and len(texts) * max(map(len, texts)) > LETTERS_ACROSS
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axis.set_ticks(places, texts, **slant)


def write_cells(axes: Axes, cells: Floats, darkest: float) -> None:
    """Writes each value of a heat map in its cell, in white where that is dark."""
    for (row, column), value in np.ndenumerate(cells):
        if not math.isnan(value):
            colour = "white" if abs(value) > 0.6 * darkest else "black"
            axes.text(column, row, number(value, 2), ha="center", va="center", color=colour, fontsize="small")

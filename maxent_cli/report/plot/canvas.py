"""The look that all pictures share."""

import logging
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from maxent_cli.report.safe_text import printable

ANSWER, PRIOR, TARGET = "#2a6fb0", "#e08a1e", "#444444"
COLOUR_MAP = "Blues"
PANEL_INCHES = (4.6, 3.2)
SINGLE_INCHES = (7.0, 4.4)
LONGEST_LABEL = 40
MOST_TICKS = 30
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
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about glyphs that the font lacks
        figure = Figure(SINGLE_INCHES, layout="constrained")
        figure.suptitle(textwrap.fill(label(title, 200), 70), fontweight="bold")
        yield figure
        figure.savefig(stream, format=format, metadata=METADATA[format])


def panels(figure: Figure, count: int) -> list[Axes]:
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    if count > 1:
        figure.set_size_inches(PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows + 0.6)
    return [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def legend_outside(figure: Figure, axes: Axes) -> None:
    """Inside, it would hide a bar when all are tall."""
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")


def label(text: str, longest: int = LONGEST_LABEL) -> str:
    text = printable(text)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def name_ticks(axis: Axis, names: Sequence[str]) -> None:
    """Names at 0, 1, 2…, thinned out and slanted where they would collide."""
    places = range(0, len(names), math.ceil(len(names) / MOST_TICKS))
    texts = [label(names[place]) for place in places]
    crowded = axis.axis_name == "x" and len(texts) * max(map(len, texts)) > 60  # type: ignore[attr-defined]
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(places, texts, **slant)

"""A pairwise model's couplings, as a heat map."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from maxent_cli.report.base import OutputError
from maxent_cli.report.plot.canvas import COLOUR_MAP, name_ticks, panels
from maxent_cli.report.wording import number
from maxent_cli.results.solution import Couplings

MOST_VARIABLES = 2000
MOST_WRITTEN = 10
INCHES = (7.2, 6.2)
UNCOUPLED = "#d9d9d9"


def draw_couplings(figure: Figure, couplings: Couplings) -> None:
    count, values = len(couplings.variables), couplings.values
    if count > MOST_VARIABLES:
        raise OutputError("cannot-plot", f"a heat map holds up to {MOST_VARIABLES:,} variables, and this has {count:,}")
    cells = np.full((count, count), np.nan)
    first, second = couplings.pairs.T
    cells[first, second] = cells[second, first] = values
    reach = float(np.abs(values[np.isfinite(values)]).max(initial=0)) or 1.0
    colours = colormaps["RdBu_r" if couplings.are_multipliers else COLOUR_MAP]
    colours = colours.with_extremes(bad=UNCOUPLED, under="#020f24", over="#240008")
    (axes,) = panels(figure, 1)
    figure.set_size_inches(*INCHES)
    shown = np.ma.masked_invalid(np.clip(cells, -2 * reach, 2 * reach))
    least = -reach if couplings.are_multipliers else 0
    image = axes.imshow(shown, cmap=colours, vmin=least, vmax=reach, interpolation="nearest")
    below, above = -np.inf in values, np.inf in values
    meaning = "λ" if couplings.are_multipliers else "norm of the pair's centred multipliers"
    figure.colorbar(
        image,
        label=meaning + (", with arrows for ∞" if below or above else ""),
        extend="both" if below and above else "min" if below else "max" if above else "neither",
        shrink=0.8,
    )
    for side in (axes.xaxis, axes.yaxis):
        name_ticks(side, couplings.variables)
    axes.spines[:].set_visible(False)
    axes.set_title("Couplings" + ("; grey pairs have none" if 2 * len(values) < count * (count - 1) else ""))
    for (row, column), value in np.ndenumerate(cells) if count <= MOST_WRITTEN else ():
        if not np.isnan(value):
            text = "0" if abs(value) < 1e-3 * reach else number(value, 2)
            colour = "white" if abs(value) > 0.6 * reach else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize="small")

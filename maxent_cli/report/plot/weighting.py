"""Balance before and after reweighting, and the weights that it took."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from maxent_cli.backends.figures import Distribution
from maxent_cli.report.columns import largest, masses
from maxent_cli.report.plot.canvas import ANSWER, PRIOR, TARGET, legend_outside, name_ticks, panels
from maxent_cli.report.wording import number
from maxent_cli.results.solution import Constraints, Solution
from maxent_cli.solver.arrays import Floats

MOST_CONSTRAINTS = 25
BINS = 30


def draw_weighting(figure: Figure, solution: Solution, distribution: Distribution) -> None:
    constraints, details = solution.constraints, solution.details
    if constraints and details.before is not None:
        balance, histogram = panels(figure, 2)
        figure.set_size_inches(11, max(4.2, 1.6 + 0.22 * min(len(constraints), MOST_CONSTRAINTS)))
        _balance(balance, constraints, details.before, details.spreads)
        legend_outside(figure, balance)
    else:
        (histogram,) = panels(figure, 1)
    draw_weights(histogram, solution, distribution)


def draw_weights(histogram: Axes, solution: Solution, distribution: Distribution) -> None:
    weights = masses(distribution) if distribution.weight is None else distribution.weight
    weights = weights[np.isfinite(weights)]
    # Weights that differ only by rounding have no range to divide.
    low, high = (0, 2 * weights.max()) if np.ptp(weights) <= 1e-9 * weights.max() else (weights.min(), weights.max())
    histogram.hist(weights, BINS, range=(low, high), color=ANSWER)
    histogram.set(xlabel="p" if distribution.weight is None else "weight", ylabel="rows")
    histogram.yaxis.set_major_locator(MaxNLocator(integer=True))
    if solution.weights:
        histogram.set_title(f"Effective sample size {number(solution.weights.ess)} of {solution.weights.outcomes:,}")


def _balance(axes: Axes, constraints: Constraints, values_before: Floats, spread: Floats) -> None:
    def distance(values: Floats) -> Floats:
        """From the nearest point of the target; NaN for a feature that the answer leaves no spread."""
        gaps = values - np.fmin(np.fmax(values, constraints.low), constraints.high)
        return gaps / np.where(spread > 0, spread, np.nan)

    before, after = distance(values_before), distance(constraints.achieved)
    shown = np.sort(largest(np.abs(before), MOST_CONSTRAINTS))
    places = np.arange(len(shown))
    axes.axvline(0, color=TARGET, linewidth=0.8)
    axes.hlines(places, before[shown], after[shown], color="lightgrey", zorder=1)
    axes.scatter(before[shown], places, color=PRIOR, label="before", zorder=2)
    axes.scatter(after[shown], places, color=ANSWER, label="after", zorder=3)
    name_ticks(axes.yaxis, [constraints.label(index) for index in shown.tolist()])
    axes.set_ylim(len(shown) - 0.5, -0.5)
    axes.set_xlabel("distance from the target, in standard deviations")
    cut = f": the {len(shown)} furthest of {len(constraints):,}" if len(shown) < len(constraints) else ""
    axes.set_title(f"Balance{cut}")

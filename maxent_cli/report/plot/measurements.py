"""Noisy targets: what was measured against what was fitted."""

import numpy as np
from matplotlib.axes import Axes

from maxent_cli.report.plot.canvas import ANSWER, PRIOR, TARGET
from maxent_cli.report.wording import number
from maxent_cli.results.solution import Constraints
from maxent_cli.solver.arrays import Floats

# One measurement makes no scatter.
FEWEST_MEASUREMENTS = 2
# Past this many, points are small and faint, so that they do not hide each other.
FEW_POINTS = 60


def draw_measurements(axes: Axes, constraints: Constraints, values_before: Floats | None) -> None:
    noisy = constraints.noisy
    measured, sigma, fitted = constraints.low[noisy], constraints.sigma[noisy], constraints.achieved[noisy]
    size, alpha = (5, 1.0) if len(measured) <= FEW_POINTS else (2.5, 0.6)
    title = f"χ² = {number(constraints.chi2)} on {len(measured):,} measurements"
    if values_before is not None:
        before = values_before[noisy]
        axes.plot(before, measured, "o", markersize=size, alpha=alpha, color=PRIOR, fillstyle="none", label="prior")
        title += f", from {number(float(np.square((before - measured) / sigma).sum()))}"
    axes.errorbar(
        fitted, measured, sigma, fmt="o", markersize=size, alpha=alpha, color=ANSWER, elinewidth=0.8, label="answer"
    )
    ends = [*axes.get_xlim(), *axes.get_ylim()]
    limits = min(ends), max(ends)
    axes.plot(limits, limits, color=TARGET, linewidth=0.8, zorder=0)
    axes.set(xlim=limits, ylim=limits, xlabel="fitted", ylabel="measured ± σ", title=title)
    if values_before is not None:
        axes.legend(loc="upper left")


def draw_misfits(axes: Axes, constraints: Constraints) -> None:
    """In units of each one's own σ, which puts measurements of different kinds side by side."""
    misfits = (constraints.residual / constraints.sigma)[constraints.noisy]
    places = np.flatnonzero(constraints.noisy) + 1
    axes.axhspan(-1, 1, color="#eeeeee", zorder=0)
    axes.axhline(0, color=TARGET, linewidth=0.8)
    axes.plot(places, misfits, "o", markersize=5 if len(places) <= FEW_POINTS else 2.5, color=ANSWER)
    axes.locator_params("x", integer=True)
    axes.set(xlabel="constraint, in file order", ylabel="(fitted − measured) / σ", title="Misfits; the band is ± σ")

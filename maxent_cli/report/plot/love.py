"""A love plot: each covariate's standardised difference from its target, before and after weighting."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from maxent_cli.report.columns import largest
from maxent_cli.report.plot.canvas import ANSWER, MOST_TICKS, PRIOR, TARGET, label, legend_outside, name_ticks
from maxent_cli.results.balance import BalanceTable
from maxent_cli.solver.arrays import Floats

# The usual limit for calling a covariate balanced.
THRESHOLD = 0.1
MOST_PANELS, PANELS_ACROSS = 6, 3


def draw_love_plot(figure: Figure, tables: tuple[BalanceTable, ...]) -> None:
    """A panel for each group that was off its targets."""
    arms = [(table, at) for table in tables for at in table.arms_off_target()]
    worst = np.array([np.nanmax(np.abs(_smds(*arm)), initial=0) for arm in arms])
    shown = [arms[at] for at in np.sort(largest(worst, MOST_PANELS)).tolist()]
    across = min(len(shown), PANELS_ACROSS)
    down = -(-len(shown) // across)
    most = min(max(len(table.of_arm(at)) for table, at in shown), MOST_TICKS)
    figure.set_size_inches(3 + 4.2 * across, 0.6 + down * max(3.0, 1.3 + 0.26 * most))
    first = None
    for place, (table, at) in enumerate(shown, 1):
        axes = figure.add_subplot(down, across, place, sharex=first)
        first = first or axes
        _panel(axes, table, at)
    assert first is not None
    legend_outside(figure, first)
    if len(shown) < len(arms):
        figure.supxlabel(f"the {len(shown)} groups of {len(arms):,} that were furthest off", fontsize="medium")


def _smds(table: BalanceTable, arm: int) -> Floats:
    """Before and after, as two rows."""
    return np.array([(row.smd_before, row.smd_after) for row in table.of_arm(arm)], float).T


def _panel(axes: Axes, table: BalanceTable, arm: int) -> None:
    rows, (before, after) = table.of_arm(arm), _smds(table, arm)
    shown = np.sort(largest(np.nan_to_num(np.abs(before)), MOST_TICKS))
    places = np.arange(len(shown))
    axes.axvspan(-THRESHOLD, THRESHOLD, color="whitesmoke", zorder=0, label=f"within {THRESHOLD}")
    axes.axvline(0, color=TARGET, linewidth=0.8)
    axes.hlines(places, before[shown], after[shown], color="lightgrey", zorder=1)
    axes.scatter(before[shown], places, color="white", edgecolors=PRIOR, linewidths=1.6, label="before", zorder=2)
    axes.scatter(after[shown], places, color=ANSWER, label="after", zorder=3)
    name_ticks(axes.yaxis, [rows[at].name for at in shown.tolist()])
    axes.set_ylim(len(shown) - 0.5, -0.5)
    axes.set_xlabel(f"standardised mean difference from {label(table.to) if table.to else 'all rows'}")
    group = table.arms[arm]
    cut = f"\nthe {len(shown)} furthest of {len(rows):,} covariates" if len(shown) < len(rows) else ""
    axes.set_title(f"{label(group.name)}: effective size {group.ess:,.1f} of {group.rows:,}{cut}")

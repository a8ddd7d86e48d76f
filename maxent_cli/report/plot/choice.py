"""Which picture suits a solution."""

from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from maxent_cli.report.base import OutputError
from maxent_cli.report.highlights import reweights_a_sample
from maxent_cli.report.plot.contexts import draw_contexts
from maxent_cli.report.plot.love import draw_love_plot
from maxent_cli.report.plot.variables import MOST_NAMED_BARS, draw_heat_map, draw_marginals, draw_rows
from maxent_cli.report.plot.weighting import draw_weighting
from maxent_cli.results.solution import Solution


def draw_solution(figure: Figure, solution: Solution) -> None:
    if solution.balance:
        draw_love_plot(figure, solution.balance)
        return
    distribution = solution.distribution
    if distribution is None or not distribution.size:
        raise OutputError("cannot-plot", "this answer has no table of values to draw")
    if distribution.prior is None and distribution.table is None and solution.entropy and solution.entropy.uniform:
        # The prior that a file has when it gives none, where that has a finite sum.
        level = np.exp(-solution.entropy.uniform.nats)
        distribution = replace(distribution, prior=np.full(distribution.size, level))
    if distribution.given:
        draw_contexts(figure, distribution)
    elif reweights_a_sample(solution):
        draw_weighting(figure, solution, distribution)
    elif distribution.table is not None:
        draw_rows(figure, distribution)
    elif len(distribution.variables) == 2:
        draw_heat_map(figure, distribution)
    elif len(distribution.variables) > 2 and distribution.size <= MOST_NAMED_BARS:
        draw_rows(figure, distribution)  # marginals would hide how the variables go together
    else:
        draw_marginals(figure, distribution)

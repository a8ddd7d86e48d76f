"""Which picture suits a solution."""

from matplotlib.figure import Figure

from maxent_cli.analysis.solution import Solution
from maxent_cli.report.base import OutputError
from maxent_cli.report.highlights import reweights_a_sample
from maxent_cli.report.plot.contexts import draw_contexts
from maxent_cli.report.plot.variables import draw_heat_map, draw_marginals, draw_rows
from maxent_cli.report.plot.weighting import draw_weighting


def draw_solution(figure: Figure, solution: Solution) -> None:
    distribution = solution.distribution
    if distribution is None or not distribution.size:
        raise OutputError("cannot-plot", "this answer has no table of values to draw")
    if distribution.given:
        draw_contexts(figure, distribution)
    elif reweights_a_sample(solution):
        draw_weighting(figure, solution, distribution)
    elif distribution.table is not None:
        draw_rows(figure, distribution)
    elif len(distribution.variables) == 2:
        draw_heat_map(figure, distribution)
    else:
        draw_marginals(figure, distribution)

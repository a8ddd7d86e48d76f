"""Which picture suits a solution."""

from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from maxent_cli.backends.figures import Distribution
from maxent_cli.report.base import OutputError
from maxent_cli.report.highlights import reweights_a_sample
from maxent_cli.report.plot.canvas import panels
from maxent_cli.report.plot.contexts import draw_contexts
from maxent_cli.report.plot.couplings import draw_couplings
from maxent_cli.report.plot.love import draw_love_plot
from maxent_cli.report.plot.measurements import FEWEST_MEASUREMENTS, draw_measurements, draw_misfits
from maxent_cli.report.plot.variables import MOST_NAMED_BARS, draw_heat_map, draw_marginal, draw_marginals, draw_rows
from maxent_cli.report.plot.weighting import draw_weighting, draw_weights
from maxent_cli.results.couplings import couplings_of
from maxent_cli.results.solution import Constraints, Solution

FIT_INCHES = 4.6


def draw_solution(figure: Figure, solution: Solution) -> None:
    if solution.balance:
        draw_love_plot(figure, solution.balance)
        return
    if solution.constraints and (couplings := couplings_of(solution.answer, solution.constraints)):
        draw_couplings(figure, couplings)
        return
    if solution.constraints and np.count_nonzero(solution.constraints.noisy) >= FEWEST_MEASUREMENTS:
        _draw_fit(figure, solution, solution.constraints)
        return
    if (distribution := _with_prior(solution)) is None:
        source = f"from `{solution.solver.backend}` " if solution.solver else ""
        raise OutputError("cannot-plot", f"`--plot` has no table of values to draw: this answer {source}lists none")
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


def _draw_fit(figure: Figure, solution: Solution, constraints: Constraints) -> None:
    """Beside the measurements, the answer itself where one panel can show it."""
    distribution = _with_prior(solution)
    is_curve = distribution and distribution.table is None and len(distribution.variables) == 1
    fit, misfits, *others = panels(figure, 3 if is_curve or reweights_a_sample(solution) else 2)
    figure.set_figheight(FIT_INCHES)
    draw_measurements(fit, constraints, solution.details.before)
    draw_misfits(misfits, constraints)
    if distribution and is_curve:
        draw_marginal(others[0], distribution, distribution.variables[0])
        if distribution.prior is not None:
            others[0].legend()
    elif distribution and others:
        draw_weights(others[0], solution, distribution)


def _with_prior(solution: Solution) -> Distribution | None:
    distribution = solution.distribution
    if distribution is None or not distribution.size:
        return None
    if distribution.prior is None and distribution.table is None and solution.entropy and solution.entropy.uniform:
        # The prior that a file has when it gives none, where that has a finite sum.
        return replace(distribution, prior=np.full(distribution.size, np.exp(-solution.entropy.uniform.nats)))
    return distribution

"""What matters most in a solution that is too large to show whole."""

import numpy as np

from maxent_cli.backends.figures import Distribution
from maxent_cli.report.columns import largest
from maxent_cli.results.solution import Constraints, Solution
from maxent_cli.solver.arrays import Floats, Indices

# A table with no more rows than this lists outcomes, such as energy levels, and is not a sample.
FEW_ROWS = 8


def reweights_a_sample(solution: Solution) -> bool:
    if (
        not solution.is_of_table
        or solution.weights is None
        or solution.entropy is None
        or solution.entropy.kind != "shannon"
    ):
        return False
    return solution.weights.outcomes > FEW_ROWS


def strongest(constraints: Constraints, spreads: Floats, count: int) -> Indices:
    """The constraints that tilt p most, strongest first. An infinite multiplier, held as NaN, beats any other."""
    pull = np.abs(constraints.multipliers) * spreads
    return largest(np.where(np.isnan(constraints.multipliers), np.inf, pull), count)


def commonest_contexts(distribution: Distribution, count: int) -> tuple[list[tuple[float, Indices]], int]:
    """The share and the rows of each of the commonest contexts, and how many contexts there are."""
    context, share = distribution.context, distribution.context_share
    assert context is not None and share is not None
    shares: Floats = np.full(int(context.max()) + 1, np.nan)
    shares[context] = share
    known = int(np.count_nonzero(~np.isnan(shares)))
    chosen = largest(shares, min(count, known))
    return [(float(shares[each]), np.flatnonzero(context == each)) for each in chosen], known


def outcome_variables(distribution: Distribution) -> list[str]:
    return [name for name in distribution.variables if name not in distribution.given]

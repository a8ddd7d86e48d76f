"""The inverse of a cumulative distribution, from the panels that integrated it."""

import numpy as np
from numpy.polynomial import legendre

from maxent_cli.backends.quadrature.integration.estimates import AxisIntegrals
from maxent_cli.backends.quadrature.integration.rules import distance_at, place
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.solver.logs import log_sum_exp


def inverse(level: AxisIntegrals, is_whole: bool, owner: Indices, levels: Floats) -> Floats:
    """Where the first function's integral for each owner reaches its level."""
    panels, order = level.panels, level.masses.shape[1] - 2
    along = np.lexsort((panels.sign * (panels.near + panels.far), panels.anchor, panels.owner))
    sizes = log_sum_exp(level.masses)
    shares = np.nan_to_num(np.exp(sizes - level.logs[0, panels.owner]))[along]
    along, shares = along[shares > 0], shares[shares > 0]
    cumulative = np.cumsum(shares)
    first, last = (np.searchsorted(panels.owner[along], owner, side) for side in ("left", "right"))
    wanted = cumulative[first] - shares[first] + levels
    slot = np.clip(np.searchsorted(cumulative, wanted), first, last - 1)
    chosen = along[slot]
    within = np.clip(1 - (cumulative[slot] - wanted) / shares[slot], 0, 1)
    within = np.where(panels.sign[chosen] > 0, within, 1 - within)

    placed, weighted = place(panels, order, is_whole), np.nan_to_num(np.exp(level.masses - sizes[:, None]))
    below = np.cumsum(weighted, axis=1)[chosen]
    node = np.clip((below < within[:, None]).sum(axis=1), 1, order)
    density = placed.coefficients(weighted).T
    fraction = _solve(
        np.asarray(legendre.legint(density, lbnd=-1, scl=0.5), np.float64)[:, chosen],
        density[:, chosen],
        within,
        node,
        order,
    )
    distance = distance_at(panels.take(chosen), fraction[:, None])[0][:, 0]
    if is_whole:
        nearest = np.minimum(np.floor(distance), panels.far[chosen] - 1) + 0.5
        distance = np.where(placed.is_exact[chosen], placed.distance[chosen, node], nearest)
    return np.asarray(panels.anchor[chosen] + panels.sign[chosen] * distance)


def _solve(integral: Floats, density: Floats, wanted: Floats, node: Indices, order: int) -> Floats:
    """Newton's method on each Legendre series, between the neighbours of the node whose running sum got there."""
    nodes = np.concatenate([[-1], legendre.leggauss(order)[0], [1]])
    left, right, t = nodes[node - 1], nodes[node + 1], nodes[node]
    for _ in range(7):
        miss = legendre.legval(t, integral, tensor=False) - wanted
        left, right = np.where(miss < 0, t, left), np.where(miss < 0, right, t)
        t = t - 2 * miss / legendre.legval(t, density, tensor=False)
        t = np.where((t >= left) & (t <= right), t, (left + right) / 2)
    return np.asarray((t + 1) / 2)

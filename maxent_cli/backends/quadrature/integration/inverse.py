"""The inverse of a cumulative distribution, from the panels that integrated it."""

import numpy as np
from numpy.polynomial import legendre

from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.integration.estimates import AxisIntegrals
from maxent_cli.backends.quadrature.integration.rules import distance_at, gauss_legendre, place
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.logs import log_sum_exp
from maxent_cli.solver.roots import increasing_root


def inverse(found: AxisIntegrals, is_whole: bool, owner: Indices, levels: Floats) -> Floats:
    """Where the first function's integral for each owner reaches its level."""
    panels, order = found.panels, found.masses.shape[1] - 2
    along = np.lexsort((panels.sign * (panels.near + panels.far), panels.anchor, panels.owner))
    sizes = log_sum_exp(found.masses)
    shares = np.nan_to_num(np.exp(sizes - found.logs[0, panels.owner]))[along]
    along, shares = along[shares > 0], shares[shares > 0]
    cumulative = np.cumsum(shares)
    first, last = (np.searchsorted(panels.owner[along], owner, side) for side in ("left", "right"))
    wanted = cumulative[first] - shares[first] + levels
    slot = np.clip(np.searchsorted(cumulative, wanted), first, last - 1)
    chosen = along[slot]
    within = np.clip(1 - (cumulative[slot] - wanted) / shares[slot], 0, 1)
    within = np.where(panels.sign[chosen] > 0, within, 1 - within)

    placed, weighted = place(panels, order, is_whole), np.nan_to_num(np.exp(found.masses - sizes[:, None]))
    below = np.cumsum(weighted, axis=1)[chosen]
    node = np.clip((below < within[:, None]).sum(axis=1), 1, order)
    density = placed.coefficients(weighted, range(order)).T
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
    """Where each Legendre series gets there, between the neighbours of the node whose running sum did."""
    inner = 2 * gauss_legendre(order)[0] - 1
    # Mirrored in the panel's edges, so that a root on an edge is inside its bracket and Newton's steps can land on it.
    nodes = np.concatenate([[-2 - inner[0]], inner, [2 - inner[-1]]])

    def miss(t: Floats, _: Mask) -> tuple[Floats, Floats]:
        return legendre.legval(t, integral, tensor=False) - wanted, legendre.legval(t, density, tensor=False) / 2

    root = increasing_root(miss, nodes[node], nodes[node - 1], nodes[node + 1], accuracy=settings.INVERSE_ACCURACY)
    return np.clip((root + 1) / 2, 0, 1)

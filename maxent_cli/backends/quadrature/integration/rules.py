"""The nodes within a panel, and how far their sum can be trusted."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.integration.panels import Panels
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Mask


@cache
def gauss_legendre(order: int) -> tuple[Floats, Floats, Floats]:
    """Nodes and weights on 0..1, and the matrix from weighted values to Legendre coefficients."""
    degree = np.arange(1, order)
    nodes = np.linalg.eigvalsh(np.diag(degree / np.sqrt(4.0 * degree**2 - 1), -1))
    values = _orthogonal_polynomials(nodes, order, np.inf)
    scaled = values * (2 * np.arange(order) + 1)
    return (nodes + 1) / 2, 1 / (values * scaled).sum(axis=1), scaled


def _orthogonal_polynomials(points: Floats, count: int, length: float) -> Floats:
    """On −1..1: Gram's, which are orthogonal over `length` evenly spaced points and become Legendre's at infinity."""
    values = [np.ones(len(points)), points]
    for k in range(1, count - 1):
        values.append(((2 * k + 1) * points * values[k] - k * (1 - (k / length) ** 2) * values[k - 1]) / (k + 1))
    return np.array(values[:count]).T


@lru_cache(maxsize=4096)
def _whole_rule(order: int, length: float) -> tuple[Floats, Floats, Floats]:
    """Like `gauss_legendre`, for a sum over `length` whole numbers, and with its nodes among them."""
    nodes = np.floor(gauss_legendre(order)[0] * length) + 0.5
    inverse = np.linalg.inv(_orthogonal_polynomials(2 * nodes / length - 1, order, length))
    return nodes, inverse[0] * length, (inverse / inverse[0]).T


def distance_at(panels: Panels, fractions: Floats) -> tuple[Floats, Floats]:
    """The distance from the anchor at these fractions of each panel, and its derivative."""
    near, far, is_log = panels.near[:, None], panels.far[:, None], panels.is_logarithmic[:, None]
    distance = near + (far - near) * fractions
    stretch = (far - near).repeat(distance.shape[1], axis=1)
    if is_log.any():
        width = np.log(far) - np.log(near)
        np.exp(np.log(near) + width * fractions, out=distance, where=is_log)
        np.multiply(distance, width, out=stretch, where=is_log)
    if (is_squared := panels.is_squared[:, None]).any():
        np.multiply(far, fractions**2, out=distance, where=is_squared)
        np.multiply(far, 2 * fractions, out=stretch, where=is_squared)
    return distance, stretch


@frozen
class Placed:
    """Panels × nodes. The first and last node of each weigh nothing: they guard the gaps at the panel's edges."""

    distance: Floats
    log_weight: Floats
    # Summed in full; summed at a sample of whole numbers; only roughly estimated.
    is_exact: Mask
    is_sampled: Mask
    is_rough: Mask
    lengths: Floats

    def coefficients(self, weighted: Floats, degrees: Sequence[int]) -> Floats:
        """Of the polynomial through the values, given as … × panels × nodes with their weights in."""
        order = weighted.shape[-1] - 2
        found: Floats = weighted[..., 1:-1] @ gauss_legendre(order)[2][:, degrees]
        for length in set(self.lengths[self.is_sampled].tolist()):
            alike = self.is_sampled & (self.lengths == length)
            found[..., alike, :] = weighted[..., alike, 1:-1] @ _whole_rule(order, length)[2][:, degrees]
        return found

    def errors(self, weighted: Floats) -> Floats:
        """Gauss's rule is exact to twice the degree, so the coefficients' decay so far is carried on, cautiously."""
        order = weighted.shape[-1] - 2
        sizes = np.abs(self.coefficients(weighted, [order - 1, order - 2, order // 2, order // 2 - 1]))
        last, middle = sizes[..., 0] + sizes[..., 1], sizes[..., 2] + sizes[..., 3]
        decay = np.where(self.is_sampled, 1, np.minimum(1, settings.DECAY_MARGIN * last / (middle + settings.SMALLEST)))
        errors = last * decay / order
        errors[..., self.is_rough] = np.abs(weighted[..., self.is_rough, :]).sum(axis=-1)
        return np.where(self.is_exact, 0, errors)


def place(panels: Panels, order: int, is_whole: bool) -> Placed:
    nodes, weights, _ = gauss_legendre(order)
    guard = settings.GUARD_SHARE * nodes[0]
    distance, stretch = distance_at(panels, np.concatenate([[guard], nodes, [1 - guard]]))
    weight = stretch * np.concatenate([[0], weights, [0]])
    lengths, nowhere = panels.far - panels.near, np.zeros(len(panels), bool)
    if not is_whole:
        return Placed(distance, np.log(weight), nowhere, nowhere, nowhere, lengths)
    distance = np.floor(distance) + 0.5
    is_exact = lengths <= order
    steps = np.arange(-1.0, order + 1)
    distance[is_exact] = panels.near[is_exact, None] + np.clip(steps, 0, lengths[is_exact, None] - 1) + 0.5
    weight[is_exact] = (steps >= 0) & (steps < lengths[is_exact, None])
    is_rough = ~is_exact & panels.is_logarithmic & (panels.near < settings.AS_GOOD_AS_REAL)
    is_sampled = ~is_exact & ~panels.is_logarithmic & (lengths < settings.AS_GOOD_AS_REAL)
    for length in np.unique(lengths[is_sampled]).tolist():
        alike = is_sampled & (lengths == length)
        own_nodes, weight[alike, 1:-1], _ = _whole_rule(order, length)
        distance[alike, 1:-1] = panels.near[alike, None] + own_nodes
    return Placed(distance, np.log(weight), is_exact, is_sampled, is_rough, lengths)

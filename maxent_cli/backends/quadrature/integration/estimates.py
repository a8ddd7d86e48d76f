"""Each panel's integral and error along one axis: which panels are good enough, and where to cut the rest."""

from typing import NamedTuple

import numpy as np

from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.integration.nodes import Axis, Nodes
from maxent_cli.backends.quadrature.integration.panels import Panels
from maxent_cli.backends.quadrature.integration.rules import Placed, distance_at
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import EPSILON, ROUNDING, Floats, Indices
from maxent_cli.solver.logs import log_sum_exp


class Divergent(Exception):
    """An integral is infinite, or has mass beyond what float64 can reach."""


class Unresolved(Exception):
    """Refining did not bring the error within the tolerance."""


@frozen
class AxisIntegrals:
    """The integrals along one axis, and all later ones, for each outer node."""

    # Functions × outer nodes: log ∫|f|, and ∫f / ∫|f|.
    logs: Floats
    signs: Floats
    # The nodes that matter, and the outer node that each came from.
    kept: Nodes
    owners: Indices
    # The panels, and the log of the first function times the weight at each of their nodes.
    panels: Panels
    masses: Floats


class _ByPanel(NamedTuple):
    """Panels lie along the last axis, and all but `sign` and `distance` are logs."""

    # By function: ∫|f|, ∫f / ∫|f|, the error, the mass in a further factor of e, and that again if it is not falling.
    size: Floats
    sign: Floats
    error: Floats
    beyond: Floats
    diverging: Floats
    # By node: the first function times the weight, the height that guides a cut, and the distance from the anchor.
    mass: Floats
    height: Floats
    distance: Floats


class Estimates:
    """The live panels of one axis, with what each adds to every integral and how wrong that may be."""

    def __init__(self, outer: Nodes, sensitivities: Floats, log_tolerance: float) -> None:
        self._outer, self._sensitivities, self._log_tolerance = outer, sensitivities, log_tolerance
        self._numbers = np.empty(0, np.intp)
        self._made = 0
        self._kept: list[tuple[Nodes, Indices]] = []

    def add(
        self, panels: Panels, placed: Placed, logs: Floats, signs: Floats, kept: Nodes, kept_panels: Indices
    ) -> None:
        masses = logs + placed.log_weight
        peaks = np.maximum(masses.max(axis=2), -np.finfo(np.float64).max)
        weighted = masses - peaks[..., None]  # reused, since there may be millions
        totals = np.einsum("ijk->ij", np.exp(weighted, out=weighted))
        weighted *= signs
        errors = np.log(placed.errors(weighted)) + peaks
        errors[:2] = np.maximum(errors[:2], _hidden_mass(logs[:2], placed))
        beyond = np.where(panels.is_outermost, logs[..., -1] + np.log(placed.distance[:, -1]), -np.inf)
        is_diverging = beyond >= logs[..., -2] + np.log(placed.distance[:, -2]) - settings.LEVEL_TAIL
        each = _ByPanel(
            size=np.log(totals) + peaks,
            sign=np.einsum("ijk->ij", weighted) / np.maximum(totals, settings.SMALLEST),
            error=errors,
            beyond=beyond,
            diverging=np.where(is_diverging, beyond, -np.inf),
            mass=masses[0].T.copy(),
            height=np.maximum(logs[0], logs[-1] - peaks[-1, :, None] + peaks[0, :, None]).T,
            distance=placed.distance.T,
        )
        if self._made:
            panels, each = (
                Panels.joined([self.panels, panels]),
                _ByPanel(*(np.concatenate(pair, axis=1) for pair in zip(self._each, each, strict=True))),
            )
        self.panels: Panels = panels
        self._each: _ByPanel = each
        self._kept.append((kept, kept_panels + self._made))
        self._numbers = np.append(self._numbers, self._made + np.arange(len(placed.lengths)))
        self._made += len(placed.lengths)
        self._totals = _log_sums_by(each.size, panels.owner, len(self._outer))
        self.log_total = log_sum_exp(self._totals + self._outer.log_weight)

    def _allowed(self, floor: Floats) -> Floats:
        """The error that each panel may have: a share of its own row's integral, or a much smaller one of the whole."""
        own = self._totals[:, self.panels.owner]
        overall = floor[:, None] - self._sensitivities[self.panels.owner]
        return np.asarray(np.fmax(own, overall) + self._log_tolerance)

    def distrust_samples(self, floor: Floats) -> None:
        """Fails every panel that is not summed in full, as far out as any matters and a little further."""
        panels = self.panels
        frontier = panels.near[(self._each.size > self._allowed(floor)).any(axis=0)].max(initial=0)
        if frontier > settings.MOST_SUMMED:
            raise Unresolved
        shortest = settings.SHORTEST_SAMPLED
        doubted = (panels.far - panels.near >= shortest) & (panels.near <= settings.SUMMED_BEYOND * frontier + shortest)
        self._each.error[:, doubted] = self._totals[:, panels.owner[doubted]]

    def failing(self, floor: Floats, axis: Axis) -> tuple[Indices, Floats]:
        """The panels to cut, and where."""
        if np.any(self._each.diverging > (allowed := self._allowed(floor))):
            raise Divergent
        failing = np.flatnonzero((self._each.error > allowed).any(axis=0))
        if not len(failing):
            return failing, np.empty(0)
        panels = self.panels.take(failing)
        heights, distances = self._each.height.T[failing], self._each.distance.T[failing]
        cuts = _middles(panels) if axis.is_jagged else _cuts(panels, heights, distances)
        if axis.is_whole:
            cuts = np.clip(np.rint(cuts), panels.near + 1, panels.far - 1)
        possible = (cuts > panels.near * (1 + ROUNDING)) & (cuts < panels.far) & (cuts >= settings.SMALLEST)
        return failing[possible], cuts[possible]

    def remove(self, chosen: Indices) -> Panels:
        stays = np.ones(len(self.panels), bool)
        stays[chosen] = False
        removed, self.panels = self.panels.take(chosen), self.panels.take(stays)
        self._each, self._numbers = _ByPanel(*(part[:, stays] for part in self._each)), self._numbers[stays]
        return removed

    def unaccounted(self, floor: Floats) -> tuple[Floats, Floats]:
        """The error in panels that could not be refined, and the mass that may lie beyond the outermost."""
        weights = self._outer.log_weight[self.panels.owner]
        errors = np.where(self._each.error > self._allowed(floor), self._each.error, -np.inf)
        return log_sum_exp(errors + weights), log_sum_exp(self._each.beyond + weights) + settings.LOG_TAIL_LENGTH

    def integrals(self) -> AxisIntegrals:
        owner, count = self.panels.owner, len(self._outer)
        shares = np.where(self._each.size > -np.inf, np.exp(self._each.size - self._totals[:, owner]), 0)
        signs = np.array([np.bincount(owner, row, count) for row in shares * self._each.sign], np.float64)
        owner_of_number = np.full(self._made, -1)
        owner_of_number[self._numbers] = owner
        owners = [owner_of_number[numbers] for _, numbers in self._kept]
        kept = Nodes.joined([nodes.take(own >= 0) for (nodes, _), own in zip(self._kept, owners, strict=True)])
        live = np.concatenate([own[own >= 0] for own in owners])
        return AxisIntegrals(self._totals, signs, kept, live, self.panels, self._each.mass.T)


def _hidden_mass(logs: Floats, placed: Placed) -> Floats:
    """What a peak narrower than the nodes' spacing could hold. The values miss it, but their logs lean towards it."""
    top, last, panel = logs.argmax(axis=2), logs.shape[2] - 1, np.arange(logs.shape[1])
    around = np.array([top, np.maximum(top - 1, 0), np.minimum(top + 1, last)])
    three = logs[np.arange(len(logs))[:, None], panel, around]
    peak, is_held = three[0], three[1:] > -np.inf
    drop = peak - np.where(is_held, three[1:], peak - settings.DROP_TO_NOTHING).min(axis=0)
    inside = (top > 0) & (top < last) & is_held.all(axis=0)
    weight = placed.log_weight[panel, np.minimum(np.maximum(top, 1), last - 1)]
    is_steep = drop > np.where(inside, settings.STEEP_DROP, settings.STEEP_DROP / 2)
    return np.where(is_steep & ~placed.is_exact, peak + weight + settings.HIDDEN_RISE * drop * inside, -np.inf)


def _middles(panels: Panels) -> Floats:
    return distance_at(panels, np.array(0.5))[0][:, 0]


def _cuts(panels: Panels, logs: Floats, distance: Floats) -> Floats:
    """In the middle; or where the mass ends, if that is sooner; or ever closer to an anchor that keeps failing."""
    count, rows = logs.shape[1], np.arange(len(panels))
    cuts = _middles(panels)
    logs = logs + np.where(panels.is_logarithmic[:, None], np.log(distance), 0)
    matters = logs >= logs.max(axis=1, keepdims=True, initial=-np.inf) + np.log(EPSILON)
    first, last = matters.argmax(axis=1), count - 1 - matters[:, ::-1].argmax(axis=1)
    cuts = np.where(last < count // 2 - 1, distance[rows, np.minimum(last + 1, count - 1)], cuts)
    cuts = np.where(first > count // 2, distance[rows, first - 1], cuts)
    towards_anchor = np.maximum(
        panels.far * 0.5 ** (2.0 ** np.minimum(panels.depth, settings.DEEPEST_CUT)), settings.SMALLEST
    )
    return np.where((panels.near == 0) & (first == 0), np.minimum(cuts, towards_anchor), cuts)


def _log_sums_by(logs: Floats, owner: Indices, count: int) -> Floats:
    if count == 1:
        return log_sum_exp(logs)[:, None]
    sums = np.full((len(logs), count), -np.inf)
    for total, row in zip(sums, logs, strict=True):
        np.logaddexp.at(total, owner, row)
    return sums

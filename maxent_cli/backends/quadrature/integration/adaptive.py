"""Nested adaptive integration, on the log scale, of several functions at once.

Each axis is integrated afresh for every node of the axes before it, so a kink such as x + y = 1 always falls on the
edge of a panel. A panel whose error is above its share of the tolerance is cut in two.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from maxent_cli.backends.quadrature.integration.nodes import LARGEST, SMALLEST, Axis, Nodes, clearance
from maxent_cli.backends.quadrature.integration.panels import (
    SHORTEST_SAMPLED,
    PanelRules,
    Panels,
    first_panels,
    unit_rule,
)
from maxent_cli.records import entity
from maxent_cli.solver.arrays import EPSILON, ROUNDING, Floats, Indices, Mask, log_sum_exp
from maxent_cli.solver.roots import increasing_root

# Rounds of cutting, enough to halve a panel down to float64's resolution; and the most work on one integral.
MOST_ROUNDS = 70
MOST_PANELS = 100_000
MOST_EVALUATIONS = 150_000_000
# Summing term by term takes several rounds for each step outward.
MOST_JAGGED_ROUNDS = 400
# To bound memory, outer nodes are taken so many at a time: fewer with many functions, and for each further axis.
ROWS_AT_ONCE = 1500
ROW_INTEGRALS_AT_ONCE = 10_000
NODES_A_ROW = 60
# Nodes whose share of every integral is below this, in the log, are left out of the rule.
LOG_NEGLIGIBLE = -50.0
# Error estimates are pessimistic, so panels that cannot be cut may exceed the tolerance by this, in the log.
LOG_LEFT_OVER_ALLOWED = 4.6
# Many inner integrals add their errors, so each is held this much tighter than its own share.
SENSITIVITY_MARGIN = 10.0
# In the log: how far the running total may still fall, and how much more a tail may hold than its last e-fold.
LOG_MARGIN = 3.0
# A smaller relative change along a tail is rounding: the tail is level.
LEVEL_TAIL = 1e-9
# Cuts towards a pole go to 2^−(2^depth) of the panel, with the depth capped here so as not to pass its mass by.
DEEPEST_CUT = 7
# Remainders are summed term by term: at most this many, and this much further out than the last that matters.
MOST_SUMMED = 1.5e6
SUMMED_BEYOND = 1.2
# Nodes within this multiple of the doubt in a moving pole's place show the mass that the doubt loses. That may be so
# many times the tolerance, as a share of the floor, which is itself well below the integral.
NEXT_TO_A_POLE = 3.0
LOSS_ALLOWED = 1e4
# A fall of this much in the log from the highest node to its neighbour is a peak that the nodes do not resolve.
STEEP_DROP = 6.0
# A parabola's top lies at most a quarter of that fall above the highest node, on evenly spaced nodes.
HIDDEN_RISE = 0.3
# Newton's last step on a panel's cumulative polynomial leaves about the square of this.
INVERSE_ACCURACY = 1e-9

# Functions × nodes: the log of each value's size, and its sign.
SignedLogs = tuple[Floats, Floats]


class Unresolved(Exception):
    """An integral could not be brought within the tolerance."""


class Divergent(Unresolved):
    """An integrand is infinite, or has not begun to fall off as far out as float64 reaches."""


@entity
class PanelSums(Panels):
    """Panels, with what each adds to every integral and how wrong that may be."""

    # Its number among all that were made for these outer nodes.
    serial: Indices
    # Functions × panels: ∫f / ∫|f|; the logs of ∫|f|, of its error and of the mass in a further factor of e beyond an
    # outermost panel; and whether that mass is still rising.
    mean_sign: Floats
    size: Floats
    error: Floats
    beyond: Floats
    is_rising: Mask
    # Nodes × panels, in logs: the first function times the weight, and the height that guides a cut.
    mass: Floats
    height: Floats

    @staticmethod
    def of(rules: PanelRules, logs: Floats, signs: Floats, first_serial: int) -> "PanelSums":
        """`logs` and `signs` are functions × panels × nodes."""
        masses = logs + rules.log_weight
        peaks = np.maximum(masses.max(axis=2), -LARGEST)
        weighted = masses - peaks[..., None]  # reused, since there may be millions
        totals = np.einsum("ijk->ij", np.exp(weighted, out=weighted))
        weighted *= signs
        errors = np.log(rules.errors(weighted)) + peaks
        errors[:2] = np.maximum(errors[:2], _hidden_mass(logs[:2], rules))
        edge = logs[..., -2:] + np.log(rules.distance[:, -2:])
        return PanelSums(
            **vars(rules.panels),
            serial=first_serial + np.arange(len(rules.panels)),
            mean_sign=np.einsum("ijk->ij", weighted) / np.maximum(totals, SMALLEST),
            size=np.log(totals) + peaks,
            error=errors,
            beyond=np.where(rules.panels.is_outermost, edge[..., 1], -np.inf),
            is_rising=edge[..., 1] >= edge[..., 0] - LEVEL_TAIL,
            mass=masses[0].T.copy(),
            height=np.maximum(logs[0], logs[-1] + (peaks[0] - peaks[-1])[:, None]).T,
        )


@entity
class AxisIntegrals:
    """The integrals along one axis, and all later ones, for each outer node."""

    # Functions × outer nodes: log ∫|f|, and ∫f / ∫|f|.
    logs: Floats
    signs: Floats
    # The nodes that were kept, and the outer node that each came from.
    kept: Nodes
    owners: Indices
    panels: PanelSums

    @property
    def log_total(self) -> float:
        """The log of the first function's integral, over all the outer nodes."""
        return float(log_sum_exp(self.logs[0]))

    @property
    def shares(self) -> Floats:
        """Each outer node's integral of each |f|, over the first function's total."""
        return np.exp(self.logs - self.log_total)

    def inverse(self, is_whole: bool, owner: Indices, levels: Floats) -> Floats:
        """Where along the axis the first function's cumulative integral, for each owner, reaches its level."""
        panels = self.panels
        panels = panels.take(np.lexsort((panels.sign * (panels.near + panels.far), panels.anchor, panels.owner)))
        shares = np.exp(panels.size[0] - self.logs[0, panels.owner])
        panels, shares = panels.take(shares > 0), shares[shares > 0]
        ends = np.cumsum(shares)
        first, last = np.searchsorted(panels.owner, [owner, owner + 1])
        wanted = (ends - shares)[first] + levels
        chosen = np.searchsorted(ends, wanted).clip(first, last - 1)
        above = np.clip((ends[chosen] - wanted) / shares[chosen], 0, 1)
        # The share of the chosen panel's mass that is nearer to its anchor.
        within = np.where(panels.sign[chosen] > 0, 1 - above, above)

        order = len(panels.mass) - 2
        rules, weighted = PanelRules(panels, order, is_whole), np.exp(panels.mass - panels.size[0]).T
        node = (weighted.cumsum(axis=1)[chosen] < within[:, None]).sum(axis=1).clip(1, order)
        density = rules.coefficients(weighted, range(order)).T[:, chosen] / 2
        cumulative = legendre.legint(density, lbnd=-1)

        def miss(t: Floats, _: Mask) -> tuple[Floats, Floats]:
            slope = np.asarray(legendre.legval(t, density, tensor=False), np.float64)
            return legendre.legval(t, cumulative, tensor=False) - within, slope

        # The outer brackets lie just past the panel's edges, so that Newton's steps can land on a root that is on one.
        places = np.hstack([-1.01, 2 * unit_rule(order)[0] - 1, 1.01])
        root = increasing_root(miss, places[node], places[node - 1], places[node + 1], accuracy=INVERSE_ACCURACY)
        found = panels.take(chosen)
        distance = found.distance_at((root.clip(-1, 1)[:, None] + 1) / 2, is_whole)[0][:, 0]
        if is_whole:
            nearest = np.minimum(np.floor(distance), found.far - 1) + 0.5
            distance = np.where(rules.is_exact[chosen], rules.distance[chosen, node], nearest)
        return found.anchor + found.sign * distance


@dataclass
class Integration:
    """One nested integration, each integral of which is wanted to a relative `tolerance` of ∫|f|."""

    axes: Sequence[Axis]
    functions: Callable[[Nodes], SignedLogs]
    # For each of some nodes of the outer axes, the break points along the next, padded with NaN.
    breaks: Callable[[Nodes], Floats]
    order: int
    tolerance: float
    # Given, the nodes that hold any mass are collected, with those that it picks from them and the first function.
    keeps: Callable[[Nodes, Floats], Mask] | None = None
    _evaluations = 0
    # For each function, the log of what may be in panels that could not be cut, and beyond the outermost.
    _doubt: Floats | float = -np.inf

    def run(self, outer: Nodes, floor: Floats | float = -np.inf, log_sensitivity: float = 0.0) -> AxisIntegrals:
        """Integrates over the axes that `outer` does not have.

        `floor` is about how large each log ∫|f| is, at least. It spares the effort on parts that are far smaller.
        """
        found = self._in_chunks(outer, np.full(len(outer), log_sensitivity), np.reshape(floor, -1))
        if not np.all(self._doubt <= log_sum_exp(found.logs) + np.log(self.tolerance)):
            raise Unresolved
        return found

    def _in_chunks(self, outer: Nodes, sensitivities: Floats, floor: Floats) -> AxisIntegrals:
        rows_at_once = min(ROWS_AT_ONCE, ROW_INTEGRALS_AT_ONCE // len(floor))
        step = max(1, rows_at_once // NODES_A_ROW ** (len(self.axes) - len(outer.base) - 1))
        if len(outer) <= step:
            return self._along_next_axis(outer, sensitivities, floor)
        parts = []
        for start in range(0, len(outer), step):
            rows = slice(start, start + step)
            parts.append(part := self._along_next_axis(outer.take(rows), sensitivities[rows], floor))
            part.owners[:] += start
            part.panels.owner[:] += start
        return AxisIntegrals(
            np.hstack([part.logs for part in parts]),
            np.hstack([part.signs for part in parts]),
            Nodes.joined([part.kept for part in parts]),
            np.hstack([part.owners for part in parts]),
            PanelSums.joined([part.panels for part in parts]),
        )

    def _along_next_axis(self, outer: Nodes, sensitivities: Floats, floor: Floats) -> AxisIntegrals:
        """Cuts panels until each is within a share of its own row's integral, or a much smaller one of the whole.

        A *sensitivity* is the log of how much an error in an outer node's integral could count in the whole. It is not
        the node's weight: errors that grew as outer panels shrank would keep those from ever converging.
        """
        axis = self.axes[len(outer.base)]
        fresh, passed = first_panels(axis, self.breaks(outer)), list[PanelSums]()
        made, kept, serials = 0, [], []
        for _ in range(MOST_JAGGED_ROUNDS if axis.is_jagged else MOST_ROUNDS):
            rules = PanelRules(fresh, self.order, axis.is_whole)
            nodes, width = rules.nodes(outer), self.order + 2
            stretch = np.maximum(rules.distance, min(axis.length, *axis.grading[:1], LARGEST))
            inner_sensitivities = sensitivities[rules.panels.owner, None] + np.log(SENSITIVITY_MARGIN * stretch)
            logs, signs, inner_kept, owners = self._at(nodes, inner_sensitivities.ravel(), floor)
            shape = len(logs), -1, width
            panels = PanelSums.joined([*passed, PanelSums.of(rules, logs.reshape(shape), signs.reshape(shape), made)])
            kept.append(inner_kept)
            serials.append(made + owners // width)
            made += len(rules.panels)

            totals = _log_sums_by(panels.size, panels.owner, len(outer))
            floor = np.maximum(floor, log_sum_exp(totals + outer.log_weight) - LOG_MARGIN)
            allowed = np.fmax(totals, floor[:, None] - sensitivities)[:, panels.owner] + np.log(self.tolerance)
            if (panels.is_rising & (panels.beyond > allowed)).any():
                raise Divergent
            if axis.is_jagged:
                panels.error[:, _only_sampled(panels, allowed, axis.period)] = LARGEST
            is_failing = panels.error > allowed
            failing = np.flatnonzero(is_failing.any(axis=0))
            if not len(failing) or len(panels) > MOST_PANELS:
                break
            cuts = _cuts(panels.take(failing), axis)
            failing, cuts = failing[cuts > 0], cuts[cuts > 0]
            if not len(failing):
                break
            fresh = panels.take(failing).cut_at(cuts)
            passed = [panels.take(np.delete(np.arange(len(panels)), failing))]

        left_over = np.where(is_failing, panels.error - LOG_LEFT_OVER_ALLOWED, -np.inf)
        doubts = np.maximum(left_over, panels.beyond + LOG_MARGIN) + outer.log_weight[panels.owner]
        self._doubt = np.logaddexp(self._doubt, log_sum_exp(doubts))
        signed = np.nan_to_num(np.exp(panels.size - totals[:, panels.owner])) * panels.mean_sign
        signs = np.array([np.bincount(panels.owner, row, len(outer)) for row in signed])
        # The nodes of a panel that has since been cut belong to none.
        owner_of = np.full(made, -1)
        owner_of[panels.serial] = panels.owner
        owners = owner_of[np.hstack(serials)]
        return AxisIntegrals(totals, signs, Nodes.joined(kept).take(owners >= 0), owners[owners >= 0], panels)

    def _at(self, nodes: Nodes, sensitivities: Floats, floor: Floats) -> tuple[Floats, Floats, Nodes, Indices]:
        """The functions, integrated over any axes that are left; the nodes to keep; and which of these each is from."""
        if len(nodes.base) < len(self.axes):
            inner = self._in_chunks(nodes, sensitivities, floor)
            return inner.logs, inner.signs, inner.kept, inner.owners
        self._evaluations += len(nodes)
        if self._evaluations > MOST_EVALUATIONS:
            raise Unresolved
        # A node that is too near a moving pole to tell its side counts for nothing.
        room = clearance(self.axes, nodes)
        nodes.log_weight[room < 1] = -np.inf
        logs, signs = self.functions(nodes)
        logs[:, room < 1] = -np.inf
        if not (logs < np.inf).all():
            raise Divergent
        if (is_close := room < NEXT_TO_A_POLE).any():
            masses = logs + nodes.log_weight
            allowed = np.maximum(floor, log_sum_exp(masses)) + np.log(LOSS_ALLOWED * self.tolerance)
            if (log_sum_exp(masses[:, is_close]) > allowed).any():
                raise Unresolved
        chosen = np.empty(0, np.intp)
        if self.keeps:
            matters = (logs + nodes.log_weight > floor[:, None] + LOG_NEGLIGIBLE).any(axis=0)
            chosen = np.flatnonzero((matters | self.keeps(nodes, logs[0])) & (nodes.log_weight > -np.inf))
        return logs, signs, nodes.take(chosen), chosen


def _only_sampled(panels: PanelSums, allowed: Floats, period: int) -> Mask:
    """The panels of whole numbers that are not summed in full, as far out as any matters and over a period further."""
    frontier = panels.near[(panels.size > allowed).any(axis=0)].max(initial=0)
    if frontier > MOST_SUMMED:
        raise Unresolved
    is_long = panels.far - panels.near >= SHORTEST_SAMPLED
    return np.asarray(is_long & (panels.near <= SUMMED_BEYOND * frontier + SHORTEST_SAMPLED + min(period, MOST_SUMMED)))


def _hidden_mass(logs: Floats, rules: PanelRules) -> Floats:
    """The log of what a peak narrower than the nodes' spacing could hold: the values miss it, their logs do not."""
    top, panel, last = logs.argmax(axis=2), np.arange(logs.shape[1]), rules.order + 1
    three = logs[np.arange(len(logs))[:, None], panel, np.clip([top, top - 1, top + 1], 0, last)]
    peak, is_held = three[0], three[1:] > -np.inf
    drop = np.where(is_held, peak - three[1:], STEEP_DROP + 1).max(axis=0)
    inside = (top > 0) & (top < last) & is_held.all(axis=0)
    is_steep = drop > np.where(inside, STEEP_DROP, STEEP_DROP / 2)
    mass = peak + rules.log_weight[panel, top.clip(1, rules.order)] + HIDDEN_RISE * drop * inside
    return np.where(is_steep & ~rules.is_exact, mass, -np.inf)


def _cuts(panels: PanelSums, axis: Axis) -> Floats:
    """The distance from its anchor at which to cut each panel, or 0 where float64 has no room for a cut.

    It is the middle; or where the mass ends, if that is sooner; or ever closer to an anchor that keeps failing.
    """
    cuts = panels.distance_at(0.5, axis.is_whole)[0][:, 0]
    if not axis.is_jagged:
        count, rows = len(panels.height), np.arange(len(panels))
        distance = PanelRules(panels, count - 2, axis.is_whole).distance.T
        logs = panels.height + np.where(panels.is_logarithmic, np.log(distance), 0)
        matters = logs >= logs.max(axis=0) + np.log(EPSILON)
        # How many nodes have no mass, at the near end and at the far one.
        before, after = matters.argmax(axis=0), matters[::-1].argmax(axis=0)
        cuts = np.where(after > (count + 1) // 2, distance[-after, rows], cuts)
        cuts = np.where(before > count // 2, distance[before - 1, rows], cuts)
        towards_anchor = np.maximum(panels.far * 0.5 ** (2.0 ** np.minimum(panels.depth, DEEPEST_CUT)), SMALLEST)
        cuts = np.where((panels.near == 0) & (before == 0), np.minimum(cuts, towards_anchor), cuts)
    if axis.is_whole:
        cuts = np.rint(cuts).clip(panels.near + 1, panels.far - 1)
    return np.where((cuts > panels.near * (1 + ROUNDING)) & (cuts < panels.far) & (cuts >= SMALLEST), cuts, 0)


def _log_sums_by(logs: Floats, owner: Indices, count: int) -> Floats:
    """Functions × owners: the log of the sum over each owner's panels."""
    sums = np.full((len(logs), count), -np.inf)
    for total, row in zip(sums, logs, strict=True):
        np.logaddexp.at(total, owner, row)
    return sums

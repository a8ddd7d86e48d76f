"""Nested adaptive integration, on the log scale, of several functions at once.

Each axis is integrated separately for every node of the axes before it, so a kink such as x + y = 1 always falls on the
edge of a panel.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

import numpy as np

from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.integration.estimates import AxisIntegrals, Divergent, Estimates, Unresolved
from maxent_cli.backends.quadrature.integration.narrow import IsFelt
from maxent_cli.backends.quadrature.integration.nodes import Axis, Nodes, clearance
from maxent_cli.backends.quadrature.integration.panels import Panels, first_panels
from maxent_cli.backends.quadrature.integration.rules import Placed, place
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.logs import log_sum_exp


class Integrand(Protocol):
    def logs(self, nodes: Nodes) -> tuple[Floats, Floats]:
        """Functions × nodes: the log of each value's size, and its sign."""

    def breaks(self, outer: Nodes, is_felt: IsFelt) -> Floats:
        """For each node, the break points along the next axis, padded with NaN."""


@dataclass
class Integration:
    axes: Sequence[Axis]
    integrand: Integrand
    order: int
    tolerance: float
    # About how large each log ∫|f| is, at least. It spares the effort on parts that are far smaller.
    floor: Floats | float = -np.inf
    # Whether to collect nodes, and which of them to keep even though they hold no mass, given the first function.
    keeps: Callable[[Nodes, Floats], Mask] | None = None
    _evaluations: int = field(default=0, init=False)
    _left_over: Floats | float = field(default=-np.inf, init=False)
    _beyond: Floats | float = field(default=-np.inf, init=False)

    def run(self, outer: Nodes, sensitivities: Floats | None = None) -> AxisIntegrals:
        found = self._chunked(
            outer, np.zeros(len(outer)) if sensitivities is None else sensitivities, np.reshape(self.floor, -1)
        )
        allowed = log_sum_exp(found.logs) + np.log(self.tolerance)
        if np.any(self._beyond > allowed):
            raise Divergent
        if np.any(self._left_over > allowed + np.log(settings.LEFT_OVER_ALLOWED)):
            raise Unresolved
        return found

    def _chunked(self, outer: Nodes, sensitivities: Floats, floor: Floats) -> AxisIntegrals:
        rows_at_once = min(settings.ROWS_AT_ONCE, settings.ROW_INTEGRALS_AT_ONCE // len(floor))
        step = max(1, rows_at_once // settings.NODES_A_ROW ** (len(self.axes) - len(outer.base) - 1))
        starts = range(0, len(outer), step)
        parts = [
            self._along_next_axis(outer.take(rows), sensitivities[rows], floor)
            for rows in (slice(at, at + step) for at in starts)
        ]
        if len(parts) == 1:
            return parts[0]
        shifted = [
            replace(part.panels, owner=part.panels.owner + start) for part, start in zip(parts, starts, strict=True)
        ]
        return AxisIntegrals(
            np.hstack([part.logs for part in parts]),
            np.hstack([part.signs for part in parts]),
            Nodes.joined([part.kept for part in parts]),
            np.concatenate([part.owners + start for part, start in zip(parts, starts, strict=True)]),
            Panels.joined(shifted),
            np.vstack([part.masses for part in parts]),
        )

    def _along_next_axis(self, outer: Nodes, sensitivities: Floats, floor: Floats) -> AxisIntegrals:
        """A sensitivity is the log of how much an error in that node's integral could count in the whole.

        It is not the node's weight: errors that grew as outer panels shrank would keep those from ever converging.
        """
        axis = self.axes[len(outer.base)]
        fresh = first_panels(axis, self.integrand.breaks(outer, partial(self._is_felt, outer, sensitivities, floor)))
        estimates = Estimates(outer, sensitivities, np.log(self.tolerance))
        for round_ in range(settings.MOST_ROUNDS):
            fresh = fresh.in_runs_of(self.order) if axis.is_whole else fresh
            placed = place(fresh, self.order, axis.is_whole)
            estimates.add(fresh, placed, *self._on_panels(outer, sensitivities, floor, fresh, placed))
            floor = np.maximum(floor, estimates.log_total - settings.LOG_TOTAL_MARGIN)
            if axis.is_jagged:
                estimates.distrust_samples(floor)
            failing, cuts = estimates.failing(floor, axis)
            if not len(failing) or len(estimates.panels) > settings.MOST_PANELS or round_ == settings.MOST_ROUNDS - 1:
                break
            fresh = estimates.remove(failing).cut_at(cuts, axis.is_whole)
        left_over, beyond = estimates.unaccounted(floor)
        self._left_over, self._beyond = np.logaddexp(self._left_over, left_over), np.logaddexp(self._beyond, beyond)
        return estimates.integrals()

    def _on_panels(
        self, outer: Nodes, sensitivities: Floats, floor: Floats, panels: Panels, placed: Placed
    ) -> tuple[Floats, Floats, Nodes, Indices]:
        """The logs and signs, as functions × panels × nodes; the nodes to keep, and the panel of each."""
        axis, width = self.axes[len(outer.base)], placed.distance.shape[1]
        offsets = (panels.sign[:, None] * placed.distance).ravel()
        nodes = outer.extended(
            panels.owner.repeat(width), panels.anchor.repeat(width), offsets, placed.log_weight.ravel()
        )
        stretch = np.maximum(placed.distance.ravel(), min(axis.high - axis.low, *axis.grading[:1], settings.LARGEST))
        logs, signs, kept, owners = self._inner(
            nodes, sensitivities[panels.owner].repeat(width) + np.log(settings.SENSITIVITY_MARGIN * stretch), floor
        )
        return logs.reshape(len(logs), -1, width), signs.reshape(len(logs), -1, width), kept, owners // width

    def _is_felt(
        self, outer: Nodes, sensitivities: Floats, floor: Floats, owner: Indices, low: Floats, high: Floats
    ) -> Mask:
        """False where every function is, within the tolerance, a polynomial of low degree all across the stretch."""
        axis, is_felt = self.axes[len(outer.base)], np.ones(len(owner), bool)
        if len(inside := np.flatnonzero((low > axis.low) & (high < axis.high))):
            panels = Panels.between(owner[inside], low[inside], high[inside])
            placed = place(panels, settings.LOW_ORDER, is_whole=False)
            # By a copy, so that the nodes and errors of this look are no part of the integral.
            logs, signs, _, _ = replace(self, keeps=None)._on_panels(outer, sensitivities, floor, panels, placed)
            masses = logs + placed.log_weight
            scale = np.maximum(log_sum_exp(masses), floor[:, None] - sensitivities[panels.owner])
            tails = placed.coefficients(np.nan_to_num(signs * np.exp(masses - scale[..., None])), [-2, -1])
            is_felt[inside] = (np.abs(tails) > self.tolerance).any(axis=(0, 2))
        return is_felt

    def _inner(self, nodes: Nodes, sensitivities: Floats, floor: Floats) -> tuple[Floats, Floats, Nodes, Indices]:
        if len(nodes.base) < len(self.axes):
            inner = self._chunked(nodes, sensitivities, floor)
            return inner.logs, inner.signs, inner.kept, inner.owners
        self._evaluations += len(nodes)
        if self._evaluations > settings.MOST_EVALUATIONS:
            raise Unresolved
        if any(axis.has_moving_poles for axis in self.axes):
            nodes, logs, signs = self._clear_of_poles(nodes, floor)
        else:
            logs, signs = self.integrand.logs(nodes)
        if not (logs < np.inf).all():
            raise Divergent
        chosen = np.empty(0, np.intp)
        if self.keeps:
            matters = (logs + nodes.log_weight > floor[:, None] + settings.LOG_NEGLIGIBLE).any(axis=0)
            chosen = np.flatnonzero((matters | self.keeps(nodes, logs[0])) & (nodes.log_weight > -np.inf))
        return logs, signs, nodes.take(chosen), chosen

    def _clear_of_poles(self, nodes: Nodes, floor: Floats) -> tuple[Nodes, Floats, Floats]:
        """Nodes too near to tell their side count for nothing. The next nearest show how much that may lose."""
        room = clearance(self.axes, nodes)
        nodes = replace(nodes, log_weight=np.where(room < 1, -np.inf, nodes.log_weight))
        logs, signs = self.integrand.logs(nodes)
        logs = np.where(room < 1, -np.inf, logs)
        masses = logs + nodes.log_weight
        self._left_over = np.logaddexp(self._left_over, lost := log_sum_exp(masses[:, room < settings.NEXT_TO_A_POLE]))
        if np.any(lost > np.maximum(floor, log_sum_exp(masses)) + np.log(settings.HOPELESS_LOSS * self.tolerance)):
            raise Unresolved
        return nodes, logs, np.where(room < 1, 0.0, signs)

"""Balanced rounding: each weight to its floor or ceiling, with the features' totals kept as nearly as can be."""

from typing import Final

import numpy as np

from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.newton.batch_partition import distinct_rows
from maxent_cli.solver.rounding.flight import WHOLE_WITHIN, fly, settle_within_classes, undecided
from maxent_cli.solver.rounding.swaps import swap_pairs

# Weights are cut to multiples of this before they are rounded: far above the solver's error, and far below a count.
ROUNDING_GRAIN: Final = 2**-22
# A cell's total is met to the solver's tolerance, which for a population of 1e7 leaves about this much.
WHOLE_TOTAL_WITHIN: Final = 1e-3
# A miss in a margin that was already exact counts as this many elsewhere, more than any swap gains.
SWAP_EMPHASIS: Final = 100.0


class BalancedRounding:
    """`features` has a row for each weight. Its columns come in order of importance."""

    def __init__(self, features: Floats) -> None:
        classes, self._class_of_row = distinct_rows(features)
        self.class_count = len(classes)
        is_whole, spread = (classes == np.rint(classes)).all(axis=0), classes.std(axis=0)
        self._is_indicator = ((classes == 0) | (classes == 1)).all(axis=0)
        # A miss is measured in units for a count, and otherwise in standard deviations.
        scale = np.where(is_whole | (spread == 0), np.maximum(spread, 1), spread)
        self._features = (features - np.where(self._is_indicator, 0, classes.mean(axis=0))) / scale

    @np.errstate(all="ignore")
    def counts(self, weights: Floats, total: int, random: np.random.Generator) -> Floats:
        """They sum to `total`, which is the weights' sum, rounded."""
        # The walk is chaotic, so the solver's last digits, which depend on its path, must not reach it.
        grain = 2 ** np.floor(np.log2(min(ROUNDING_GRAIN, WHOLE_TOTAL_WITHIN / len(weights))))
        weights = np.rint(weights / grain) * grain
        floors = np.floor(weights + WHOLE_WITHIN)
        fractions = np.maximum(weights - floors, 0)
        walk = fractions.copy()
        settle_within_classes(walk, self._class_of_row, random)
        can_be_exact = self._can_be_exact(weights)
        columns, rows = np.argsort(~can_be_exact, kind="stable"), undecided(walk)
        left, features = walk[rows], np.column_stack([np.ones(len(rows)), self._features[rows][:, columns]])
        # The landing: each column is let go in turn, the least important first. Two margins end on whole numbers.
        for kept in range(len(columns), -1, -1):
            if len(undecided(left)) > 1:
                fly(left, features[:, : 1 + kept], random)
        walk[rows] = left
        is_raised = np.zeros(len(weights), bool)
        is_raised[np.argsort(-walk, kind="stable")[: max(total - int(floors.sum()), 0)]] = True
        swap_pairs(is_raised, fractions, self._features * self._emphasis(is_raised - fractions, can_be_exact), random)
        return np.asarray(floors + is_raised)

    def _can_be_exact(self, weights: Floats) -> Mask:
        totals = weights @ self._features
        return np.asarray(self._is_indicator & (np.abs(totals - np.rint(totals)) < WHOLE_TOTAL_WITHIN))

    def _emphasis(self, changes: Floats, can_be_exact: Mask) -> Floats:
        """The leading columns that the landing met exactly are not to be traded for the others."""
        is_missed = can_be_exact & (np.abs(changes @ self._features) > 0.5)
        is_kept = can_be_exact & (np.cumsum(is_missed) == 0)
        return np.where(is_kept, SWAP_EMPHASIS, 1.0)

"""The boundaries that a batch knows: a feature, or the sum of a run of indicators, has its target at an extreme.

`forced` has an entry for each column and then each run: −1 or 1 for the least or greatest value, and otherwise 0.
"""

from collections.abc import Sequence

import numpy as np

from maxent_cli.solver import settings
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask


class Faces:
    def __init__(self, features: Floats, runs: Sequence[slice]) -> None:
        self._count = features.shape[1]
        self._parts = [*(slice(column, column + 1) for column in range(self._count)), *runs]
        sums = self._summed(features)
        self._extremes = sums.min(axis=0), sums.max(axis=0)
        self._inside = np.hstack([sums > self._extremes[0], sums < self._extremes[1]]).T.astype(np.float32)

    def _summed(self, columns: Floats) -> Floats:
        return np.array([columns[:, part].sum(axis=1) for part in self._parts]).T

    def removed(self, forced: Floats) -> Mask:
        """By problem, the outcomes that are held at probability 0."""
        return np.asarray(np.hstack([forced < 0, forced > 0]).astype(np.float32) @ self._inside > 0)

    def are_proven(self, forced: Floats, low: Floats, high: Floats, sigma: Floats) -> Mask:
        """Outcomes may be removed only where no distribution that meets the target could have them."""
        is_least = np.isclose(self._summed(high), self._extremes[0], ROUNDING, 0)
        is_greatest = np.isclose(self._summed(low), self._extremes[1], ROUNDING, 0)
        is_proven = np.where(forced < 0, is_least, is_greatest) & (self._summed(sigma) == 0)
        return np.asarray((is_proven | (forced == 0)).all(axis=1))

    def direction(self, forced: Floats) -> Floats:
        """For one problem, the sign of each infinite multiplier. As in `fewest`, none of them can be spared."""
        count, signs, reasons = self._count, forced[: self._count].copy(), []
        # Each reason is some columns, and the outcomes that they remove together.
        for at in np.flatnonzero(forced).tolist():
            columns, outcomes = np.arange(count)[self._parts[at]], self._inside[at + len(forced) * (forced[at] > 0)] > 0
            if at >= count:  # of a run, only the levels with a count above 0 are needed
                absent = columns[forced[columns] < 0]
                columns, outcomes = np.setdiff1d(columns, absent), outcomes | self._inside[absent].any(axis=0)
            reasons.append((set(columns.tolist()), outcomes, at >= count))
        cover = np.sum([outcomes for _, outcomes, _ in reasons], axis=0)

        def spare(chosen: list[int]) -> None:
            lost = np.sum([reasons[at][1] for at in chosen], axis=0)
            if chosen and ((cover > lost) | (lost == 0)).all():
                cover[:] -= lost
                reasons[:] = [reason for at, reason in enumerate(reasons) if at not in chosen]

        for at in reversed(range(len(reasons))):
            spare([at] * reasons[at][2])
        involved = sorted({column for columns, *_ in reasons for column in columns})
        for column in reversed(involved) if len(involved) <= settings.MOST_TO_THIN else ():
            spare([at for at, (columns, *_) in enumerate(reasons) if column in columns])
        needed = np.isin(np.arange(count), [column for columns, *_ in reasons for column in columns])
        return np.where(needed, np.where(signs, signs, 1), 0)

"""The boundaries that a batch knows: a feature's target is its least or greatest value, as a count of 0 is.

The same goes for the sum of a *run*: indicator columns that never overlap and leave some outcomes out, as a variable's
levels do but for one. Targets that leave nothing for that last level force it to 0.

`forced` has a row for each problem, with an entry for each column and then each run: −1 if its target is the least
value, 1 if the greatest, and otherwise 0.
"""

from typing import NamedTuple

import numpy as np

from maxent_cli.backends.driver.faces import MOST_TO_THIN
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask


class _Reason(NamedTuple):
    """Some columns whose targets together remove some classes."""

    columns: set[int]
    removed: Mask
    is_run: bool


class BatchFaces:
    """Finds, for each problem of a batch, the outcomes that a target at the end of its range rules out."""

    def __init__(self, classes: Floats) -> None:
        """`classes` has the k features of each class of outcomes."""
        self._count = classes.shape[1]
        self._runs = _exclusive_runs(classes)
        values = self._with_sums(classes)
        self._least, self._greatest = values.min(axis=0), values.max(axis=0)
        # For each entry of `forced` at −1, and then at 1: the classes that it removes.
        self._removes = np.hstack([values > self._least, values < self._greatest]).T

    def _with_sums(self, columns: Floats) -> Floats:
        return np.column_stack([columns, *(columns[:, run].sum(axis=1) for run in self._runs)])

    def forced(self, low: Floats, high: Floats, sigma: Floats) -> Floats:
        """The columns that these targets force to an end.

        It is a proof: no distribution that meets one of them has the classes that it removes.
        """
        is_least = np.isclose(self._with_sums(high), self._least, ROUNDING, 0)
        is_greatest = np.isclose(self._with_sums(low), self._greatest, ROUNDING, 0)
        return np.asarray((1.0 * is_greatest - is_least) * (self._with_sums(sigma) == 0))

    def removed(self, forced: Floats) -> Mask:
        """Problems × classes: those that are held at probability 0."""
        sides = np.hstack([forced < 0, forced > 0])
        used = sides.any(axis=0)
        return np.asarray(sides[:, used].astype(np.float32) @ self._removes[used] > 0)

    def direction(self, forced: Floats) -> Floats:
        """For one problem, the sign of each infinite multiplier. As in a single solve, none of them can be spared."""
        reasons = [self._reason(forced, at) for at in np.flatnonzero(forced).tolist()]
        cover = np.sum([reason.removed for reason in reasons], axis=0)
        involved = sorted(set().union(*(reason.columns for reason in reasons)), reverse=True)
        # Runs go first, and then each column with every reason that needs it, if the others remove as much.
        trials = [[at] for at, reason in enumerate(reasons) if reason.is_run][::-1]
        for column in involved if len(involved) <= MOST_TO_THIN else ():
            trials.append([at for at, reason in enumerate(reasons) if column in reason.columns])
        kept = set(range(len(reasons)))
        for trial in trials:
            lost = np.sum([reasons[at].removed for at in kept.intersection(trial)], axis=0)
            if np.all((cover > lost) | (lost == 0)):
                cover, kept = cover - lost, kept.difference(trial)
        needed, signs = [column for at in kept for column in reasons[at].columns], np.zeros(self._count)
        signs[needed] = np.where(forced[needed], forced[needed], 1)
        return signs

    def _reason(self, forced: Floats, at: int) -> _Reason:
        removed = self._removes[at + len(forced) * (forced[at] > 0)]
        if at < self._count:
            return _Reason({at}, removed, is_run=False)
        # Of a run, only the levels with a count above 0 are needed.
        columns = np.arange(self._count)[self._runs[at - self._count]]
        is_absent = forced[columns] < 0
        return _Reason(set(columns[~is_absent].tolist()), removed | self._removes[columns[is_absent]].any(axis=0), True)


def _exclusive_runs(classes: Floats) -> list[slice]:
    """The runs among the columns, each as long as it can be."""
    is_indicator = ((classes == 0) | (classes == 1)).all(axis=0)
    starts, covered = [0], classes[:, 0]
    for column in range(1, classes.shape[1]):
        if is_indicator[column - 1 : column + 1].all() and not covered @ classes[:, column]:
            covered = covered + classes[:, column]
        else:
            starts.append(column)
            covered = classes[:, column]
    runs = map(slice, starts, [*starts[1:], classes.shape[1]])
    return [run for run in runs if run.stop - run.start > 1 and not classes[:, run].any(axis=1).all()]

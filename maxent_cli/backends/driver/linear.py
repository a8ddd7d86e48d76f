"""The linear program over the distributions that meet the hard targets, and the only binding to HiGHS.

Its variables are the probabilities p of a back end's outcomes or states, counted as changes from a starting point:
p = start + unit × y. Each finite end of a hard target is one row, scale × (mean − end) ≥ 0, and after those come the
equations that make p a distribution. A back end gives the variables' entries. Where there are many, it starts with a
few and adds those that the prices call for (column generation, Gilmore and Gomory 1961).

HiGHS' tolerances are coarser than ours, so the prices are only guesses until `certificates.py` has checked them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Final, NamedTuple

import numpy as np

from maxent_cli.backends.driver.certificates import refutes
from maxent_cli.backends.driver.problem import FeasibleSet, Undecidable, Vertex
from maxent_cli.solver.arrays import Floats, Indices, Mask

# The finest that HiGHS accepts. An amount below the second changes nothing that it sees, and one above the third is
# clear to it.
LP_TOLERANCE: Final = 1e-10
LP_UNSEEN: Final = LP_TOLERANCE / 100
LP_CLEAR: Final = 10 * LP_TOLERANCE
# HiGHS drops entries below the first, cannot be set to keep them, and takes a bound past the second for none.
_LEAST_ENTRY: Final = 1e-12
_HIGHS_INFINITY: Final = 1e20
# Rows share the slack by their radii, but none has less than this share of the widest, or the basis is ill-conditioned.
_LEAST_SLACK_SHARE: Final = 1e-3
# A price below this share of the largest is rounding, and would put an innocent constraint in a conflict.
_PRICE_NOISE: Final = 1e-11

# Budgets, in multiplications and additions, which take about a nanosecond each. The first is for one question. The
# search for a face gets the second and so many passes, since without a face Newton's method may still converge.
_WORK: Final = 3e10
_FACE_WORK: Final = 1e9
_FACE_PASSES: Final = 200
# Beside pricing the entries, a pivot solves with the basis, whose factors have about this many entries a row.
_WORK_A_ROW: Final = 100
# The simplex method takes a few pivots for each row and variable. With this many, rounding has made it cycle.
_PIVOTS_A_VARIABLE: Final = 30

# The two variables that come before the back end's. The slack lets every row miss, and the ray mixes in an inner point.
_SLACK, _RAY = 0, 1
_EXTRAS = 2


class Coefficients(NamedTuple):
    """Some variables' nonzero coefficients, one variable after another."""

    variables: Indices
    # For each entry: its variable's place in `variables`; its column of the k, or k plus its equation; and its value.
    places: Indices
    rows: Indices
    values: Floats


class StartingPoint(NamedTuple):
    """The point p = start + unit × y from which a program counts, and what is left to meet from there."""

    start: Floats
    # The least and greatest p.
    limits: tuple[Floats, Floats]
    # The columns' means at the start.
    means: Floats
    # The least and greatest amount that each equation still lacks at the start.
    lacking: tuple[Floats, Floats]
    unit: float = 1.0


class LinearProgram(ABC):
    """Each method raises `Undecidable` if HiGHS fails or the budget is spent. `among` picks the columns that count."""

    # Whether HiGHS first simplifies the program. That pays for long chains of equations, and slows a warm start.
    presolves = False

    def __init__(self, problem: FeasibleSet, sizes: Floats, origin: StartingPoint, first: Indices) -> None:
        """`sizes` holds each column's typical entry, and `first` the variables to begin with."""
        import highspy

        self.problem, self._origin, targets = problem, origin, problem.targets
        lows, highs = (np.flatnonzero(targets.hard & np.isfinite(end)) for end in (targets.low, targets.high))
        self._column_of_row = np.append(lows, highs)
        self._scale = np.append(1 / sizes[lows], -1 / sizes[highs])
        self._ends = np.append(targets.low[lows], targets.high[highs])
        self._floors = self._scale * (self._ends - origin.means[self._column_of_row]) / origin.unit
        if not (self._floors < _HIGHS_INFINITY).all():
            raise Undecidable
        count, equations = len(self._floors), len(origin.lacking[0])
        # The one or two rows that each column or equation has, with −1 for none.
        self._rows_of = np.full((len(sizes) + equations, 2), -1)
        self._rows_of[lows, 0], self._rows_of[highs, 1] = np.split(np.arange(count), [len(lows)])
        self._rows_of[len(sizes) :, 0] = count + np.arange(equations)
        self._enforced, self._extras = np.ones(count, bool), np.ones((_EXTRAS, count))
        self._variables, self._variable_scale = np.empty(0, np.intp), np.empty(0)
        self.work = self._work_limit = 0.0

        self._statuses = highspy.HighsModelStatus
        self._highs: Any = highspy.Highs()
        for name, value in {
            "output_flag": False,
            "threads": 1,
            "presolve": "on" if self.presolves else "off",
            "small_matrix_value": _LEAST_ENTRY,
            "primal_feasibility_tolerance": LP_TOLERANCE,
            "dual_feasibility_tolerance": LP_TOLERANCE,
        }.items():
            self._highs.setOptionValue(name, value)
        lower = np.append(self._floors, origin.lacking[0] / origin.unit)
        upper = np.append(np.full(count, np.inf), origin.lacking[1] / origin.unit)
        self._highs.addRows(len(lower), lower, upper, 0, np.zeros(len(lower), np.int32), [], [])
        # HiGHS changes an entry quickly, but moves the whole matrix to make room for a new one.
        for entries in self._extras:
            self._highs.addCol(0, 0, 0, count, np.arange(count, dtype=np.int32), entries)
        self._add(first, np.zeros(len(origin.start)))

    @abstractmethod
    def _entries(self, variables: Indices) -> Iterator[Coefficients]:
        """The coefficients of these variables, in as many parts as memory calls for. Each variable has at least one."""

    def _worth_adding(self, costs: Floats, direction: Floats, equation_prices: Floats) -> Indices:
        """Variables that are not among `_variables`, and that would lower the cost at these prices."""
        return np.empty(0, np.intp)

    def _inner_means(self) -> Floats:
        """The means of the distribution that `tightest_direction` mixes in."""
        return self.problem.inner_means()

    def _pivot_work(self) -> float:
        """The work of one pivot."""
        return float(self._highs.getNumNz() + _WORK_A_ROW * self._highs.getNumRow())

    def clash(self, among: Mask | None = None) -> Floats | None:
        """A direction that has been checked to refute these targets, or None if they seem able to hold."""
        self._enforce(among)
        found = None

        def is_refuted() -> bool:
            nonlocal found
            found = direction if refutes(self.problem, direction := self._direction()) else None
            return found is not None

        self._least_slack(np.ones(len(self._floors)), is_refuted)
        return found

    def decisive_columns(self, among: Mask) -> Mask:
        """Of targets that clash, some that the others could hold without: all that the last basis shows to be such.

        HiGHS' ranging says how far the slack falls as a row is eased, up to where the basis would have to change.
        """
        decisive = np.zeros(len(among), bool)
        if LinearProgram.clash(self, among) is None or self._highs.getObjectiveValue() <= LP_CLEAR:
            return decisive
        _, ranging = self._highs.getRanging()
        if ranging.valid:
            left = np.array(ranging.row_bound_dn.objective_[: len(self._floors)])
            decisive[self._column_of_row[np.abs(left) <= LP_UNSEEN]] = True
        return decisive

    def least_widening(self, units: Floats) -> float:
        """The least w such that all targets can hold if each may miss by w × its unit."""
        self._enforce(None)
        widths = np.abs(self._scale) * units[self._column_of_row]
        return self._least_slack(widths / widths.max()) * self._origin.unit / float(widths.max())

    def maximise(self, values: Floats, among: Mask | None = None) -> Vertex:
        """The highest p·values. The targets must be able to hold."""
        sample = np.abs(values[self._variables])
        size = float(np.median(sample[sample > 0]) if sample.any() else np.abs(values).max()) or 1.0
        self._enforce(among)
        if not self._optimise_within_radii(-values / size):
            return Vertex(self._change(self._highs.getPrimalRay()[2]), 0 * self.problem.targets.sigma, np.inf)
        p = np.clip(self._origin.start + self._change(self._highs.getSolution().col_value), *self._origin.limits)
        return Vertex(p, size * self._direction(), float(p @ values))

    def tightest_direction(self, among: Mask | None = None) -> Floats:
        """The prices of mixing in as much of an inner point as the targets allow. If none, they expose a face."""
        entries = self._scale * (self._inner_means()[self._column_of_row] - self._ends)
        self._enforce(among, _FACE_WORK + _FACE_PASSES * self.problem.work)
        entries *= self._enforced
        self._optimise_within_radii(np.zeros(len(self._origin.start)), entries / np.abs(entries).max(initial=1))
        return self._direction()

    def _add(self, variables: Indices, costs: Floats) -> None:
        """Makes them variables of HiGHS' program, each scaled to a largest entry of 1."""
        start, limits, *_, unit = self._origin
        scale_of_row = np.append(self._scale, np.ones(len(self._origin.lacking[0])))
        for chosen, places, rows, values in self._entries(variables) if len(variables) else ():
            both = self._rows_of[rows]
            entry = np.nonzero(both >= 0)[0]
            rows, places = both[both >= 0], places[entry]
            values = values[entry] * scale_of_row[rows]
            starts = np.searchsorted(places, np.arange(len(chosen)))
            scale = np.maximum.reduceat(np.abs(values), starts)
            floor, ceiling = ((limit[chosen] - start[chosen]) * scale / unit for limit in limits)
            matrix = len(values), starts.astype(np.int32), rows.astype(np.int32), values / scale[places]
            self._highs.addCols(len(chosen), costs[chosen] / scale, floor, ceiling, *matrix)
            self._variables = np.append(self._variables, chosen)
            self._variable_scale = np.append(self._variable_scale, scale)

    def _enforce(self, among: Mask | None, work: float = _WORK) -> None:
        """Begins a question, about these columns and with this budget."""
        self._work_limit = self.work + work
        enforced = np.ones(len(self._floors), bool) if among is None else among[self._column_of_row]
        for row in np.flatnonzero(enforced != self._enforced).tolist():
            self._highs.changeRowBounds(row, self._floors[row] if enforced[row] else -np.inf, np.inf)
        self._enforced = enforced

    def _set_extra(self, extra: int, entries: Floats, most: float) -> None:
        for row in np.flatnonzero(entries != self._extras[extra]).tolist():
            self._highs.changeCoeff(row, extra, entries[row])
        self._extras[extra] = entries
        self._highs.changeColBounds(extra, 0, most)

    def _least_slack(self, widths: Floats, is_enough: Callable[[], bool] = lambda: False) -> float:
        """The least multiple of `widths` by which the rows must miss. Pricing ends early at 0, or once `is_enough`."""
        self._highs.changeColBounds(_RAY, 0, 0)
        self._set_extra(_SLACK, widths, np.inf)
        costs = np.zeros(len(self._origin.start))
        self._optimise(costs, 1, 0, lambda: self._highs.getObjectiveValue() <= 0 or is_enough())
        return float(self._highs.getObjectiveValue())

    def _optimise_within_radii(self, costs: Floats, ray: Floats | None = None) -> bool:
        """Optimises with just the slack that rounding needs, shared by the rows' radii; or with a little in all."""
        radii = np.abs(self._scale) * self.problem.targets.radius[self._column_of_row] * self._enforced
        radii = np.maximum(radii, LP_UNSEEN)

        def attempt(widths: Floats, spare: float) -> bool:
            self._highs.changeColBounds(_SLACK, 0, max(self._least_slack(widths), 0) + spare)
            if ray is not None:
                self._set_extra(_RAY, ray, 1 / self._origin.unit)
            return self._optimise(costs, 0, 0 if ray is None else -1)

        with suppress(Undecidable):
            return attempt(np.maximum(radii / radii.max(initial=0), _LEAST_SLACK_SHARE), 0)
        return attempt(np.ones(len(radii)), LP_CLEAR)

    def _optimise(self, costs: Floats, slack: float, ray: float, is_enough: Callable[[], bool] = lambda: False) -> bool:
        """Minimises these costs of the variables, the slack and the ray. False if they fall without limit."""
        every = np.concatenate([[slack, ray], costs[self._variables] / self._variable_scale])
        self._highs.changeColsCost(len(every), np.arange(len(every), dtype=np.int32), every)
        while (status := self._run()) == self._statuses.kOptimal:
            if is_enough():
                return True
            equation_prices = np.array(self._highs.getSolution().row_dual[len(self._floors) :])
            if not len(wanted := self._worth_adding(costs, self._direction(noise=-np.inf), equation_prices)):
                return True
            self._add(wanted, costs)
        if status != self._statuses.kUnbounded:
            raise Undecidable
        return False

    def _run(self) -> Any:
        """HiGHS' status after it has pivoted as far as it can."""
        # A thread's first run fixes how many threads all its runs have, a caller's own too, until this is reset.
        self._highs.resetGlobalScheduler(True)
        try:
            if self._pivoted() != self._statuses.kOptimal:  # a stale basis can be the cause
                self._highs.clearSolver()
                self._pivoted()
        finally:
            self._highs.resetGlobalScheduler(True)
        return self._highs.getModelStatus()

    def _pivoted(self) -> Any:
        if self.work >= self._work_limit:
            raise Undecidable
        affordable = int((self._work_limit - self.work) / (self._pivot_work() + 1))
        plausible = _PIVOTS_A_VARIABLE * (self._highs.getNumRow() + self._highs.getNumCol())
        self._highs.setOptionValue("simplex_iteration_limit", min(affordable, plausible))
        self._highs.run()
        self.work += max(self._highs.getInfo().simplex_iteration_count, 1) * self._pivot_work() + self.problem.work
        return self._highs.getModelStatus()

    def _direction(self, noise: float = _PRICE_NOISE) -> Floats:
        """The rows' prices by column, without those below this share of the largest."""
        prices = np.array(self._highs.getSolution().row_dual[: len(self._floors)])
        prices *= ~(prices < noise * prices.max(initial=0))
        count = len(self.problem.targets.low)
        return np.bincount(self._column_of_row, prices * self._scale, count).astype(np.float64)

    def _change(self, solution: Any) -> Floats:
        """The change in p that values of HiGHS' variables stand for."""
        change = np.zeros(len(self._origin.start))
        change[self._variables] = np.asarray(solution[_EXTRAS:]) * self._origin.unit / self._variable_scale
        return change

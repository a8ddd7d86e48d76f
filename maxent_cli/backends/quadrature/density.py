"""A density that can be evaluated anywhere. Each moment gets a rule of its own, with its own breaks and tails."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.domain.breaks import BreakPoints
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.domain.integrals import (
    Integrals,
    UndefinedAt,
    axes_around,
    middle_and_spread,
    rough_quantiles,
)
from maxent_cli.backends.quadrature.integration.adaptive import Integration
from maxent_cli.backends.quadrature.integration.estimates import AxisIntegrals, Divergent, Unresolved
from maxent_cli.backends.quadrature.integration.inverse import inverse
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.logarithms import signed_log
from maxent_cli.language.rounding import is_whole
from maxent_cli.language.tree import Node, compared, guarded
from maxent_cli.language.writing import write
from maxent_cli.model.evaluation.judging import fault_at, holds
from maxent_cli.model.evaluation.measures import Measure
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.records import entity
from maxent_cli.solver.arrays import ROUNDING, TINY, Floats, Indices
from maxent_cli.solver.logs import log_sum_exp


@entity
class Density(Measure):
    continuum: Continuum
    # Normalised.
    log_density: Callable[[PointScope], Floats]
    # The expressions in it.
    trees: Sequence[Node]
    # A rule that shows where the mass is, and each node's probability.
    nodes: Nodes
    p: Floats
    # The rounding error in `log_density`.
    noise: float = 0.0

    @cached_property
    def _middle_and_spread(self) -> tuple[Floats, Floats]:
        return middle_and_spread(self.nodes, self.p)

    @property
    def tolerance(self) -> float:
        return max(settings.QUERY_TOLERANCE[len(self.continuum.axes)], self.noise)

    def _integrals(self, tree: Node | None = None) -> Integrals:
        def functions(scope: PointScope) -> tuple[Floats, Floats]:
            logs = self.log_density(scope)
            if tree is None:
                return logs[None], np.ones((1, len(logs)))
            sign, size = (scope.points.flat(part) for part in signed_log(tree, scope))
            product = np.where(logs > -np.inf, logs + size, logs)
            return np.array([logs, product]), np.array([np.ones(len(logs)), np.nan_to_num(sign)])

        break_points = BreakPoints(self.continuum, [*self.trees, *([tree] if tree else [])])
        axes = axes_around(self.continuum.axes, *self._middle_and_spread)
        typical = Nodes.at(self._middle_and_spread[0][:, None], self.nodes.row[self.p.argmax()])
        return Integrals(self.continuum, break_points, axes, functions).to_the_limit(typical)

    def _rough_values(self, tree: Node) -> Floats:
        scope = self.continuum.scope(self.nodes)
        return scope.points.flat(numbers(tree, scope))

    @contextmanager
    def _explaining(self, tree: Node, as_written: Node | None) -> Iterator[None]:
        try:
            yield
        except UndefinedAt as error:
            raise fault_at(0, "undefined", tree, self.continuum.scope(error.node)) from None
        except (Divergent, Unresolved) as error:
            doubt = ", or could not be computed" * isinstance(error, Unresolved)
            raise tree.span.error("undefined", f"the mean of `{write(as_written or tree)}` diverges{doubt}") from None

    def mean(self, tree: Node, as_written: Node | None = None) -> float:
        rough = self.p @ np.nan_to_num(np.abs(self._rough_values(tree)), posinf=0)
        with self._explaining(tree, as_written):
            integrals = self._integrals(tree)
            floor = np.array([0, np.log(rough)]) - settings.LOG_FLOOR_MARGIN if rough else integrals.pilot_floor()
            # Below the smallest float, the mean is 0 however it is refined.
            found = integrals.run(self.tolerance, np.maximum(floor, np.log(TINY)))
        mean = float(np.exp(found.logs[1] - log_sum_exp(found.logs[0])) @ found.signs[1])
        return 0.0 if abs(mean) < settings.SYMMETRY_ROUNDING * rough else mean

    def mean_given(self, tree: Node, condition: Node | None) -> float:
        if condition is None:
            return self.mean(tree)
        if (chance := self.mean(condition)) > settings.RARE_CONDITION:
            return self.mean(guarded(tree, condition)) / chance
        return self._given(condition).mean(tree)

    def _given(self, event: Node) -> "Density":
        """The conditional law. It is normalised on the log scale, where the event's probability cannot underflow."""

        def log_density(scope: PointScope, log_chance: float = 0.0) -> Floats:
            return np.where(holds(event, scope), self.log_density(scope) - log_chance, -np.inf)

        restricted = replace(self, log_density=log_density, trees=(*self.trees, event))
        with self._explaining(event, None):
            nodes, log_masses = restricted._integrals().rough_rule()
        log_chance = float(log_sum_exp(log_masses))
        if log_chance == -np.inf:
            raise event.span.error("undefined", f"the condition `{event.span.text}` has probability 0")
        return replace(
            restricted,
            log_density=partial(log_density, log_chance=log_chance),
            nodes=nodes,
            p=np.exp(log_masses - log_chance),
            noise=self.noise + ROUNDING * abs(log_chance),
        )

    def quantile(self, tree: Node, level: float) -> float:
        if level in (0, 1):
            return self._end(tree, level)
        found = self._inverted(tree, level)
        return self._searched(tree, level) if found is None else found

    def _excess(self, tree: Node, level: float, value: float, symbol: str = "<=", slack: float = 0.0) -> float:
        """Of the cumulative probability over the level, taken from the nearer tail."""
        if level <= 0.5:
            return self.mean(compared(tree, symbol, value)) - level * (1 - slack)
        return (1 - level) * (1 + slack) - self.mean(compared(tree, {"<=": ">", "<": ">="}[symbol], value))

    def _inverted(self, tree: Node, level: float) -> float | None:
        """A continuous variable's quantile from its marginal, if an integral up to there bears that out."""
        interval = self.continuum.intervals.get(tree.word) if tree.kind == "name" else None
        tail = min(level, 1 - level)
        if not interval or interval.step or self.continuum.grid.size > 1 or tail < settings.LEAST_INVERTED_TAIL:
            return None
        step = tail * settings.QUANTILE_MISS
        below, guess, above = self.marginal_quantiles(tree.word, [level - step, level, level + step]).tolist()
        # How far the tail would reach at the density here. That is too far in a gap, or where the density is 0.
        length = (above - below) / 2 / settings.QUANTILE_MISS
        middle, spread = (part[list(self.continuum.intervals).index(tree.word)] for part in self._middle_and_spread)
        if not 0 < length < settings.LONGEST_INVERTED_TAIL * (spread + abs(guess - middle)):
            return None
        steps = self._excess(tree, level, guess) / step
        accuracy = settings.QUANTILE_ACCURACY * max(abs(guess), length)
        if abs(steps) > 1 or abs(steps * (above - 2 * guess + below)) > accuracy:
            return None
        root = float(guess - steps * (above - below) / 2)
        return 0.0 if abs(root) < 10 * accuracy else root

    def _searched(self, tree: Node, level: float) -> float:
        from scipy.optimize import brentq

        values = self._rough_values(tree)
        low, guess, high = rough_quantiles(
            values, self.p, level + min(level, 1 - level) * settings.QUANTILE_BRACKET * np.array([-1, 0, 1])
        )

        def excess(value: float, symbol: str = "<=") -> float:
            return self._excess(tree, level, value, symbol, settings.ATOM_SLACK * is_atom)

        is_atom = self._is_discrete(tree) or (
            np.count_nonzero(values == guess) > settings.ORDER and len(self.continuum.axes) == 1
        )
        if (is_atom or low == high) and excess(guess, "<") < 0 <= excess(guess):
            return float(guess)
        step = float(high - low) or abs(float(guess)) or 1.0
        while self._excess(tree, level, low, slack=2 * settings.ATOM_SLACK) >= 0 and math.isfinite(step):
            low, step = low - step, 4 * step
        while excess(high) < 0 and math.isfinite(step):
            high, step = high + step, 4 * step
        if not math.isfinite(step):
            return math.nan
        accuracy = settings.QUANTILE_ACCURACY
        smallest = accuracy * min(high - low, abs(guess) or 1)

        def root_with(slack: float) -> float:
            missed = partial(self._excess, tree, level, slack=slack)
            return float(
                brentq(missed, low, high, xtol=smallest, rtol=accuracy, maxiter=settings.QUANTILE_STEPS, disp=False)
            )

        root = root_with(settings.ATOM_SLACK * is_atom)
        last = values.max(where=(values < root) & (self.p > 0), initial=low)
        if not is_atom and self._excess(tree, level, (last + root) / 2, slack=settings.ATOM_SLACK) >= 0:
            near, far = root_with(settings.ATOM_SLACK), root_with(2 * settings.ATOM_SLACK)
            if root - near > settings.GAP_STEPS * (near - far):  # the level is met all across a gap, from its start
                root = 2 * near - far
        if is_atom and is_whole(values).all():
            return float(round(root))
        if is_atom:
            return float(f"{root:.{settings.TYPED_DECIMALS}g}")
        return 0.0 if abs(root) < 10 * accuracy * (high - low) and low < 0 < high else root

    def _is_discrete(self, tree: Node) -> bool:
        used = {node.word for node in self.continuum.names.nodes(tree) if node.kind == "name"}
        return all(interval.step for name, interval in self.continuum.intervals.items() if name in used)

    def _end(self, tree: Node, level: float) -> float:
        interval = self.continuum.intervals.get(tree.word) if tree.kind == "name" else None
        if interval and not self.continuum.where and (self.p > 0).all():
            return interval.high if level else interval.low
        raise tree.span.error("undefined", "on this support, a quantile's level must lie strictly between 0 and 1")

    def marginal_quantiles(self, name: str, levels: Sequence[float]) -> Floats:
        """Of one variable, from a single integration."""
        turned = self._turned.get(name, self)
        if (found := turned._marginal) is None:  # the domain is harder in this order, so the rule's nodes have to do
            return self.continuum.value_of(name, rough_quantiles(turned.nodes.coordinates[0], self.p, levels))
        weights = np.exp(found.logs[0] - log_sum_exp(found.logs[0]))
        rows, is_count = np.flatnonzero(weights > settings.TAIL_LEFT_OUT), turned.continuum.axes[0].is_whole
        if len(rows) == 1:
            return self.continuum.value_of(name, inverse(found, is_count, rows.repeat(len(levels)), np.array(levels)))
        # A mixture over the finite variables: pool a fine comb of each one's quantiles.
        comb = (np.arange(count := max(settings.LEAST_POOLED, settings.POOLED_QUANTILES // len(rows))) + 0.5) / count
        pooled = inverse(found, is_count, rows.repeat(count), np.tile(comb, len(rows)))
        return self.continuum.value_of(name, rough_quantiles(pooled, weights[rows].repeat(count), levels))

    @cached_property
    def _turned(self) -> dict[str, "Density"]:
        """For each later variable: the same density, with that as its first axis."""
        names, turned = list(self.continuum.intervals), {}
        for at, name in list(enumerate(names))[1:]:
            index = [at, *range(at), *range(at + 1, len(names))]
            nodes = replace(self.nodes, base=self.nodes.base[index], offset=self.nodes.offset[index])
            turned[name] = replace(self, continuum=self.continuum.along(*(names[each] for each in index)), nodes=nodes)
        return turned

    @cached_property
    def _marginal(self) -> AxisIntegrals | None:
        try:
            return self._whole[1]
        except (Divergent, Unresolved, UndefinedAt):
            return None

    @cached_property
    def _whole(self) -> tuple[Integrals, AxisIntegrals]:
        integrals = self._integrals()
        return integrals, integrals.run(settings.CDF_TOLERANCE_FACTOR * self.tolerance, -settings.LOG_FLOOR_MARGIN)

    def draw(self, count: int, random: np.random.Generator) -> Nodes:
        """One variable after another, each from its distribution given those before."""
        integrals, found = self._whole
        owner: Indices = random.choice(found.logs.shape[1], count, p=np.exp(found.logs[0] - log_sum_exp(found.logs[0])))
        drawn = Nodes.of_rows(found.logs.shape[1])
        for at, axis in enumerate(integrals.axes):
            if at and count:
                owner = np.arange(count)
                sensitivities = np.full(count, np.log(count * settings.DRAW_SENSITIVITY))
                tolerance = max(settings.SAMPLING_TOLERANCE, self.noise)
                found = Integration(integrals.axes, integrals, settings.LOW_ORDER, tolerance).run(drawn, sensitivities)
            drawn = drawn.extended(owner, np.zeros(count), inverse(found, axis.is_whole, owner, random.random(count)))
        return drawn


def total_mass(density: Density) -> float | None:
    """The log of the integral of what need not be normalised, or None if that is infinite or out of reach."""
    try:
        return float(log_sum_exp(density._integrals().run(density.tolerance).logs[0]))
    except (Divergent, Unresolved, UndefinedAt, ProblemError):
        return None

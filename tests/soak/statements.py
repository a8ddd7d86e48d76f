"""Constraints of every form that a given distribution meets, written in awkward units."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from tests.soak.polytope import exact
from tests.soak.problem import Constraint, End, Problem

_EPSILON = 2.0**-52
_SCALES = ["1e-21", "1e-6", "0.1", "3", "1e6", "1e12"]


class Writer:
    """Adds to a problem. No shift is larger than `most_shift`, so that rounding does not hide what was planted."""

    def __init__(self, random: np.random.Generator, problem: Problem, p: np.ndarray, most_shift: float) -> None:
        self._random, self._problem, self._p, self._most_shift = random, problem, p, most_shift

    def noise(self) -> np.ndarray:
        """Small whole numbers that are not all the same."""
        while True:
            values = self._random.integers(0, self._random.choice([2, 4, 10, 100]), self._problem.size)
            if np.ptp(values[self._problem.prior > 0]):
                return exact(values)

    def _column(self, values: np.ndarray) -> str:
        table = self._problem.mapping["support"]["table"]
        table[name := f"x{len(table)}"] = values.astype(float)
        return name

    def _disguised(self, values: np.ndarray) -> tuple[str, Constraint]:
        """A column, and the exact constraint on its mean."""
        random = self._random
        scale = Fraction(random.choice(_SCALES)) if random.random() < 0.4 else Fraction(1)
        shift = int(min(random.choice([10, 1e3, 1e6, 1e9]), self._most_shift)) * (random.random() < 0.3)
        mean, blur = self._p @ values, 8 * _EPSILON * float(shift + np.abs(values).max())
        constraint = Constraint(values, mean, mean, scale=float(scale), shift=shift, blur=blur)
        return self._column(scale * (values + shift)), constraint

    def _add(self, statement: str, constraint: Constraint) -> int:
        number = len(self._problem.constraints)
        self._problem.mapping["constraints"].append({f"c{number}": statement})
        self._problem.constraints.append(constraint)
        return number

    def _ends(self, mean: Fraction, width: Fraction, side: int | None) -> tuple[End, End]:
        """Around the mean, and often touching it. `side` is +1 if the lower end must touch, and −1 for the upper."""
        if side == 0 or self._random.random() < 0.5:
            return mean, mean
        below, above = ([0, width / 100, width / 10, math.inf][self._random.integers(4)] for _ in range(2))
        if side is not None or below == above == math.inf:
            below, above = (below, 0) if side == -1 else (0, above)
        return mean - below, mean + above

    def _bound(self, moment: str, constraint: Constraint, side: int | None = None) -> int:
        low, high = self._ends(constraint.low, max(np.ptp(constraint.values), Fraction(1)), side)
        least, most = (repr(constraint.stated(end)) for end in (low, high))
        if low == high:
            statement = f"{moment} = {least}"
        elif math.isinf(low) or math.isinf(high):
            statement = f"{moment} <= {most}" if math.isinf(low) else f"{moment} >= {least}"
        else:
            statement = f"{least} <= {moment} <= {most}"
        return self._add(statement, replace(constraint, low=low, high=high))

    def mean(self, values: np.ndarray, side: int | None = None) -> None:
        name, constraint = self._disguised(values)
        self._bound(f"E[{name}]", constraint, side)

    def powers(self, values: np.ndarray, highest: int) -> None:
        name = self._column(values)
        for power in range(1, highest + 1):
            mean = self._p @ values**power
            blur = 8 * _EPSILON * float(np.abs(self._p) @ np.abs(values) ** power)
            self._bound(f"E[{name}^{power}]", Constraint(values**power, mean, mean, blur=blur), 0)

    def mix(self) -> None:
        first, second, weight = self.noise(), self.noise(), Fraction(int(self._random.integers(1, 30)), 10)
        values = first - weight * second
        constraint = Constraint(values, self._p @ values, self._p @ values, blur=1e-12)
        self._bound(f"E[{self._column(first)}] - {float(weight)} * E[{self._column(second)}]", constraint)

    def dependent(self) -> None:
        plain = [each.values for each in self._problem.constraints if each.is_hard and each.condition is None]
        plain = [values for values in plain if all(value.denominator == 1 and abs(value) < 1e4 for value in values)]
        if plain:
            first, second = (plain[at] for at in self._random.integers(len(plain), size=2))
            self.mean(first + int(self._random.integers(-2, 3)) * second)

    def noisy(self) -> None:
        if self._problem.statistics == "boltzmann":
            name, constraint = self._disguised(self.noise())
            sigma = float(self._random.choice([1e-3, 0.1, 1, 30]))
            centre = constraint.low + Fraction(sigma * self._random.normal(0, 3))
            statement = f"E[{name}] ~ normal({constraint.stated(centre)!r}, {sigma * constraint.scale!r})"
            blur = constraint.blur + 8 * _EPSILON * abs(float(centre))
            self._add(statement, replace(constraint, low=centre, high=centre, sigma=sigma, blur=blur))

    def multiplier(self) -> None:
        values = self.noise() + exact(self._random.random(self._problem.size))
        size = float(self._random.normal(0, 3) / values.max())
        self._add(f"lambda[{self._column(values)}] = {size!r}", Constraint(values, 0, 0, multiplier=size))

    def _given(self) -> tuple[str, Constraint]:
        name, constraint = self._disguised(self.noise())
        given = exact((self._random.random(self._problem.size) < 0.5).astype(int))
        chance = self._p @ given
        mean = self._p @ (constraint.values * given) / chance if chance > 0.001 else constraint.values[0]
        return f"E[{name} | {self._column(given)} > 0]", replace(constraint, low=mean, high=mean, condition=given)

    def conditional(self) -> None:
        self._bound(*self._given())

    def mean_given(self, values: np.ndarray, given: np.ndarray) -> None:
        mean = self._p @ (values * given) / (self._p @ given)
        constraint = Constraint(values, mean, mean, condition=given, blur=8 * _EPSILON * float(values.max()))
        self._bound(f"E[{self._column(values)} | {self._column(given)} > 0]", constraint)

    def rare(self, event: np.ndarray) -> None:
        chance, (sign, high) = (
            self._p @ event,
            [("=", 1), ("=", 1), ("<=", 1), (">=", math.inf)][self._random.integers(4)],
        )
        constraint = Constraint(event, -math.inf if sign == "<=" else chance, high * chance, blur=8 * _EPSILON * chance)
        self._add(f"P({self._column(event)} = 1) {sign} {float(chance)!r}", constraint)

    def _spread(self, moment: str, first: Constraint, second: Constraint, needs: tuple[int, ...], form) -> int:
        values = first.less(first.low) * second.less(second.low)
        blur = float(first.blur * np.ptp(second.values) + second.blur * np.ptp(first.values))
        mean, scale = self._p @ values, first.scale * second.scale
        constraint = Constraint(values, mean, mean, scale=scale, blur=blur, needs=needs, as_stated=form)
        return self._bound(moment, constraint, 0 if moment.startswith("SD") else None)

    def spreads(self) -> None:
        """`Var` or `Cov`; or `SD` twice, and `Corr`."""
        (x, first), (y, second) = self._disguised(self.noise()), self._disguised(self.noise())
        variances = [float(self._p @ each.less(each.low) ** 2) for each in (first, second)]
        means = (self._bound(f"E[{x}]", first, 0),)
        if (form := self._random.choice(["Var", "Cov", "Corr"])) == "Var":
            self._spread(f"Var[{x}]", first, first, means, float)
            return
        means += (self._bound(f"E[{y}]", second, 0),)
        if form == "Cov" or min(variances) < 1e-3:
            self._spread(f"Cov[{x}, {y}]", first, second, means, float)
            return
        spreads = tuple(
            self._spread(f"SD[{name}]", each, each, (mean,), lambda square: math.sqrt(max(square, 0)))
            for name, each, mean in zip((x, y), (first, second), means, strict=True)
        )
        unit = math.sqrt(math.prod(variances)) * first.scale * second.scale
        self._spread(f"Corr[{x}, {y}]", first, second, means + spreads, lambda covariance: covariance / unit)

    def margin(self) -> None:
        codes = np.unique(self._random.integers(0, 4, self._problem.size), return_inverse=True)[1]
        cells = [exact((codes == level).astype(int)) for level in range(codes.max() + 1)]
        shares = [self._p @ cell for cell in cells]
        if min(shares) < 0:
            return
        within = Fraction(self._random.choice(["0", "0", "0.001", "0.05"]))
        margin = {"margin": self._column(codes), "target": {str(at): float(share) for at, share in enumerate(shares)}}
        self._problem.mapping["constraints"].append(margin | ({"within": float(within)} if within else {}))
        for cell, share in zip(cells, shares, strict=True):
            self._problem.constraints.append(Constraint(cell, share - within, share + within, blur=8 * _EPSILON))

    def queries(self) -> None:
        name, plain = self._disguised(self.noise())
        text, conditional = self._given()
        self._problem.mapping["queries"] = {"plain": f"E[{name}]", "conditional": text}
        self._problem.queries += [plain, conditional]

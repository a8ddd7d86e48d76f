"""Tables of 200 to 20,000 rows. The multipliers are drawn first, and the targets are those that they give."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq, linprog

from maxent_cli.results.solution import Solution
from tests.soak.case import Case, Fault, feasible, log_uniform

_SHAPES = (
    lambda random, rows: random.standard_normal(rows),
    lambda random, rows: random.random(rows),
    lambda random, rows: random.lognormal(0, 1, rows),
    lambda random, rows: random.integers(0, 10, rows).astype(float),
    lambda random, rows: (np.arange(rows) < rows * random.uniform(0.01, 0.5))[random.permutation(rows)] * 1.0,
)


@dataclass
class _Table:
    columns: np.ndarray
    prior: np.ndarray
    ratios: dict[str, float]
    p: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        return self.ratios.get("min", 0) * self.prior, self.ratios.get("max", np.inf) * self.prior

    def mapping(self) -> dict:
        table = {f"x{at}": column for at, column in enumerate(self.columns)} | {"q": self.prior}
        ends = zip(self.low.tolist(), self.high.tolist(), strict=True)
        constraints = [{str(at): _statement(f"E[x{at}]", *pair)} for at, pair in enumerate(ends)]
        limits = {"weight_ratio": self.ratios} if self.ratios else {}
        return {"support": {"table": table}, "prior": "q", "constraints": constraints, **limits}


def _statement(moment: str, low: float, high: float) -> str:
    if low == high:
        return f"{moment} = {low!r}"
    if np.isinf(high - low):
        return f"{moment} <= {high!r}" if np.isinf(low) else f"{moment} >= {low!r}"
    return f"{low!r} <= {moment} <= {high!r}"


def _table(random: np.random.Generator, rows: int, count: int, decades: float) -> _Table:
    columns = np.array([_SHAPES[shape](random, rows) for shape in random.integers(len(_SHAPES), size=count)])
    for at in np.flatnonzero(random.random(count) < 0.1):  # correlated, or dependent
        columns[at] = columns[at - 1] + columns[at - 2] + random.choice([0, 0.01]) * columns[at]
    columns *= 10.0 ** (random.integers(-6, 7, (count, 1)) * (random.random() < 0.3))
    spreads = columns.std(axis=1)
    prior = 10 ** (-decades * random.random(rows))
    prior /= prior.sum()
    ratios = {"min": random.uniform(0.05, 0.8), "max": log_uniform(random, 1.3, 30)}
    ratios = {end: ratios[end] for end in [[], [], ["max"], ["min", "max"], ["min"]][random.integers(5)]}
    is_interval = random.random(count) < random.choice([0, 0.5, 1])
    is_slack = is_interval & (random.random(count) < 0.5)
    multipliers = random.standard_normal(count) / spreads * random.choice([0.3, 1, 3]) / count**0.5 * ~is_slack
    scores = multipliers @ columns
    table = _Table(columns, prior, ratios, prior, multipliers, multipliers)

    def at_alpha(alpha: float) -> np.ndarray:
        return np.clip(np.exp(np.log(prior) + scores - scores.max() + alpha), *table.limits)

    table.p = at_alpha(brentq(lambda alpha: at_alpha(alpha).sum() - 1, -50, 500, xtol=1e-15, rtol=1e-15))
    means = (columns @ table.p.astype(np.longdouble) / table.p.sum(dtype=np.longdouble)).astype(float)
    below, above = spreads * is_interval * random.choice([0.001, 0.1, 1e9], (2, count))
    table.low = np.where(below > 1e8 * spreads, -np.inf, means - below)
    table.high = np.where((above > 1e8 * spreads) & np.isfinite(table.low), np.inf, means + above)
    table.low, table.high = np.where(multipliers > 0, means, table.low), np.where(multipliers < 0, means, table.high)
    return table


def _why_wrong(table: _Table, solution: Solution) -> str | None:
    p, (lower, upper) = solution.p, table.limits
    if abs(p.sum() - 1) > 1e-11 or (p < lower * (1 - 1e-12)).any() or (p > upper * (1 + 1e-12)).any():
        return "p is not a distribution within its limits"
    aims = np.clip(table.columns @ p / p.sum(), table.low, table.high)
    gaps = table.columns - aims[:, None]
    if (np.abs(gaps @ p) > 1e-10 * np.abs(gaps) @ p + 1e-14 * np.abs(aims)).any():
        return "a constraint is not met"
    distance = np.abs(p - table.p).sum()
    return f"p is {distance:.1g} from the planted one" if distance > 1e-6 else None


def planted(seed: int) -> Case:
    random = np.random.default_rng(seed)
    rows, count = int(200 * 100 ** random.random() ** 2), int(log_uniform(random, 3, 61))
    table = _table(random, rows, count, decades := random.choice([0, 2, 10, 30]))
    label = f"{rows} × {count}, {decades} decades, {'/'.join(table.ratios) or 'no caps'}"
    return feasible(label, table.mapping(), lambda solution: _why_wrong(table, solution))


def _highest(table: _Table, values: np.ndarray, members: list[int]) -> float | None:
    """Of the mean of these values under some of the constraints, by SciPy. None if those cannot hold."""
    sizes, rows = table.columns[members].std(axis=1), len(values)
    sides = np.vstack([table.columns[members], -table.columns[members]]) / np.tile(sizes, 2)[:, None]
    ends = np.append(table.high[members], -table.low[members]) / np.tile(sizes, 2) * rows
    bounds, closed = np.column_stack(table.limits) * rows, np.isfinite(ends)
    found = linprog(-values / values.std(), sides[closed], ends[closed], np.ones((1, rows)), [rows], bounds)
    return None if found.status == 2 else -found.fun * values.std() / rows


def conflict(seed: int) -> Case:
    """With one more constraint, which asks a little more of a mean than the others allow."""
    random = np.random.default_rng(seed)
    rows, count = int(log_uniform(random, 200, 1500)), int(random.integers(3, 12))
    table = _table(random, rows, count, random.choice([0, 2]))
    parts = table.columns[:3] / table.columns[:3].std(axis=1, keepdims=True)
    values = random.standard_normal(3) @ parts + random.choice([0.01, 0.3]) * random.standard_normal(rows)
    low = _highest(table, values, list(range(count))) + random.choice([1e-4, 0.1]) * values.std()
    table.columns = np.vstack([table.columns, values])
    table.low, table.high = np.append(table.low, low), np.append(table.high, np.inf)

    def judge(solution: Solution) -> list[Fault]:
        if solution.status != "infeasible":
            return [Fault("not_converged" if solution.status == "not_converged" else "wrong solved", "infeasible")]
        *others, last = members = [int(name) for name in solution.conflict.constraints]
        if last != count or (highest := _highest(table, values, others)) > low:
            return [Fault("wrong infeasible", "the conflict can hold")]
        if any(_highest(table, values, [each for each in members[:-1] if each != spared]) < low for spared in others):
            return [Fault("conflict not minimal")]
        is_right = solution.conflict.high is not None and abs(solution.conflict.high - highest) < 1e-6 * values.std()
        return [] if is_right else [Fault("wrong range", "of the conflict")]

    return Case(f"{rows} × {count}, {'/'.join(table.ratios) or 'no caps'}", table.mapping(), judge)

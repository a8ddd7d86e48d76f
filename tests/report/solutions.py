"""Solutions made by hand, so that reports are tested apart from the solver."""

import math
from dataclasses import replace

import numpy as np

from maxent_cli.backends.figures import Distribution, Entropy, Family, Information, Weights
from maxent_cli.language.labels import Labels
from maxent_cli.results.solution import Constraints, Likelihood, Query, Solution, SolverRun
from maxent_cli.tables.arrow import from_texts

DIE_MULTIPLIER = 0.5141800636927
HOSTILE = ["[/x]", "a:x:b", "\x1b[31mred", "\u202eevil", "::error::x", "##[group]", "$\\nope$", "<&>", "two\nlines"]


class TypedTable:
    """As much of a table as a report may use."""

    def __init__(self, **cells):
        self.names = self.headers = tuple(cells)
        self.size = len(next(iter(cells.values())))
        self._cells = cells

    def typed(self, name):
        cells = self._cells[name]
        return from_texts(cells) if isinstance(cells, list) else cells

    portable = stored = typed


def labels(texts):
    levels = tuple(dict.fromkeys(texts))
    return Labels(np.array([levels.index(text) for text in texts]), levels)


def distribution(columns, **fields):
    def column(name, rows):
        values = columns[name]
        return values.with_codes(values.codes[rows]) if isinstance(values, Labels) else values[rows]

    first = next(iter(columns.values()))
    size = len(first.codes if isinstance(first, Labels) else first)
    return Distribution(size, tuple(columns), column, **fields)


def exact(features, multipliers, targets, **fields):
    targets = np.array(targets, dtype=float)
    names = [f"E[{feature}] = {target:g}" for feature, target in zip(features, targets, strict=True)]
    unused = np.full(len(names), np.nan)
    return Constraints(
        names, features, np.array(multipliers, float), targets, targets, unused, targets, 0 * targets, **fields
    )


def solved(rows, **fields):
    p = np.full(1, 1.0) if rows.p is None else rows.p[rows.p > 0]
    nats = float(-(p * np.log(p)).sum())
    solution = Solution(
        "solved",
        "problem.yaml",
        boundary=False,
        entropy=Entropy(nats, "shannon", Information(math.log(rows.size))),
        kl=Information(math.log(rows.size) - nats),
        log_z=3.949555645878,
        constraints=exact([], [], []),
        weights=Weights(float(1 / (p**2).sum()), 0.19, 2.5, rows.size),
        solver=SolverRun("newton", 5),
        tabulate=lambda: rows,
    )
    return replace(solution, **fields)


def normalised(values):
    return values / values.sum()


def uniform(**columns):
    rows = distribution(columns)
    return solved(replace(rows, p=np.full(rows.size, 1 / rows.size)))


def die(**fields):
    x = np.arange(1.0, 7.0)
    rows = distribution({"x": x}, p=normalised(np.exp(DIE_MULTIPLIER * x)))
    return solved(
        rows, **{"title": "A die that averages 4.8", "constraints": exact(["x"], [DIE_MULTIPLIER], [4.8]), **fields}
    )


def long_range(size=10**6):
    x = np.arange(float(size))
    p = normalised(np.exp(-0.5 * ((x - 0.3 * size) / (0.05 * size)) ** 2))
    return solved(distribution({"x": x}, p=p, prior=np.full(size, 1 / size)), prior="1")


def two_variables(across=4, up=3):
    a, b = (grid.ravel() for grid in np.meshgrid(np.arange(float(across)), np.arange(float(up)), indexing="ij"))
    return solved(distribution({"a": a, "b": b}, p=normalised(np.exp(a / across - b / up))))


def many_constraints(count=1000):
    return die(constraints=exact([f"x^{k}" for k in range(count)], np.arange(count) / count, np.arange(count)))


def survey(size=400):
    random = np.random.default_rng(0)
    ratio = np.clip(random.lognormal(0, 0.5, size), 0.5, 2.5)
    ids, sexes = [f"{row:04}" for row in range(size)], random.choice(["female", "male"], size).tolist()
    p = normalised(ratio)
    table = TypedTable(id=ids, sex=sexes)
    rows = distribution({"id": labels(ids), "sex": labels(sexes)}, p=p, weight=6194 * p, ratio=ratio, table=table)
    constraints = exact(
        ['sex = "female"', "age"],
        [0.3, -0.02],
        [0.51, 44],
        before=lambda: np.array([0.42, 49]),
        spread=lambda: np.array([0.5, 16]),
    )
    weights = Weights(float(1 / (p**2).sum()), 0.5, 2.5, size, int((ratio == 0.5).sum()), int((ratio == 2.5).sum()))
    return solved(rows, constraints=constraints, weights=weights, prior="design_weight")


def normal():
    x = np.linspace(-7, 7, 401)
    return solved(
        distribution({"x": x}, density=np.exp(-x * x / 2) / math.sqrt(math.tau), continuous=("x",)),
        entropy=Entropy(1.4189385, "differential"),
        kl=None,
        weights=None,
        log_z=0.9189385,
        constraints=exact(["x", "(x - 0)^2"], [0, -0.5], [0, 1]),
        family=Family("normal", {"mean": 0.0, "sd": 1.0}, "scipy.stats.norm(0, 1)"),
        quantiles=lambda: {"x": {0.05: -1.6448536, 0.5: 1e-17, 0.95: 1.6448536}},
    )


def conditional(contexts=40):
    chance = np.linspace(0.1, 0.9, contexts)
    rows = distribution(
        {"verb": labels([f"verb{n // 2}" for n in range(2 * contexts)]), "side": labels(["N", "V"] * contexts)},
        p=np.column_stack([chance, 1 - chance]).ravel(),
        given=("verb",),
        context=np.arange(contexts).repeat(2),
        context_share=normalised(np.arange(1.0, contexts + 1)).repeat(2),
    )
    fields = {"entropy": Entropy(0.58, "conditional"), "fit": Likelihood(820, -0.58), "weights": None, "log_z": None}
    return solved(rows, constraints=exact(['side = "N"'], [0.7], [0.6]), **fields)


def fermions():
    occupation = 2 / (np.exp(-3 + 1.5 * np.arange(5.0)) + 1)
    rows = distribution({"energy": np.arange(5.0)}, p=normalised(occupation), weight=occupation)
    constraints = exact(["energy"], [-1.5], [1.1])
    return solved(
        rows, entropy=Entropy(4.0, "fermi-dirac"), kl=None, alpha=3.0, log_z=None, prior="2", constraints=constraints
    )


def hostile():
    return replace(uniform(**{"$\\w$": labels(HOSTILE)}), title="::stop [red]p[i]\x1b[31m $\\nope$")


def sweep():
    def point(mean):
        common = {"params": {"mean": mean}, "swept": "mean"}
        if not 1 < mean < 6:
            return Solution("infeasible", "problem.yaml", "A die that averages 4.8", **common)
        return die(queries={"six": Query(mean / 20, max(mean - 5, 0), (mean - 1) / 5)}, **common)

    return [point(mean) for mean in (0.0, 2.0, 3.5, 5.0, 7.0)]


EVERY_KIND = [die, long_range, two_variables, many_constraints, survey, normal, conditional, fermions, hostile]

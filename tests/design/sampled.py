"""A small stratified, clustered sample, and its errors worked out by solving it again under other weights."""

import numpy as np
import pandas as pd
import yaml

import maxent_cli

DESIGN = {"cluster": "psu", "strata": "area", "fpc": "psus"}


def sample(rows=120, seed=0):
    random = np.random.default_rng(seed)
    psu = np.arange(rows) % 7
    area = np.where(psu < 3, "north", "south")
    age = np.round(random.normal(45 + 2 * psu, 12), 1)
    return pd.DataFrame(
        {
            "psu": psu % 4 + (psu == 3) * 5,  # the same names in both strata
            "area": area,
            "psus": np.where(psu < 3, 10, 25),
            "age": age,
            "sex": random.choice(["f", "m"], rows),
            "edu": random.choice(["low", "mid", "top"], rows),
            "owns": (random.random(rows) < age / 100).astype(int),
            "spend": np.round(random.gamma(4, age / 4), 2),
            "w": np.round(random.uniform(5, 15, rows), 2),
            "home": np.arange(rows) // 3,
        }
    )


def problem_of(text, table, design=None):
    """A problem without a `support` weights the table's rows. Any other is fitted to them."""
    problem = yaml.safe_load(text)
    if "support" in problem:
        problem["data"] = {"table": table, "weight": "w", **problem.get("data", {})}
    else:
        problem |= {"support": table, "prior": "w"}
    return problem if design is None else {**problem, "design": design}


def solved(text, table, design=None):
    solution = maxent_cli.solve(problem_of(text, table, design))
    assert solution.status == "solved", solution.diagnostics
    return solution


def estimates(text, table):
    """Of the queries, then of the multipliers."""
    solution = solved(text, table)
    return np.array([*(query.value for query in solution.queries.values()), *solution.constraints.multipliers])


def errors_of(solution):
    return np.array([*(query.se for query in solution.queries.values()), *solution.constraints.se], float)


def _strata(table):
    for _, stratum in table.groupby("area"):
        clusters = [table.index.isin(rows.index) for _, rows in stratum.groupby("psu")]
        yield table.index.isin(stratum.index), clusters, 1 - len(clusters) / stratum["psus"].iloc[0]


def by_differences(text, table, step=1e-4):
    variance = 0
    for _, clusters, unsampled in _strata(table):
        moved = [
            [estimates(text, table.assign(w=table.w * np.exp(sign * step * rows))) for rows in clusters]
            for sign in (1, -1)
        ]
        variance += unsampled * len(clusters) * np.var(np.subtract(*moved) / (2 * step), axis=0, ddof=1)
    return np.sqrt(variance)


def by_dropping(text, table):
    variance, full = 0, estimates(text, table)
    for stratum, clusters, unsampled in _strata(table):
        count = len(clusters)
        for rows in clusters:
            # Not quite 0, so that the rows still count in the n − 1 of a standard deviation.
            factors = np.where(rows, 1e-30, np.where(stratum, count / (count - 1), 1))
            variance += (
                unsampled * (count - 1) / count * (estimates(text, table.assign(w=table.w * factors)) - full) ** 2
            )
    return np.sqrt(variance)

"""Zones whose noisy margins have a small σ, and whose rows often cannot meet them."""

import numpy as np
from scipy.optimize import lsq_linear

from maxent_cli.results.solution import Solution
from tests.soak.case import Case, feasible, log_uniform


def noisy_margins(seed: int) -> Case:
    random = np.random.default_rng(seed)
    zones, levels = int(log_uniform(random, 1, 12)), random.integers(2, 6, random.integers(2, 5))
    rows = max(int(log_uniform(random, 4, 40)), levels.max())
    sample = np.array([random.permutation(np.arange(rows) % count) for count in levels])
    zone, sample = np.repeat(np.arange(zones), rows), np.tile(sample, zones)
    people = (log_uniform(random, 100, 1e4) * random.uniform(1, 3, zones)).astype(int)
    total, sigma = int(people.sum()), float(random.choice([1, 0.1, 0.05, 0.01, 0.001]))
    cells, targets, margins = [], [], []
    for key, count in enumerate(levels):
        counts = [random.multinomial(size, random.dirichlet(np.full(count, 3))).tolist() for size in people]
        target = {place: dict(enumerate(own)) for place, own in enumerate(counts)}
        margins.append({"margin": ["zone", f"k{key}"], "sigma": sigma, "target": target})
        cells += [(zone == place) & (sample[key] == level) for place in range(zones) for level in range(count)]
        targets += np.ravel(counts).tolist()
    cells, targets = np.array(cells, float), np.array(targets, float)
    table = {"zone": zone, "q": random.uniform(1, 3, len(zone))} | {f"k{key}": own for key, own in enumerate(sample)}
    table["q"] *= total / table["q"].sum()
    ratios = {"min": 0.2, "max": random.uniform(2, 8)} if random.random() < 0.3 else {}
    lower, upper = (ratios.get(*end) * table["q"] / table["q"].sum() for end in (("min", 0), ("max", np.inf)))

    def why_wrong(solution: Solution) -> str | None:
        p, multipliers = solution.p, solution.constraints.multipliers
        achieved, noise = cells @ p * total, sigma**2 / total
        if np.abs(achieved - (targets - noise * multipliers)).max() > 1e-9 * total:
            return "a multiplier is not its residual over σ²"
        scores, rounding = multipliers @ cells, 1e-8 + 1e-14 * np.abs(multipliers).max()
        alphas = np.log(np.maximum(p, 1e-290) / table["q"]) - scores
        may_fall, may_rise = p > np.maximum(lower * (1 + 1e-12), 1e-290), p < upper * (1 - 1e-12)
        if alphas[may_fall].max(initial=-np.inf) > alphas[may_rise].min(initial=np.inf) + rounding:
            return "p has not the form"
        # As σ vanishes the margins tend to those of least squares, which no rounding of λ can excuse missing.
        system = np.vstack([cells, 1e4 + 0 * p]), np.append(targets / total, 1e4)
        nearest = total * cells @ lsq_linear(*system, (lower, upper), "bvls", 1e-15, max_iter=10_000).x
        is_far = np.linalg.norm(achieved - nearest) > 5 * sigma + 1e-6 * total
        return "the margins are far from least squares" if is_far else None

    mapping = {"support": {"table": table}, "prior": "q", "total": total, "constraints": margins}
    mapping |= {"weight_ratio": ratios} if ratios else {}
    return feasible(f"{zones} zones × {rows} rows, σ = {sigma:g} in {total}, {list(ratios)}", mapping, why_wrong)

"""Small-area estimation: one seed of households, reweighted to the controls of each of many zones."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from tests.benchmarks.answers import printed, saved
from tests.benchmarks.case import Case, Inputs, Quality, Side
from tests.benchmarks.process import Failure, maxent, script

LEVELS = {"size": 5, "income": 5, "age": 4, "workers": 4, "cars": 4, "tenure": 2, "children": 2}
# Each variable's last level is left out, as the total implies it, so that plain Newton has a Hessian to invert.
CELLS = [(name, level) for name, count in LEVELS.items() for level in range(count - 1)]
CONTROLS = {**{f"{name}{level}": f"{name} = {level}" for name, level in CELLS}, "persons": "persons"}
NOISE, UNMEETABLE_SHARE = 3.0, 0.05
ZONES_AT_ONCE = 2000


@dataclass(frozen=True)
class Region:
    features: np.ndarray
    prior: np.ndarray
    totals: np.ndarray
    controls: np.ndarray
    problem: dict
    # For a peer: the arrays above, and σ.
    arrays: Path


def make_region(inputs: Inputs, zones: int, households: int = 4000, *, is_noisy: bool = False) -> Region:
    """A zone's controls are the counts of households drawn from a tilted seed, so they are whole and can be met."""
    rng, shared = inputs.rng, inputs.rng.standard_normal(households)
    seed = pd.DataFrame(
        {name: pd.qcut(0.6 * shared + rng.standard_normal(households), n, labels=False) for name, n in LEVELS.items()}
    )
    seed["persons"] = 1 + seed["size"] + (seed["size"] == LEVELS["size"] - 1) * rng.poisson(1, households)
    seed["base"] = prior = rng.integers(5, 60, households)
    features = np.column_stack([*(seed[name] == level for name, level in CELLS), seed["persons"]]).astype(float)
    totals, controls = rng.integers(300, 2000, zones), []
    for some in np.array_split(totals, -(-zones // ZONES_AT_ONCE)):
        tilts = rng.normal(0, 0.4, (len(some), len(CONTROLS))) / features.max(axis=0)
        controls.append(rng.multinomial(some, softmax(np.log(prior) + tilts @ features.T, axis=1)) @ features)
    controls = np.vstack(controls)
    if is_noisy:  # in these, the first size alone has more households than the others leave
        unmeetable = rng.random(zones) < UNMEETABLE_SHARE
        controls[unmeetable, 0] = np.rint(1.1 * totals - controls[:, 1:4].sum(axis=1))[unmeetable]
    table = pd.DataFrame(controls.astype(int), columns=list(CONTROLS)).assign(households=totals)
    table.to_csv(inputs.folder / "zones.csv", index_label="zone")
    seed.to_csv(inputs.folder / "seed.csv", index=False)
    np.savez(arrays := inputs.folder / "region.npz", features, prior, totals, controls, NOISE * is_noisy)
    relation = f"~ normal(each.{{}}, {NOISE})" if is_noisy else "= each.{}"
    problem = {
        "support": "seed.csv",
        "each": "zones.csv",
        "prior": "base",
        "total": "each.households",
        "constraints": [f"Total[{feature}] {relation.format(name)}" for name, feature in CONTROLS.items()],
    }
    return Region(features, prior, totals, controls, problem, arrays)


def _judged(region: Region, multipliers: np.ndarray, sigma: float) -> Quality:
    """The worst residual of the optimality conditions, and the mean of the objective."""
    is_removed = np.isnan(multipliers) @ (region.features.T > 0)  # a control of 0 has no finite multiplier
    multipliers, totals = np.nan_to_num(multipliers), region.totals[:, None]
    p = softmax(np.where(is_removed, -np.inf, np.log(region.prior) + multipliers @ region.features.T), axis=1)
    gaps = p @ region.features - region.controls / totals
    residuals = (gaps + (sigma / totals) ** 2 * multipliers) / region.features.std(axis=0)
    divergence = (p * np.log(np.maximum(p, 1e-300) / region.prior)).sum(axis=1)
    misfit = np.square(gaps * totals / sigma).sum(axis=1) / 2 if sigma else 0
    return Quality(float(np.abs(residuals).max()), float(np.mean(divergence + misfit)))


def weights(inputs: Inputs, *, is_noisy: bool) -> Case:
    region, sigma = make_region(inputs, inputs.size(2500, 10), is_noisy=is_noisy), NOISE * is_noisy

    def check_ours(output: Path) -> Quality:
        answers = printed(output)
        if [answer["status"] for answer in answers] != ["solved"] * len(region.totals):
            raise Failure("not every zone is solved")
        return _judged(region, np.array([[c["lambda"] for c in one["constraints"]] for one in answers], float), sigma)

    kind = "noisy controls, out of reach in 5% of zones" if is_noisy else "controls"
    return Case(
        f"{len(region.totals):,} zones × {len(region.prior):,} households × {len(CONTROLS)} {kind}",
        Side("maxent", maxent("solve", inputs.write_problems(region.problem), "--json", "--summary"), check_ours),
        (
            Side(
                "NumPy Newton loop", script("newton_zones", region.arrays), lambda at: _judged(region, saved(at), sigma)
            ),
        ),
        goal=3,
    )


def rounding(inputs: Inputs) -> Case:
    region = make_region(inputs, inputs.size(200, 10))

    def missed_by(achieved: np.ndarray) -> Quality:
        """No miss at all counts as one, so that the ratio is finite."""
        return Quality(objective=float(np.sqrt(max(np.square(achieved - region.controls).sum(), 1) / achieved.size)))

    def check_ours(output: Path) -> Quality:
        counts = pd.read_parquet(output / "counts.parquet")["count"].to_numpy()
        return missed_by(counts.reshape(len(region.totals), -1) @ region.features)

    problem = inputs.write_problems(region.problem | {"integer": True})
    peer = script("newton_zones", region.arrays, "--round")
    return Case(
        f"Whole counts in {len(region.totals):,} zones: the ratio is of the controls' root mean square misses",
        Side("maxent", maxent("solve", problem, "--summary", "-o", "counts.parquet"), check_ours),
        (Side("Truncate, replicate, sample", peer, lambda output: missed_by(saved(output) @ region.features)),),
        goal=50,
        compares_objectives=True,
    )

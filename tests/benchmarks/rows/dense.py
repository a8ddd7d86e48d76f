"""A tall table of numeric columns, with a target for the mean of each."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.benchmarks.answers import judge, moments, printed, printed_multipliers, saved, tilt
from tests.benchmarks.case import Case, Inputs, Quality, Side
from tests.benchmarks.process import Failure, maxent, script

ROWS, COLUMNS, LEAST_ROWS = 1_000_000, 50, 2000
RARE_SHARE = 1e-4
CLASH = ["mean_f0", "mean_f1", "mean_f2"]


def make_table(inputs: Inputs, rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Correlated features, and targets that are feasible because a tilt of these rows gives them."""
    return _plant_targets(inputs, _correlated_features(inputs, rows, columns))


def make_table_with_clash(inputs: Inputs, rows: int, columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features, feasible targets, and targets of which only the first three, together, cannot be met."""
    features = _correlated_features(inputs, rows, columns)
    features[:, 2] = features[:, 0] + features[:, 1] + inputs.rng.uniform(-0.5, 0.5, rows)
    features, feasible = _plant_targets(inputs, features)
    clashing = feasible.copy()
    clashing[2] = feasible[0] + feasible[1] + 0.6
    return features, feasible, clashing


def _correlated_features(inputs: Inputs, rows: int, columns: int) -> np.ndarray:
    rng = inputs.rng
    features = rng.standard_normal((rows, columns))
    features += 0.5 * rng.standard_normal((rows, 1))
    if inputs.shape == "rare":
        for column in range(columns - columns // 5, columns):
            features[:, column] = 0
            features[rng.choice(rows, max(5, round(RARE_SHARE * rows)), replace=False), column] = 1
    return features


def _plant_targets(inputs: Inputs, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    columns = features.shape[1]
    multipliers = inputs.rng.normal(0, 0.7 / np.sqrt(columns), columns)
    if inputs.shape == "sorted":
        # The worst order for a solver that starts from a part of the rows.
        features = features[np.argsort(features @ multipliers)]
    return features, moments(features, tilt(features, multipliers))


def _constraints(targets: np.ndarray) -> list[dict]:
    return [{f"mean_f{index}": f"E[f{index}] = {target}"} for index, target in enumerate(targets)]


def save_as_parquet(inputs: Inputs, features: np.ndarray, targets: np.ndarray) -> dict:
    """Writes the table and returns the problem that reads it."""
    path = inputs.folder / "table.parquet"
    pq.write_table(pa.table({f"f{index}": column for index, column in enumerate(features.T)}), path)
    return {"support": str(path), "constraints": _constraints(targets)}


def save_as_arrays(inputs: Inputs, features: np.ndarray) -> Path:
    path = inputs.folder / "features.npy"
    np.save(path, features)
    return path


def solve_to_multipliers(inputs: Inputs, problem: dict, features: np.ndarray, targets: np.ndarray) -> Side:
    """The command prints only λ; the check rebuilds p from it."""
    command = maxent("solve", inputs.write_problems(problem), "--json", "--summary")
    return Side("maxent", command, lambda output: judge(features, targets, tilt(features, printed_multipliers(output))))


def _size(features: np.ndarray) -> str:
    return f"{len(features):,} rows × {features.shape[1]} dense features"


def from_parquet(inputs: Inputs) -> Case:
    return _beside_entropy_pooling(inputs, *make_table(inputs, inputs.size(ROWS, LEAST_ROWS), COLUMNS), "", goal=3)


def skewed(inputs: Inputs) -> Case:
    """Log-normal columns of different sizes, sorted by the first, with the means of a reweighting by rank."""
    features = np.exp(0.6 * _correlated_features(inputs, inputs.size(ROWS, LEAST_ROWS), 60))
    features *= inputs.rng.lognormal(0, 1, features.shape[1])
    features = features[np.argsort(features[:, 0])]
    weights = np.linspace(1.5, 0.5, len(features))
    targets = moments(features, weights / weights.sum())
    return _beside_entropy_pooling(inputs, features, targets, ", skewed and sorted", goal=8)


def _beside_entropy_pooling(inputs: Inputs, features: np.ndarray, targets: np.ndarray, kind: str, goal: float) -> Case:
    problem = save_as_parquet(inputs, features, targets)
    files = problem["support"], inputs.write_json("targets.json", targets.tolist())
    peers = tuple(
        Side(
            f"entropy-pooling ({method})",
            script("pool_entropy", *files, method),
            lambda output: judge(features, targets, saved(output)),
        )
        for method in ("TNC", "L-BFGS-B")
    )
    ours = solve_to_multipliers(inputs, problem, features, targets)
    return Case(f"{_size(features)}{kind}, from Parquet", ours, peers, goal, memory_goal_bytes=2.5 * features.nbytes)


def from_arrays(inputs: Inputs) -> Case:
    features, targets = make_table(inputs, inputs.size(ROWS, LEAST_ROWS), COLUMNS)
    matrix = save_as_arrays(inputs, features)
    problem = inputs.write_json("problem.json", {"constraints": _constraints(targets)})
    target_file = inputs.write_json("targets.json", targets.tolist())

    def check(output: Path) -> Quality:
        return judge(features, targets, saved(output))

    peers = (
        Side("Textbook NumPy Newton", script("textbook_newton", matrix, target_file), check),
        Side("scipy trust-exact", script("trust_exact", matrix, target_file), check),
    )
    ours = Side("maxent", script("maxent_arrays", matrix, problem), check)
    return Case(f"{_size(features)}, from arrays, call only", ours, peers, goal=2)


def infeasible(inputs: Inputs) -> Case:
    features, feasible, clashing = make_table_with_clash(inputs, inputs.size(ROWS, LEAST_ROWS), COLUMNS)
    problem = save_as_parquet(inputs, features, feasible)
    impossible = inputs.write_problems(problem | {"constraints": _constraints(clashing)}, name="infeasible.yaml")

    def check(output: Path) -> Quality:
        conflict = printed(output)[0]["conflict"]
        if conflict is None or conflict["constraints"] != CLASH:
            raise Failure(f"the conflict is {conflict}, not {CLASH}")
        return Quality()

    ours = Side("maxent", maxent("solve", impossible, "--json", "--summary"), check, exit_code=1)
    peer = replace(solve_to_multipliers(inputs, problem, features, feasible), name="maxent, feasible targets")
    return Case(f"Naming the conflict in {_size(features)}", ours, (peer,), goal=1 / 10)

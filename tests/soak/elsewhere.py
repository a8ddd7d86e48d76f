"""A problem on a table's rows, solved again on a junction tree and as a stream. The verdicts must agree."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import maxent_cli
from maxent_cli.results.solution import Solution
from tests.soak.case import Case, Fault, unless_crashed
from tests.soak.optimality import TOLERANCE

# A column becomes a chain of conditions, which may nest only so deep.
_MOST_ROWS_ON_A_TREE = 30
# So little that even a few rows are streamed.
_MEMORY = "1KB"
_AGREEMENT = 1e-6
_KINDS = {"solved": "wrong solved", "infeasible": "wrong infeasible", "not_converged": "not_converged"}


def solved_elsewhere(case: Case) -> Iterator[tuple[str, Solution]]:
    """The case's solution by each other back end that can take it, with that one's name."""
    support = case.mapping["support"]
    if not isinstance(table := support.get("table"), dict):
        return
    columns = {name: np.asarray(values) for name, values in table.items()}
    for name, solve in (("on a tree", _on_a_tree), ("streamed", _streamed)):
        solution = solve(case.mapping, columns)
        if solution and not (solution.status == "invalid" and solution.diagnostics[0].code == "unsupported"):
            yield name, unless_crashed(solution)


def _on_a_tree(mapping: dict[str, Any], columns: dict[str, np.ndarray]) -> Solution | None:
    """With the row's number as a variable, each column as a feature of it, and a bit that nothing mentions."""
    size = len(next(iter(columns.values())))
    if size > _MOST_ROWS_ON_A_TREE:
        return None
    features = {
        name: "".join(f"{value!r} if row = {at} else " for at, value in enumerate(values.tolist()[:-1]))
        + repr(values.tolist()[-1])
        for name, values in columns.items()
    }
    grid = {"support": {"row": f"0..{size - 1}", "bit": "0..1"}, "features": features | mapping.get("features", {})}
    return maxent_cli.solve(mapping | grid, backend="elimination")


def _streamed(mapping: dict[str, Any], columns: dict[str, np.ndarray]) -> Solution:
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(pa.table(columns), path := Path(folder) / "rows.parquet", row_group_size=500)
        return maxent_cli.solve(mapping | {"support": str(path)}, memory=_MEMORY)


def _room_in_kl(solution: Solution) -> float:
    """Two answers may miss a target by the tolerance on opposite sides, and its multiplier is the slope of kl."""
    return 2 * TOLERANCE * float(np.nansum(np.abs(solution.constraints.multipliers * solution.details.spreads)))


def disagreements(case: Case, listed: Solution, other: Solution) -> Iterator[Fault]:
    """Where another back end's solution differs from the listed one, which the family's judge has passed."""
    if other.status not in ("solved", "infeasible"):
        yield Fault(_KINDS.get(other.status, "internal error"), other.diagnostics[0].message)
    elif case.is_ambiguous:
        return
    elif other.status != listed.status:
        yield Fault(_KINDS[other.status], f"against {listed.status}")
    elif other.status == "solved":
        if other.boundary != listed.boundary:
            yield Fault("wrong boundary", f"reported {other.boundary}")
        elif not np.isclose(other.kl.nats, listed.kl.nats, _AGREEMENT, _AGREEMENT + _room_in_kl(listed)):
            yield Fault("wrong solved", f"kl is {other.kl.nats}, against {listed.kl.nats}")
    elif other.conflict.constraints == listed.conflict.constraints:
        ends = np.array([[each.conflict.low, each.conflict.high] for each in (other, listed)], float)
        if (np.abs(ends[0] - ends[1]) > _AGREEMENT * (np.abs(ends).max() + np.ptp(ends[1]))).any():
            yield Fault("wrong range", str(ends.tolist()))

"""Folders of Parquet files that do not fit in the memory allowed, in one process and on Dask."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.benchmarks.answers import printed_multipliers
from tests.benchmarks.case import Case, Inputs, Quality, Side
from tests.benchmarks.process import Failure, maxent, script
from tests.benchmarks.rows import raking

NAMES = [f"x{at}" for at in range(12)]
FILE_ROWS, FEWEST_FILES = 1_000_000, 8
DENSE_MEMORY, RAKING_MEMORY = 700 * 10**6, 10**9


def _write(folder: Path, rows: int, make: Callable[[int, int], dict]) -> Path:
    """`make` is given a file's first row and its size."""
    folder.mkdir()
    size = min(FILE_ROWS, -(-rows // FEWEST_FILES))
    for at, first in enumerate(range(0, rows, size)):
        pq.write_table(pa.table(make(first, min(size, rows - first))), folder / f"part-{at:04}.parquet")
    return folder


def _matrices(folder: Path) -> Iterator[np.ndarray]:
    return (np.column_stack(pq.read_table(path).columns) for path in sorted(folder.iterdir()))


def _dense(inputs: Inputs) -> tuple[str, Path, Side]:
    """Each file has means and spreads of its own, so that no one of them is a fair sample."""
    rng, rows = inputs.rng, inputs.size(32_000_000, 100_000)

    def population(_: int, size: int) -> dict:
        shared = 0.5 * rng.standard_normal(size)
        return {name: shared + rng.normal(rng.normal(0, 0.5), rng.uniform(0.7, 1.3), size) for name in NAMES}

    folder, targets = _write(inputs.folder / "rows", rows, population), rng.normal(0, 0.2, len(NAMES)).round(4)
    constraints = [f"E[{name}] = {target}" for name, target in zip(NAMES, targets, strict=True)]
    problem = inputs.write_problems({"support": str(folder), "constraints": constraints})

    def check(output: Path) -> Quality:
        multipliers, sums = printed_multipliers(output), np.zeros((2, len(NAMES)))
        for gaps in (matrix - targets for matrix in _matrices(folder)):
            weights = np.exp(gaps @ multipliers)
            sums += weights @ gaps, weights @ np.abs(gaps)
        return Quality(float(np.max(np.abs(sums[0]) / sums[1])))

    # At a small scale the table would fit, and there would be no stream to time.
    memory = f"{min(DENSE_MEMORY, 200 * 10**6 + 200 * rows) // 10**6}MB"
    command = maxent("solve", problem, "--json", "--summary", "--memory", memory)
    return f"{rows:,} rows × {len(NAMES)} features in {memory}", folder, Side("maxent", command, check)


def dense(inputs: Inputs) -> Case:
    work, folder, ours = _dense(inputs)
    reading = Side("one plain read", script("read_parquet", folder), lambda _: Quality())
    return Case(work, ours, (reading,), goal=1 / 12, memory_goal_bytes=DENSE_MEMORY)


def on_dask(inputs: Inputs) -> Case:
    """The goal is the same answer. Starting the workers is part of the time."""
    work, _, alone = _dense(inputs)
    ours = Side("maxent", (*alone.command, "--cluster", "local"), alone.check)
    peer = Side("maxent in one process", alone.command, alone.check)
    return Case(f"{work}, on a local Dask cluster", ours, (peer,), goal=0.3)


def _raking_side(inputs: Inputs, name: str, rows: int) -> Side:
    rng = inputs.rng
    labels = {key: pa.array([f"{key}_{at}" for at in range(count)]) for key, count in raking.LEVELS.items()}

    def answers(first: int, size: int) -> dict:
        shared, columns = rng.random(size, np.float32), {"id": np.arange(first, first + size)}
        for key, levels in labels.items():
            codes = (0.3 * shared + 0.7 * rng.random(size, np.float32)) * len(levels)
            columns[key] = levels.take(np.minimum(codes.astype(np.int32), len(levels) - 1))
        return columns

    folder = _write(inputs.folder / str(rows), rows, answers)
    shares = {
        key: dict(zip(own.to_pylist(), rng.dirichlet([50] * len(own)).tolist(), strict=True))
        for key, own in labels.items()
    }
    margins = [{"margin": key, "target": target} for key, target in shares.items()]
    problem = inputs.write_problems({"support": str(folder), "constraints": margins}, name=f"{rows}.yaml")
    memory = f"{min(RAKING_MEMORY, 200 * 10**6 + 200 * rows) // 10**6}MB"
    command = maxent("solve", problem, "--summary", "-o", "weighted.parquet", "--memory", memory)
    return Side(name, command, partial(_check_raking, shares, rows))


def _check_raking(shares: dict[str, dict[str, float]], rows: int, output: Path) -> Quality:
    gaps = {(key, level): -share for key, target in shares.items() for level, share in target.items()}
    first = 0
    for batch in pq.ParquetFile(output / "weighted.parquet").iter_batches(FILE_ROWS):
        if not np.array_equal(batch["id"], np.arange(first, first := first + len(batch))):
            raise Failure("the output's rows are out of order")
        for key in shares:
            for cell in pa.table(batch).group_by(key).aggregate([("p", "sum")]).to_pylist():
                gaps[key, cell[key]] += cell["p_sum"]
    if first != rows:
        raise Failure("the output lacks rows")
    return Quality(max(abs(gap) / shares[key][level] for (key, level), gap in gaps.items()))


def rake(inputs: Inputs) -> Case:
    """Linear in the rows: ten times as many may take twelve times as long."""
    rows = inputs.size(100_000_000, 200_000)
    ours, tenth = _raking_side(inputs, "maxent", rows), _raking_side(inputs, "maxent on a tenth", rows // 10)
    work = f"Raking {rows:,} rows on {len(raking.LEVELS)} margins, Parquet to Parquet"
    return Case(work, ours, (tenth,), goal=1 / 12, memory_goal_bytes=RAKING_MEMORY)

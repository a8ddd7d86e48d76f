import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROWS_A_FILE = 6000


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    """Four files from different populations. A few rows of the last are all that hold the rare things."""
    folder, rng = tmp_path_factory.mktemp("people"), np.random.default_rng(5)
    for at, (year, coast) in enumerate([(2020, "east"), (2020, "west"), (2021, "east"), (2021, "west")]):
        count, shift = ROWS_A_FILE, at / 3
        x, rare = rng.normal(shift, 1, count), (np.arange(count) % 2000 == 1999) & (at == 3)
        columns = {
            "id": np.arange(count) + at * count,
            "x": x,
            "y": 0.5 * x + rng.gamma(2 + shift, 1, count),
            "base": rng.uniform(1, 3, count) * (rng.random(count) > 0.01),
            "sex": rng.choice(["f", "m"], count, p=[0.4 + shift / 5, 0.6 - shift / 5]),
            "job": np.where(rare, "monk", rng.choice(["farm", "shop", "desk"], count)),
            "kids": rng.integers(0, 4, count),
            "rare": rare,
            "treated": rng.random(count) < 1 / (1 + np.exp(1 - x / 2)),
            "gappy": pa.array(rng.choice(["a", "b"], count), mask=(rng.random(count) < 0.1) | (at == 0)),
            "day": np.where(rare, np.datetime64("2021-12-31"), np.datetime64("2020-01-01")),
            "psu": rng.integers(0, 90, count),
        }
        (path := folder / f"year={year}" / f"coast={coast}").mkdir(parents=True)
        pq.write_table(pa.table(columns), path / "part-0.parquet", row_group_size=3500)
    return folder

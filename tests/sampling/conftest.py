import numpy as np
import pytest

from maxent_cli.backends.sampling import annealing, fitting, gibbs, problem


@pytest.fixture(autouse=True)
def _least_effort(monkeypatch):
    """A fraction of the work that a user gets, and so wider errors."""
    monkeypatch.setattr(fitting, "LEAST_WORK", 0)
    monkeypatch.setattr(gibbs, "MOST_CHAINS", 2048)
    monkeypatch.setattr(problem, "TYPED_ROWS", 30_000)
    monkeypatch.setattr(annealing, "FIRST_STEPS", 32)


@pytest.fixture
def table(tmp_path):
    def write(rows):
        header = ",".join(f"n{at + 1}" for at in range(rows.shape[1]))
        np.savetxt(path := tmp_path / "rows.csv", rows, "%d", ",", header=header, comments="")
        return str(path)

    return write


@pytest.fixture
def spikes():
    """Six neurons with a shared input. The first two never fire together."""
    random = np.random.default_rng(1)
    rows = (0.6 * random.normal(size=(3000, 1)) + random.normal(size=(3000, 6)) > 0.9).astype(int)
    rows[rows[:, 0] == 1, 1] = 0
    return rows

"""Replicates under caps, which are solved on classes of like rows, against plain clipped raking of every row."""

import numpy as np
import pandas as pd
import pytest

import maxent_cli
from maxent_cli.cli import main

RANDOM, ROWS, CLUSTERS = np.random.default_rng(3), 900, 12
SAMPLE = pd.DataFrame(
    {
        "psu": RANDOM.integers(CLUSTERS, size=ROWS),
        "base": RANDOM.lognormal(0, 0.4, ROWS),
        "age": RANDOM.choice(3, ROWS, p=[0.26, 0.33, 0.41]),
        "sex": RANDOM.choice(2, ROWS, p=[0.44, 0.56]),
        "spend": RANDOM.gamma(2, 10, ROWS),
    }
)


def raked(base, total, caps, unit):
    ratios = np.ones(ROWS)
    for _ in range(2000):
        for codes in (SAMPLE.age.to_numpy(), SAMPLE.sex.to_numpy()):
            sums = np.bincount(codes, unit * base * np.clip(ratios, *caps))
            ratios *= (total / len(sums) / sums)[codes]
    return unit * base * np.clip(ratios, *caps)


@pytest.mark.parametrize(("total", "caps"), [(None, (0.7, 1.27)), (1000.0, (0.7, 1.3))], ids=["relative", "absolute"])
def test_the_jackknife_is_that_of_raking_each_row(total, caps):
    answer = maxent_cli.solve(
        {
            "support": SAMPLE,
            "prior": "base",
            "design": {"cluster": "psu", "method": "jackknife"},
            "weight_ratio": dict(zip(("min", "max"), caps, strict=True)),
            "constraints": ["P(age = 0) = 1/3", "P(age = 1) = 1/3", "P(sex = 0) = 1/2"],
            "queries": {"mean": "E[spend]"},
        }
        | ({"total": total} if total else {})
    )
    kept = [(SAMPLE.psu != dropped).to_numpy() * CLUSTERS / (CLUSTERS - 1) for dropped in range(CLUSTERS)]
    bases = [SAMPLE.base.to_numpy() * factors for factors in [1, *kept]]
    weights = [raked(base, total or 1, caps, 1 if total else 1 / base.sum()) for base in bases]
    whole, *others = (np.average(SAMPLE.spend, weights=own) for own in weights)
    assert answer.weights.max_ratio == pytest.approx(caps[1])
    assert answer.queries["mean"].value == pytest.approx(whole, rel=1e-9)
    error = np.sqrt(np.square(np.array(others) - whole).sum() * (CLUSTERS - 1) / CLUSTERS)
    assert answer.queries["mean"].se == pytest.approx(error, rel=1e-7)


@pytest.mark.parametrize("cap", ["1.1 + 0.1 * members(1)", "1.2 + 0.2 * (spend > observed(E[spend]))"])
def test_replicates_meet_their_targets_under_caps_that_vary_among_like_rows(cap, tmp_path):
    SAMPLE.assign(home=range(ROWS)).to_csv(tmp_path / "homes.csv", index=False)
    homes = np.repeat(range(ROWS), 1 + np.arange(ROWS) % 3)
    pd.DataFrame({"home": homes, "person": range(len(homes))}).to_csv(tmp_path / "people.csv", index=False)
    (problem := tmp_path / "problem.yaml").write_text(
        "support: homes.csv\ndata: homes.csv\nmembers: {table: people.csv, on: home}\ntotal: 900\n"
        f"design: {{cluster: psu}}\nweight_ratio: {{max: '{cap}'}}\nconstraints: [P(sex = 0) = 0.54]\n"
        "queries: {before: 'observed(E[spend])'}\n"
    )
    assert main(["solve", str(problem), "--replicates", "-o", str(tmp_path / "weights.csv")]) == 0
    weights = pd.read_csv(tmp_path / "weights.csv").filter(like="weight_")
    assert weights.sum().tolist() == pytest.approx([900] * CLUSTERS)
    assert weights[SAMPLE.sex == 0].sum().tolist() == pytest.approx([0.54 * 900] * CLUSTERS)

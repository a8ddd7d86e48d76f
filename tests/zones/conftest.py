"""A small made-up region: 120 seed households in two districts, and twelve zones whose controls can be met."""

import numpy as np
import pandas as pd
import pytest

from tests.cli.conftest import folder, maxent  # noqa: F401

ZONES = [f"Z{number:02}" for number in range(12)]


@pytest.fixture(autouse=True)
def region(folder):  # noqa: F811
    rng = np.random.default_rng(3)
    homes = pd.DataFrame(
        {
            "district": np.repeat(["north", "south"], 60),
            "size": rng.integers(1, 5, 120),
            "tenure": rng.choice(["own", "rent"], 120),
            "workers": rng.integers(0, 3, 120),
            "income": rng.lognormal(10.5, 0.6, 120).round(),
            "base": rng.integers(5, 40, 120),
        }
    )
    drawn = {}
    for number, zone in enumerate(ZONES):
        own = homes[(homes.district == ("north", "south")[number % 2]) & ((homes["size"] > 1) | (number % 4 != 3))]
        drawn[zone] = own.sample(
            150 + 17 * number, replace=True, weights=rng.lognormal(0, 0.5, len(own)), random_state=rng
        )
    people = pd.concat(drawn, names=["zone", None]).reset_index("zone").reset_index(drop=True)
    zones = people.assign(single=people["size"] == 1, owners=people.tenure == "own").groupby("zone")
    zones = zones.agg(
        district=("district", "first"),
        homes=("size", "size"),
        single=("single", "sum"),
        owners=("owners", "sum"),
        jobs=("workers", "sum"),
        income=("income", "mean"),
    )
    homes.to_csv("homes.csv", index=False)
    zones.to_csv("zones.csv")
    sizes = pd.crosstab(people.zone, people["size"])
    sizes.stack().rename("n").sample(frac=1, random_state=1).sort_index(level="size", sort_remaining=False).to_csv(
        "sizes.csv"
    )
    pd.crosstab(people.zone, people.tenure).to_csv("wide.csv")
    people.groupby(["zone", "tenure", "workers"]).size().rename("n").to_csv("joint.csv")
    long = {name: pd.crosstab(people.zone, people[name]).stack() for name in ("size", "tenure")}
    pd.concat(long, names=["variable", "zone", "level"]).rename("n").swaplevel(0, 1).to_csv("many.csv")
    return homes, zones


@pytest.fixture
def write(folder):  # noqa: F811
    """Saves p.yaml, a problem on the region, with these constraints and further lines."""

    def saved(*constraints, more="", total="each.homes"):
        head = f"support: homes.csv\neach: zones.csv\nwhere: district = each.district\nprior: base\ntotal: {total}\n"
        listed = "".join(f"- {constraint}\n" for constraint in constraints)
        (folder / "p.yaml").write_text(f"{head}constraints:\n{listed}{more}\n")
        return "p.yaml"

    return saved

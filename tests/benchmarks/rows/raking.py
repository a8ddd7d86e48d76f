"""Raking a survey, from a CSV file to a CSV file with weights."""

from pathlib import Path

import numpy as np
import pandas as pd

from tests.benchmarks.answers import judge, tilt
from tests.benchmarks.case import Case, Inputs, Quality, Side
from tests.benchmarks.process import Failure, maxent, script
from tests.benchmarks.rows.dense import LEAST_ROWS, RARE_SHARE

LEVELS = {"sex": 2, "age": 6, "region": 12, "education": 5, "income": 7, "tenure": 3, "household": 4, "work": 5}


def _make_survey(inputs: Inputs, rows: int) -> pd.DataFrame:
    rng = inputs.rng
    # Answers that share a cause, as real ones do; independent ones rake in a few sweeps.
    shared = rng.standard_normal(rows)
    survey = pd.DataFrame()
    for name, count in LEVELS.items():
        codes = pd.qcut(0.6 * shared + rng.standard_normal(rows), count, labels=False)
        if inputs.shape == "rare":
            codes[rng.choice(rows, max(5, round(RARE_SHARE * rows)), replace=False)] = count
        survey[name] = pd.Categorical(codes).rename_categories(f"{name}_{{}}".format)
    if inputs.shape == "sorted":
        survey = survey.sort_values(list(LEVELS), ignore_index=True)
    return survey


def case(inputs: Inputs) -> Case:
    survey = _make_survey(inputs, inputs.size(1_000_000, LEAST_ROWS))
    indicators = pd.get_dummies(survey).to_numpy(np.int8)
    planted = pd.Series(tilt(indicators, inputs.rng.normal(0, 0.25, indicators.shape[1])))
    shares = {name: planted.groupby(survey[name], observed=True).sum().to_dict() for name in LEVELS}
    targets = np.array([share for margin in shares.values() for share in margin.values()])
    table = inputs.folder / "survey.csv"
    survey.to_csv(table, index_label="id")

    def check(output: Path) -> Quality:
        weighted = pd.read_csv(output / "weighted.csv")
        if not {"weight", *LEVELS} <= set(weighted) or not np.array_equal(weighted["id"], survey.index):
            raise Failure("the output does not hold every input row and column, in order, with a weight")
        return judge(indicators, targets, weighted["weight"].to_numpy())

    margins = [{"margin": name, "target": target} for name, target in shares.items()]
    problem = inputs.write_problems({"support": str(table), "constraints": margins})
    return Case(
        f"Raking {len(survey):,} rows on {len(LEVELS)} margins, CSV to CSV",
        Side("maxent", maxent("solve", problem, "--summary", "-o", "weighted.csv"), check),
        (Side("weightipy", script("rake_weightipy", table, inputs.write_json("shares.json", shares)), check),),
        goal=3,
    )

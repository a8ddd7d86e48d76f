import io

import numpy as np
import pandas as pd
import pytest

from tests.design.sampled import sample

POLL = """
params: {mean: 50}
support: poll.csv
prior: w
where: edu != "low"
design: {cluster: psu, strata: area}
constraints:
  - E[age] = mean
queries:
  pay: E[spend | sex = s] for s in levels(sex)
  widest: max_ratio
"""
STUDY = "support: poll.csv\nconstraints:\n  - {balance: [age, sex], by: owns}\n"


@pytest.fixture(autouse=True)
def files(folder):
    sample().to_csv(folder / "poll.csv", index=False)
    (folder / "poll.yaml").write_text(POLL)
    (folder / "study.yaml").write_text(STUDY)


def printed(maxent, *arguments):
    return pd.read_csv(io.StringIO(maxent("solve", *arguments, "--format", "csv").out))


@pytest.mark.parametrize(("file", "table"), [("poll.yaml", "constraints"), ("study.yaml", "balance")])
def test_a_table_has_the_fields_of_json(maxent, file, table):
    expected = maxent("solve", file, "--json").objects[0][table]
    pd.testing.assert_frame_equal(
        printed(maxent, file, "--table", table), pd.DataFrame(expected).fillna(np.nan), check_dtype=False
    )


def test_queries_have_a_column_for_each_end_of_the_interval(maxent):
    assert maxent("solve", "poll.yaml", "--table", "queries", "-o", "q.parquet").code == 0
    written, queries = pd.read_parquet("q.parquet"), maxent("solve", "poll.yaml", "--json").objects[0]["queries"]
    assert list(written.name) == list(queries)
    first = queries[written.name[0]]
    assert written.loc[0, ["se", "ci_low", "ci_high"]].tolist() == [first["se"], *first["ci"]]
    assert written.loc[2, ["se", "ci_low"]].isna().all()


def test_a_sweep_leads_with_its_param(maxent):
    table = printed(maxent, "poll.yaml", "--table", "constraints", "--sweep", "mean=49,51", "--summary")
    assert table.iloc[:, 0].tolist() == table.low.tolist() == [49, 51]


def test_replicate_weights_give_other_software_the_same_error(maxent):
    [result] = maxent("solve", "poll.yaml", "--json", "--replicates", "-o", "w.csv").objects
    written = pd.read_csv("w.csv")
    assert written.weight_7.isna().equals(written.edu == "low")
    women = written.query("sex == 'f' and edu != 'low'")
    means = np.array([np.average(women.spend, weights=women[f"weight_{at}"]) for at in range(1, 8)])
    query = result["queries"]["pay[f]"]
    assert np.sqrt(result["design"]["scales"] @ (means - query["value"]) ** 2) == pytest.approx(query["se"])


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("poll.yaml --table queries", "-o or --format csv"),
        ("poll.yaml --table queries --replicates -o x.csv", "not to --table queries"),
        ("poll.yaml --table balance -o x.csv", "has no `balance`"),
        ("study.yaml --replicates -o x.csv", "has no `design`"),
    ],
)
def test_what_cannot_be_written_is_refused(maxent, folder, arguments, says):
    result = maxent("solve", *arguments.split())
    assert (result.code, (folder / "x.csv").exists()) == (2, False)
    assert says in " ".join(result.err.split())

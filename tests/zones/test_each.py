"""`each` and `integer` from the command line."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.model.solving import tilted

CONTROLS = ("{margin: size, target: sizes.csv}", "{margin: tenure, target: wide.csv}", "Total[workers] = each.jobs")


def changed(zones, **cells):
    """Saves the zones with some cells changed, as in `jobs={"Z01": 5}`."""
    zones = zones.astype(object)
    for column, values in cells.items():
        for zone, value in values.items():
            zones.loc[zone, column] = value
    zones.to_csv("zones.csv")


def test_every_zone_gets_the_tilt_of_its_own_district(maxent, write, region):
    homes, zones = region
    done = maxent("solve", write("Total[workers] = each.jobs", "E[income] = each.income"), "--format", "csv")
    rows = pd.read_csv(io.StringIO(done.out))
    assert list(rows) == ["zone", *homes, "p", "weight"] and list(rows.zone.unique()) == list(zones.index)
    for zone, own in rows.groupby("zone"):
        assert set(own.district) == {zones.district[zone]} and len(own) == 60
        copies = own.loc[own.index.repeat(own.base)]
        p, _ = tilted(copies.workers - zones.jobs[zone] / zones.homes[zone], copies.income / zones.income[zone] - 1)
        assert own.weight.tolist() == pytest.approx(
            pd.Series(p, copies.index).groupby(level=0).sum() * zones.homes[zone]
        )


def test_failures_are_named_and_the_rest_is_written(maxent, write, region):
    changed(region[1], jobs={"Z00": 10**5, "Z05": None})
    done = maxent("solve", write(*CONTROLS), "-o", "out.parquet")
    assert done.code == 2 and "10 of 12 rows solved · 1 infeasible · 1 invalid" in done.out
    assert "zone Z00: infeasible" in done.out and "zones.csv:7:6" in done.err and "leaves out 2 rows" in done.err
    assert set(pd.read_parquet("out.parquet").zone) == set(region[1].index) - {"Z00", "Z05"}


def test_a_fault_of_the_file_is_told_once(maxent, write):
    done = maxent("solve", write("Total[workers] = each.job"), "--json", "-o", "out.csv")
    [only] = done.objects
    assert (done.code, only["each"]) == (2, None) and "did you mean `jobs`" in only["diagnostics"][0]["message"]
    assert not Path("out.csv").exists()


def test_the_summary_shows_the_worst_miss_first(maxent, write, region):
    changed(region[1], jobs={"Z02": 600, "Z07": 5000})
    lines = maxent("solve", write("jobs: Total[workers] ~ normal(each.jobs, 2)")).out.splitlines()
    first = next(at for at, line in enumerate(lines) if "worst misses" in line) + 1
    assert [line.split()[:4] for line in lines[first : first + 2]] == [
        ["jobs", "Z07", "5000", str(2 * region[1].homes["Z07"])],
        ["jobs", "Z02", "600", str(2 * region[1].homes["Z02"])],
    ]


@pytest.mark.parametrize(("ids", "shown"), [(["7", "12"], [7, 12]), (["007", "12"], ["007", "12"])])
def test_ids_keep_their_zeros_and_find_their_targets_without_them(maxent, ids, shown):
    Path("z.csv").write_text(f"mean,code\n2,{ids[0]}\n3,{ids[1]}\n")
    Path("t.csv").write_text("code,y,share\n12,0,0.1\n12,1,0.9\n7,0,0.4\n7,1,0.6\n")
    problem = "support: {x: 1..6, y: [0, 1]}\neach: {table: z.csv, id: code}\nqueries: {x: 'E[x]', y: 'E[y]'}\n"
    Path("p.yaml").write_text(problem + "constraints: ['E[x] = each.mean', {margin: y, target: t.csv}]")
    found = maxent("solve", "p.yaml", "--json").objects
    assert [own["each"] for own in found] == shown
    assert [own["queries"][name]["value"] for own in found for name in "xy"] == pytest.approx([2, 0.6, 3, 0.9])


def test_an_empty_zone_needs_no_means_and_no_rows_of_targets(maxent, write, region):
    changed(region[1], homes={"Z00": 0, "Z01": 0}, jobs={"Z00": 0}, income={"Z00": None})
    for name in ("sizes.csv", "wide.csv"):
        pd.read_csv(name).query("zone > 'Z01'").to_csv(name, index=False)
    more = "integer: true\nqueries: {jobs: 'Total[workers]', mean: 'E[workers]'}\nexpect: [mean > 0, jobs = each.jobs]"
    done = maxent("solve", write(*CONTROLS, "E[income] = each.income", more=more), "--json", "-o", "out.csv")
    empty, impossible, *_ = done.objects
    assert [own["status"] for own in done.objects] == ["solved", "infeasible", *["solved"] * 10]
    assert (empty["total"], empty["queries"]["jobs"]["value"], empty["queries"]["mean"]["value"]) == (0, 0, None)
    assert impossible["conflict"]["constraints"] == ["Total[workers] = each.jobs"]
    rows = pd.read_csv("out.csv").query("zone == 'Z00'")
    assert len(rows) == 60 and not rows.weight.any() and not rows["count"].any()


@pytest.mark.parametrize(
    ("amounts", "status"), [("0, rent: 0", "solved"), ("55, rent: 45", "solved"), ("2, rent: 3", "infeasible")]
)
def test_an_empty_zone_meets_shares_and_zeros_but_not_counts(maxent, write, amounts, status):
    done = maxent("solve", write(f"{{margin: tenure, target: {{own: {amounts}}}}}", total="0"), "--json", "--summary")
    assert {own["status"] for own in done.objects} == {status}


def test_the_population_has_every_zone_s_margins(maxent, write, region):
    problem = write(*CONTROLS, more="integer: true")
    done = maxent("solve", problem, "--json", "--summary", "--expand", "-o", "people.csv")
    people = pd.read_csv("people.csv")
    assert (
        pd.crosstab(people.zone, people["size"]).stack().to_dict()
        == pd.read_csv("sizes.csv", index_col=[0, 1]).n.to_dict()
    )
    assert pd.crosstab(people.zone, people.tenure).equals(pd.read_csv("wide.csv", index_col=0))
    assert [own["constraints"][-1]["achieved_integer"] for own in done.objects] == people.groupby(
        "zone"
    ).workers.sum().tolist()
    assert (np.abs(people["count"] - people.weight) < 1).all()


def test_the_seed_picks_the_rounding_and_other_zones_do_not(maxent, write, region):
    def counts(*options):
        return (
            pd.read_csv(io.StringIO(maxent("solve", "p.yaml", "--format", "csv", *options).out))
            .groupby("zone")["count"]
            .agg(list)
        )

    write("Total[workers] = each.jobs", more="integer: true")
    first = counts()
    assert first.equals(counts()) and not first.equals(counts("--seed", "1"))
    region[1][4:].to_csv("zones.csv")
    assert first[4:].equals(counts())


@pytest.mark.parametrize(("total", "people"), [(100.4, 100), (0.2, 0)])
def test_whole_numbers_without_each(maxent, total, people):
    Path("p.yaml").write_text(f"support: {{x: 1..6}}\ntotal: {total}\ninteger: true\nconstraints: ['E[x] = 4.8']")
    [found] = maxent("solve", "p.yaml", "--json", "--expand", "-o", "rolls.parquet").objects
    rolls = pd.read_parquet("rolls.parquet").x
    assert len(rolls) == people == sum(row["count"] for row in found["distribution"])
    assert found["constraints"][0]["achieved_integer"] == (pytest.approx(rolls.mean()) if people else None)


@pytest.mark.parametrize(
    ("problem", "options", "says"),
    [
        ("support: {x: 1..6}\ninteger: true", (), "needs a `total`"),
        ("support: {x: real 0..1}\ntotal: 5\ninteger: true", (), "continuous"),
        ("support: {x: 1..6}\ntotal: 5", ("--expand", "-o", "x.csv"), "add `integer: true`"),
        ("support: {x: 1..6}\ntotal: 5\ninteger: true", ("--expand",), "--format csv"),
        ("support: {x: 1..6}\neach: [{n: 1}, {n: 1}]", (), "in two rows"),
        ("support: {x: 1..6}\neach: zones.csv", ("--plot", "x.png"), "`each` does not go with `--plot`"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(maxent, problem, options, says):
    Path("p.yaml").write_text(problem)
    done = maxent("solve", "p.yaml", *options)
    assert done.code == 2 and says in " ".join(done.err.split())


@pytest.mark.parametrize("options", [("--replicates",), ("--table", "balance")])
def test_an_empty_zone_does_not_stop_other_tables(maxent, write, region, options):
    changed(region[1][:2], homes={"Z00": 0})
    problem = write("{balance: income, by: tenure}", more="design: {method: jackknife, cluster: size}")
    assert maxent("solve", problem, *options, "-o", "out.csv").code == 0
    assert set(pd.read_csv("out.csv").zone) == {"Z01"}


def test_each_goes_with_a_sweep(maxent, write, region):
    problem = write("Total[workers] = growth * each.jobs", more="params: {growth: 1}")
    rows = pd.read_csv(io.StringIO(maxent("solve", problem, "--sweep", "growth=1,1.1", "--format", "csv").out))
    jobs = (rows.weight * rows.workers).groupby([rows.zone, rows.growth]).sum().unstack()
    assert list(rows)[:2] == ["zone", "growth"] and jobs.to_numpy() == pytest.approx(np.outer(region[1].jobs, [1, 1.1]))


@pytest.mark.parametrize(
    ("constraint", "more"),
    [
        ("Total[workers] = each.jobs", "design: {}\nqueries: {rich: E[income]}"),
        ("Total[workers] ~ normal(each.jobs + 60, sd)", "params: {sd: 50}\ntune: {sd: chi2 = 0.0001}"),
        ("Total[workers] = each.jobs", "weight_ratio: {min: total / 1800, max: total / 1000}"),
        ("{balance: [income, size], by: tenure}", ""),
    ],
    ids=["design", "tune", "caps", "balance"],
)
def test_a_zone_is_answered_as_the_same_problem_without_each(maxent, write, region, constraint, more):
    text = Path(write(constraint, more=more)).read_text().replace("rich: E[income]", "rich: 'E[income]'")
    Path("p.yaml").write_text(text)
    last = maxent("solve", "p.yaml", "--json").objects[-1]
    for name, value in region[1].iloc[-1].items():
        text = text.replace(f"each.{name}", repr(value) if isinstance(value, str) else str(value))
    Path("p.yaml").write_text(text.replace("each: zones.csv", ""))
    [alone] = maxent("solve", "p.yaml", "--json").objects
    assert last["status"] == alone["status"] == "solved"
    assert last["params"] == pytest.approx(alone["params"]) and last["weights"] == pytest.approx(alone["weights"])
    assert [own["se"] for own in last["queries"].values()] == pytest.approx(
        [own["se"] for own in alone["queries"].values()]
    )

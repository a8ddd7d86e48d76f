"""A batch gives each problem the answer that it gets alone, and lets no wrong one through."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from maxent_cli.backends.enumeration.batch import BatchSolver
from maxent_cli.workflows.attempts import Attempts
from maxent_cli.workflows.batches import cases

QUERIES = """
params: {renters: each.homes - each.owners}
queries:
  jobs: Total[workers]
  per_home: jobs / total + each.single * 0
  rich: P(income > 40000 | tenure = "own")
  efficiency: ess / renters + kl + entropy + max_ratio
  by_size: Total[size = s] for s in 1..2
expect:
- 0 < per_home < each.homes
- Total[1] = each.homes
"""
BATCHED = {
    "totals": ["Total[size = 1] = each.single", "each.jobs = Total[workers]", "E[income] = each.income"],
    "a level left out": ["Total[size = 2] = 30", "Total[size = 3] = 40", "Total[size = 4] = total - 70 - each.single"],
    "noise": ["Total[workers] ~ normal(3 * each.jobs, sqrt(each.jobs))", "Total[size = 1] ~ normal(each.single, 2)"],
    "intervals": [
        "Total[workers] = each.jobs +- 4",
        "0.98 * each.income <= E[income] <= each.income",
        'each.owners >= Total[tenure = "own"]',
        "P(size = 4) >= 0.25",
    ],
    "constant count": ["Total[size = 2] = 40", "{margin: tenure, target: {own: 55, rent: 45}}"],
    "mapping": ["{margin: tenure, target: {own: each.owners, rent: total - each.owners}, sigma: each.homes / 100}"],
    "long table": ["{margin: size, target: sizes.csv}", "Total[workers] = each.jobs"],
    "wide table": ["{margin: tenure, target: wide.csv, within: 1}"],
    "joint table": ["{margin: [tenure, workers], target: joint.csv}"],
    "noisy counts": ["{margin: tenure, target: {own: each.owners, rent: 80}, sigma: 5}"],
    "shares by group": ["{margin: size, by: tenure, target: {1: 10, 2: 40, 3: 25, 4: 25}}", "E[income] = each.income"],
    "many margins": ["margins: many.csv"],
    "an offset": ["Total[workers] + 5 = each.jobs"],
    "cells named only in a margin": ["{margin: tenure, target: {own: each.Owners, rent: 'total - each.Owners'}}"],
    "a loop": ["Total[size = s] ~ normal(each.single + 3 * s, s) for s in 1..3"],
}
ALONE = {
    "a moving feature": ["E[income * each.homes] = each.income * each.homes"],
    "a moving coefficient": ["each.homes * P(size = 2) = 40"],
    "totals with means": ["Total[size = 2] + 100 * E[workers] = 150"],
    "a conditional mean": ['E[income | tenure = "own"] = each.income'],
    "a ratio": ["Total[workers] / Total[size] = each.single / 200 + 0.3"],
    "a moving sum": ["Total[workers] = sum(1 for i in 1..each.jobs)"],
    "a loop over a table": ["Total[big = size] = n for size, n in 'sizes.csv'"],
}


@pytest.fixture
def both_ways(maxent, monkeypatch):
    """Checks that the two agree, and returns how many of the problems left the batch."""

    def compared(*arguments):
        alone, solve = [], Attempts.solve
        monkeypatch.setattr(Attempts, "solve", lambda *own: alone.append(own) or solve(*own))
        batched, count = maxent("solve", *arguments, "--json"), len(alone)
        monkeypatch.setattr(cases, "FEWEST_CASES", 10**9)
        single = maxent("solve", *arguments, "--json")
        assert batched.code == single.code and len(batched.objects) == len(single.objects) > 2
        for ours, theirs in zip(batched.objects, single.objects, strict=True):
            is_unique = not any("not unique" in found["message"] for found in theirs["diagnostics"])
            flat = _flat(theirs, is_unique)
            near = {key: pytest.approx(own, rel=1e-7, abs=1e-7) for key, own in flat.items() if isinstance(own, float)}
            assert _flat(ours, is_unique) == flat | near
        return count, {own["status"] for own in single.objects}

    return compared


def _flat(value, is_unique, path=""):
    if not isinstance(value, dict | list):
        is_loose = path.endswith(("iterations", "residual")) or (not is_unique and path.endswith(("lambda", "log_z")))
        return {path: value is None if is_loose else value}
    if isinstance(value, dict) and value.get("severity") == "note" and value["file"] == "many.csv":
        value = value | {"line": None, "column": None}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, own in items for key, leaf in _flat(own, is_unique, f"{path}.{name}").items()}


@pytest.mark.parametrize("constraints", BATCHED.values(), ids=BATCHED)
def test_zones_that_differ_in_targets_are_solved_together(both_ways, write, constraints):
    assert both_ways(write(*constraints, more=QUERIES)) == (0, {"solved"})


@pytest.mark.parametrize("constraints", ALONE.values(), ids=ALONE)
def test_zones_that_differ_in_more_are_solved_alone(both_ways, write, constraints):
    assert both_ways(write(*constraints, more="features: {big: size + 0}")) == (12, {"solved"})


def test_a_faulty_zone_leaves_the_batch_with_its_own_error(both_ways, write, region):
    zones = region[1].astype({"jobs": object})
    zones.loc["Z00", "jobs"], zones.loc["Z04", "jobs"], zones.loc["Z05", "jobs"] = None, "many", 10**6
    zones.loc["Z06", "homes"], zones.loc["Z07", "homes"] = -5, zones.homes["Z07"] + 9
    zones.to_csv("zones.csv")
    count, statuses = both_ways(write("Total[workers] = each.jobs", "{margin: tenure, target: wide.csv}"))
    assert (count, statuses) == (5, {"solved", "invalid", "infeasible"})


def test_only_the_zones_that_fail_an_expectation_leave_the_batch(both_ways, write):
    more = "queries: {misfit: chi2}\nexpect: [total > 160]"
    assert both_ways(write("Total[workers] ~ normal(each.jobs, 9)", more=more)) == (1, {"solved"})


@pytest.mark.parametrize("caps", ["{max: total / 500}", "{min: total / 3000, max: total / 600}", "{min: total / 4000}"])
@pytest.mark.parametrize("kind", ["totals", "noise", "intervals", "long table"])
def test_only_the_zones_that_their_caps_rule_out_leave_the_batch(both_ways, maxent, write, caps, kind):
    count, _ = both_ways(write(*BATCHED[kind], more=f"weight_ratio: {caps}\n{QUERIES}"))
    statuses = [own["status"] for own in maxent("solve", "p.yaml", "--json", "--summary").objects]
    assert count == statuses.count("infeasible") < 8


def test_a_count_that_only_its_caps_can_reach_is_a_boundary(both_ways, write, region):
    homes, zones = region
    most = homes[homes["size"] == 2].groupby("district").base.sum() / 4
    zones.assign(homes=200, pairs=zones.district.map(most) - np.arange(12) // 4).to_csv("zones.csv")
    assert both_ways(write("Total[size = 2] = each.pairs", more="weight_ratio: {max: 1 / 4}")) == (4, {"solved"})


def test_a_batch_names_no_more_infinite_multipliers_than_it_must(both_ways, write, region):
    counts = [(9, 0, 0), (0, 0, 9), (4, 5, 0), (0, 4, 5), (0, 0, 0), (2, 3, 4)] * 2
    region[1].assign(homes=9, **dict(zip("abc", np.transpose(counts), strict=True))).to_csv("zones.csv")
    sizes = (f"Total[size = {size}] = each.{name}" for size, name in enumerate("abc", 1))
    assert both_ways(write(*sizes, "{margin: tenure, target: {own: 0, rent: 9}}")) == (0, {"solved"})


def test_a_zone_has_the_same_counts_alone(both_ways, write):
    assert both_ways(write(*BATCHED["long table"], more="integer: true")) == (0, {"solved"})


@pytest.mark.parametrize("leeway", ["", ", sigma: 2"])
def test_rounded_counts_are_rescaled_in_the_batch(both_ways, write, region, leeway):
    region[1].assign(homes=region[1].homes + np.arange(1, 13) % 3 * (np.arange(12) % 5 - 2)).to_csv("zones.csv")
    count, statuses = both_ways(write(f"{{margin: size, target: sizes.csv{leeway}}}"))
    assert (count, statuses) == ((0, {"solved"}) if leeway else (2, {"solved", "invalid"}))


def test_rounded_percents_are_counts_where_the_total_is_nearer(both_ways):
    margin = "{margin: tenure, target: {own: 60, rent: 41}}"
    Path("p.yaml").write_text(f"support: homes.csv\nparams: {{n: 1}}\ntotal: n\nconstraints: [{margin}]")
    assert both_ways("p.yaml", "--sweep", "n=60..110") == (0, {"solved"})


def test_groups_whose_sizes_move_are_solved_alone(both_ways):
    margins = (
        "{margin: tenure, target: {own: s, rent: 1 - s}}",
        "{margin: size, by: tenure, target: observed, within: 0.01}",
    )
    Path("p.yaml").write_text(f"support: homes.csv\nparams: {{s: 0.5}}\nconstraints: [{', '.join(margins)}]")
    assert both_ways("p.yaml", "--sweep", "s=0.3..0.4 step 0.002") == (51, {"solved"})


def test_a_long_sweep_is_a_batch(both_ways):
    count, statuses = both_ways("die.yaml", "--sweep", "mean=0.5..6.5 step 0.1")
    assert statuses == {"solved", "infeasible"} and count == 11  # out of reach, and the uniform distribution


def test_a_total_from_a_margin_moves_with_the_sweep(both_ways):
    margin = "{margin: tenure, target: {own: n, rent: 50}}"
    Path("p.yaml").write_text(f"support: homes.csv\nparams: {{n: 1}}\nconstraints: [{margin}]")
    assert both_ways("p.yaml", "--sweep", "n=" + ",".join(["300"] * 49 + ["50"])) == (1, {"solved"})


def test_documents_of_one_shape_are_a_batch(both_ways):
    shapes = [
        "title: Die {n}\nsupport: {{x: 1..6}}\nconstraints:\n- E[x] = {mean}\n- high: P(x > 4) <= 0.{n}1",
        "params: {{m: {mean}, faces: {faces}}}\nsupport: {{x: 1..faces}}\nconstraints: ['E[x] = m']\n"
        "queries: {{q: m * P(x = 1)}}",
    ]
    texts = [shapes[n % 2].format(n=n + 30, mean=2 + n / 50, faces=6 + n % 3) for n in range(60)]
    texts[10], texts[12] = "support: {x: 1..6}\nconstraint: []", shapes[0].format(n=50, mean=1)
    texts[20:23] = ["support: {x: 1..6}\nconstraints:"] * 3
    Path("p.yaml").write_text("\n---\n".join(texts))
    assert both_ways("p.yaml") == (5, {"solved", "invalid"})


@pytest.mark.parametrize("more", ["", "weight_ratio: {max: total / 800}"])
def test_what_the_batch_gets_wrong_is_solved_alone(both_ways, write, monkeypatch, more):
    solve = BatchSolver.solve

    def off_target(*arguments, **named):
        answers = solve(*arguments, **named)
        return replace(answers, multipliers=answers.multipliers * (1 + 1e-6))

    monkeypatch.setattr(BatchSolver, "solve", off_target)
    assert both_ways(write("Total[workers] = each.jobs", more=more)) == (12, {"solved"})

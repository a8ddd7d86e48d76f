"""Counts that need not sum to the total, and zones in which their sum happens to look like shares."""

from pathlib import Path

import pytest
from scipy.optimize import brentq
from scipy.special import logit

HEAD = "support: homes.csv\neach: few.csv\nprior: base\n"
TENURE = "{margin: tenure, target: {own: each.own, rent: each.rent}%s}"


def solved(maxent, rows, *lines):
    Path("few.csv").write_text("zone,homes,own,rent\n" + "".join(f"z{n},{row}\n" for n, row in enumerate(rows)))
    Path("p.yaml").write_text(HEAD + "\n".join(lines))
    return maxent("solve", "p.yaml", "--json", "--summary").objects


def owners(homes, total, own, rent, sigma):
    """The share that minimises the divergence plus the two squared misses."""
    prior = homes.base[homes.tenure == "own"].sum() / homes.base.sum()

    def slope(p):
        return logit(p) - logit(prior) + total * ((total * p - own) - (total * (1 - p) - rent)) / sigma**2

    return total * brentq(slope, 1e-12, 1 - 1e-12, xtol=1e-15)


def test_noisy_counts_are_counts_whatever_they_sum_to(maxent, region):
    rows = [(120, 70, 56), (104, 60, 40), (3, 1, 0), (2, 0, 0), (500, 200, 250), (130, 51, 53), (75, 25, 50)]
    answers = solved(maxent, [",".join(map(str, row)) for row in rows], "total: each.homes",
                     f"constraints: [{TENURE % ', sigma: 2'}]")  # fmt: skip
    for row, answer in zip(rows, answers, strict=True):
        assert answer["constraints"][0]["achieved"] == pytest.approx(owners(region[0], *row, 2), rel=1e-8)
        assert [found["code"] for found in answer["diagnostics"]] == ["loose-sum"] * (row[0] != row[1] + row[2])


def test_noisy_percents_stay_percents_and_a_typo_is_caught(maxent):
    rows = ["100,30,70", "103,60,40", "400,55,45", "900,10,90", "250,50,40", "60,20,80"]
    answers = solved(maxent, rows, "total: each.homes", f"constraints: [{TENURE % ', sigma: 0.001'}]")
    assert [answer["status"] for answer in answers] == ["solved"] * 4 + ["invalid", "solved"]
    assert answers[1]["constraints"][0]["achieved"] == pytest.approx(60)


@pytest.mark.parametrize(
    ("target", "leeway", "status"),
    [
        ("own: 300, rent: 190", "within: 5", "solved"),
        ("own: 300, rent: 190", "within: 4", "infeasible"),
        ("own: 300, rent: 100", "sigma: 4", "solved"),
        ("own: 50, rent: 40", "sigma: 4", "invalid"),
        ("own: 300, rent: 190", "missing: ignore", "invalid"),
    ],
)
def test_loose_counts_without_each(maxent, target, leeway, status):
    margin = f"{{margin: tenure, target: {{{target}}}, {leeway}}}"
    Path("p.yaml").write_text(f"support: homes.csv\ntotal: 500\nconstraints: [{margin}]")
    assert maxent("solve", "p.yaml", "--json").objects[0]["status"] == status


def test_a_free_total_is_the_sum_of_the_counts_even_at_0_1_and_100(maxent):
    rows = ["0,70,50", "0,60,40", "0,1,0", "0,0,0", "0,12.5,20", "0,300,200"]
    answers = solved(maxent, rows, "total: free", f"constraints: [{TENURE % ''}]", "queries: {people: 'Total[size]'}")
    assert [answer["total"] for answer in answers] == pytest.approx([120, 100, 1, 0, 32.5, 500])
    assert answers[3]["queries"]["people"]["value"] == 0


def test_a_free_total_is_0_only_if_counts_of_0_cover_every_row(maxent):
    counts = ['Total[tenure = "own"] = each.own', 'Total[tenure = "rent"] = each.rent', "E[size] = each.homes"]
    answers = solved(
        maxent, [",0,0", "2,0,0", ",0,9", "77,0,9"], "total: free", "constraints:", *map("- {}".format, counts)
    )
    assert [answer["status"] for answer in answers] == ["solved", "solved", "invalid", "infeasible"]


def test_a_count_of_1_in_an_empty_zone_is_not_a_share(maxent):
    answers = solved(maxent, ["0,1,0", "120,70,50", "0,0,0"], "total: each.homes", f"constraints: [{TENURE % ''}]")
    assert [answer["status"] for answer in answers] == ["infeasible", "solved", "solved"]


def test_an_empty_zone_may_leave_params_and_queries_undefined(maxent):
    lines = "params: {share: each.own / total}", "constraints: ['P(tenure = \"own\") = share']"
    full, empty = solved(
        maxent, ["120,30,90", "0,0,"], "total: each.homes", *lines, "queries: {gap: each.rent - share}"
    )
    assert (full["queries"]["gap"]["value"], full["params"]) == (89.75, {"share": 0.25})
    assert (empty["status"], empty["queries"]["gap"]["value"], empty["params"]) == ("solved", None, {"share": None})

"""Margins in the shapes that statistical offices publish, and those whose cells are shares of a group."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.model.solving import constraints, errors, solved, tilted

POLL = """area,town,sex,vote,base
north,n1,f,yes,2
north,n1,m,no,1
north,n2,f,,3
north,n2,m,yes,1
south,s1,f,no,1
south,s1,m,,2
south,s2,m,yes,4
south,s2,f,no,2
"""
BASE = np.array([2.0, 1, 3, 1, 1, 2, 4, 2])
NORTH, WOMAN = np.arange(8) < 4, np.array([1, 0, 1, 0, 1, 0, 0, 1], bool)
YES, ANSWERED = np.array([1, 0, 0, 1, 0, 0, 1, 0], bool), np.array([1, 1, 0, 1, 1, 0, 1, 1], bool)
TOWN = np.arange(8) // 2
LONG = "area,sex,people\nnorth,f,310\nnorth,m,250\nsouth,f,180\nsouth,m,260\n"
JOINT = "{margin: [area, sex], target: c.csv}"
BY_SEX = "{margin: sex, target: c.csv}"


@pytest.fixture
def problem(folder):
    def written(*items, table="", head=""):
        (folder / "poll.csv").write_text(POLL)
        (folder / "c.csv").write_text(table)
        return "support: poll.csv\nprior: base\n" + head + constraints(*items)

    return written


def stratified(codes, counts):
    codes = np.asarray(codes, int)
    return BASE * np.array(counts)[codes] / np.bincount(codes, BASE)[codes]


def from_prior(*features):
    """The p ∝ prior × exp(λ·f) under which each averages 0: that is the uniform's tilt on repeated rows."""
    counts = BASE.astype(int)
    return np.bincount(np.repeat(np.arange(8), counts), tilted(*(np.repeat(own, counts) for own in features))[0])


def notes(solution, code):
    return [found.message for found in solution.diagnostics if found.code == code]


@pytest.mark.parametrize(
    "table",
    [
        LONG,
        "area,sex,year,people\n" + "".join(",2021,".join(row.rsplit(",", 1)) + "\n" for row in LONG.split()[1:]),
        "area,f,m\nnorth,310,250\nsouth,180,260\n",
        "area,town,f,m\nnorth,Total,310,250\nsouth,Total,180,260\n",
        "area,sex,vote,n\nnorth,f,Total,310\nnorth,m,Total,250\nsouth,f,Total,180\nsouth,m,,260\n",
        "area,year,f,m,Total\nnorth,2021,310,250,560\nsouth,2021,180,260,440\n",
        ",f,m,Total\nnorth,310,250,560\nsouth,180,260,440\nTotal,490,510,1000\n",
        "Census by area\n\nsex,Total,south,north\nTotal,1000,440,560\nm,510,260,250\nf,490,180,310\n",
        "area,town,f,m\nnorth,n1,300,200\nnorth,n2,10,50\nnorth,Total,310,250\nsouth,s1,180,260\n",
    ],
)
def test_every_layout_gives_the_cells_and_the_total(problem, table):
    solution = solved(problem(JOINT, table=table))
    assert_allclose(solution.distribution.weight, stratified(2 * NORTH + WOMAN, [260, 180, 250, 310]))
    assert solution.total == 1000
    assert notes(solution, "total-from-margin")


@pytest.mark.parametrize(
    "table", [LONG, "area,f,m\nnorth,310,250\nsouth,180,260\n", "sex,north,south\nf,310,180\nm,250,260\n"]
)
def test_a_table_is_summed_over_the_supports_other_variables(problem, table):
    assert_allclose(solved(problem(BY_SEX, table=table)).distribution.weight, stratified(WOMAN, [510, 490]))


@pytest.mark.parametrize(
    ("item", "table", "line", "says"),
    [
        (JOINT, "area,f,m,Total\nnorth,310,250,570\nsouth,180,260,440\n", 2, "its cells sum to 560"),
        (JOINT, "area,f,m\nnorth,310,250\nsouth,180,260\nTotal,490,500\n", 4, "its cells sum to 510"),
        (BY_SEX, "sex,wave,n\nf,a,300\nm,a,200\nf,b,310\nm,b,220\n", 4, "`wave`"),
        (BY_SEX, "sex,year,n\nf,2020,300\nm,2020,200\nf,2021,310\nm,2021,220\n", 4, "`year`"),
        (BY_SEX, LONG + "south,m,260\n", 6, "twice"),
        (BY_SEX, "area,sex,n\nEngland,f,490\nEngland,m,510\n" + LONG.split("\n", 1)[1], 2, "total of other"),
        (BY_SEX, "area,sex,n\nnorth,f,310\nnorth,m,250\nnorth,Total,560\nsouth,f,180\nsouth,m,260\n", 4, "total"),
        (BY_SEX, "sex,n\nf,4O0\nm,600\n", 2, "a number is needed"),
        (BY_SEX, "f,400\nm,600\n", 1, "has no header"),
        ("margins: c.csv", "sex,f,400\nsex,m,600\n", 1, "has no header"),
        ("margins: c.csv", "a,b,c\nsex,f,400\nsex,m,600\nhue,red,1000\n", 4, "`hue`"),
        ("margins: c.csv", "a,b,c\nsex,f,400\nsex,m,600\narea,north,500\narea,south,400\n", 4, "line 2 sums to 1000"),
    ],
)
def test_a_table_that_would_be_misread_is_refused_at_its_row(problem, item, table, line, says):
    [error] = errors(problem(item, table=table))
    assert (error.position.file, error.position.line) == ("c.csv", line)
    assert says in f"{error.message}; {error.hint}"


def test_the_total_row_of_row_percents_is_no_sum(problem):
    table = "area,f,m,Total\nnorth,60,40,100\nsouth,45,55,100\nTotal,52,48,100\n"
    p = solved(problem("{margin: sex, by: area, target: c.csv}", table=table)).p
    assert_allclose([p @ (NORTH & WOMAN), p @ (~NORTH & WOMAN)], [0.6 * 7 / 16, 0.45 * 9 / 16])


def test_each_towns_percents_do_not_add_up_to_a_total(problem):
    [error] = errors(problem(BY_SEX, table="town,f,m\nn1,60,40\nn2,45,55\ns1,50,50\n"))
    assert "sum to 300" in error.message


def test_many_margins_in_one_table_each_have_their_own_unit(problem):
    table = "what,which,how many\nsex,f,49%\narea,north,560\nsex,m,51%\narea,south,440\n"
    solution = solved(problem("margins: c.csv", table=table))
    assert_allclose(solution.distribution.weight, 1000 * from_prior(WOMAN - 0.49, NORTH - 0.56))


def test_a_total_from_counts_is_the_total_everywhere(problem):
    text = problem(
        'Total[vote = "yes" | not missing(vote)] = 400', BY_SEX, table=LONG, head="weight_ratio: {max: 70}\n"
    )
    weights = solved(text).distribution.weight
    assert_allclose([weights @ YES, weights @ WOMAN, (weights / BASE).max()], [400, 490, 70])


@pytest.mark.parametrize(
    ("target", "hint"),
    [("{f: 90, m: 110}", "must sum to 1, to 100, or to `total` (16)"), ("{f: 400%, m: 600%}", "must sum to 100")],
)
def test_small_sums_and_percents_give_no_total(problem, target, hint):
    [error] = errors(problem(f"{{margin: sex, target: {target}}}"))
    assert hint in error.hint


@pytest.mark.parametrize("mark", ["", "*", "(D)", "..", "NA", "[x]"])
def test_suppressed_cells_share_what_is_left(problem, mark):
    table = f"town,n\nn1,40\nn2,{mark}\ns1,10\ns2,{mark}\n"
    solution = solved(problem("{margin: town, target: c.csv}", table=table, head="total: 200\n"))
    assert_allclose(solution.distribution.weight, stratified([0, 0, 1, 1, 2, 2, 1, 1], [40, 150, 10]))
    assert "counts, which leaves 150" in notes(solution, "suppressed")[0]


def test_a_cell_below_a_threshold_stays_below_it(problem):
    text = problem("{margin: town, target: c.csv}", table="town,n\nn1,40\nn2,<5\ns1,10\ns2,*\n", head="total: 200\n")
    assert_allclose(solved(text).distribution.weight, stratified(TOWN, [40, 5, 10, 145]))


@pytest.mark.parametrize("known", ["n1: 40%, s1: 10%", "n1: 0.4, s1: 0.1"])
def test_suppressed_shares(problem, known):
    p = solved(problem(f"{{margin: town, target: {{{known}, n2: suppressed, s2: ~}}}}")).p
    assert_allclose(p, stratified([0, 0, 1, 1, 2, 2, 1, 1], [0.4, 0.5, 0.1]))


def test_suppressed_counts_are_no_total(problem):
    [error] = errors(problem("{margin: town, target: {n1: 400, s1: 100, n2: suppressed, s2: suppressed}}"))
    assert "does not show their unit" in error.message


@pytest.mark.parametrize(
    ("sizes", "feature"),
    [
        ("{margin: area, target: {south: 70%, north: 30%}}", [NORTH - 0.3]),
        ('P(area = "north") <= 0.3', [NORTH - 0.3]),
        ("{margin: area, target: {south: 0.75, north: 0.25}, within: 0.05}", [NORTH - 0.3]),
        ("{margin: town, target: {n1: 10, n2: 20, s1: 30, s2: 40}}", [(at == TOWN) - (at + 1) / 10 for at in range(3)]),
    ],
)
def test_by_leaves_the_sizes_of_its_groups_to_a_constraint_on_them(problem, sizes, feature):
    p = solved(problem("{margin: sex, by: area, target: {f: 0.6, m: 0.4}}", sizes)).p
    assert_allclose(p, from_prior((WOMAN - 0.6) * NORTH, (WOMAN - 0.6) * ~NORTH, *feature))


def test_by_keeps_the_sizes_beside_any_other_constraint(problem):
    p = solved(problem("{margin: sex, by: area, target: c.csv}", "E[base] = 2.5", table=LONG)).p
    assert_allclose([p @ NORTH, p @ (NORTH & WOMAN) / (p @ NORTH)], [7 / 16, 310 / 560])


def test_a_mean_of_what_the_groups_are_bands_of_leaves_them_their_sizes(problem):
    p = solved(problem("{margin: sex, by: base > 1, target: {f: 0.6, m: 0.4}}", "E[base] = 2.3")).p
    assert_allclose([p @ (BASE > 1), p @ BASE], [13 / 16, 2.3])


@pytest.mark.parametrize(("leeway", "share"), [("", 0.4), (", within: 5", 0.45)])
def test_missing_values_are_kept_and_left_out_of_the_shares(problem, leeway, share):
    p = solved(problem(f"{{margin: vote, target: {{yes: 40, no: 60}}, missing: ignore{leeway}}}")).p
    assert_allclose(p, from_prior((YES - share) * ANSWERED))


def test_shares_among_those_who_answered_are_reported_in_the_targets_units(problem):
    found = solved(problem("{margin: vote, target: {yes: 40, no: 60}, missing: ignore, within: 5}"))
    table = found.constraints
    assert_allclose([table.low[0], table.high[0], table.achieved[0], found.details.before[0]], [35, 45, 45, 700 / 11])


@pytest.mark.parametrize(("target", "notes"), [("{yes: 400, no: 600}", 1), ("{yes: 40, no: 60}", 0)])
def test_counts_beside_missing_values_are_said_to_give_only_shares(problem, target, notes):
    answer = solved(problem(f"{{margin: vote, target: {target}, missing: ignore}}"))
    assert_allclose(answer.p, from_prior((YES - 0.4) * ANSWERED))
    assert sum("only the shares" in note.message for note in answer.diagnostics) == notes


def test_missing_values_inside_groups(problem):
    p = solved(problem("{margin: vote, by: area, target: {yes: 40, no: 60}, missing: ignore}")).p
    assert_allclose(p, from_prior((YES - 0.4) * ANSWERED * NORTH, (YES - 0.4) * ANSWERED * ~NORTH, NORTH - 7 / 16))


def test_missing_values_in_the_data_too(problem):
    p = solved(problem("{margin: vote, target: observed, missing: ignore}", head='data: {where: area = "north"}\n')).p
    assert_allclose(p, from_prior((YES - 0.75) * ANSWERED))


@pytest.mark.parametrize(
    ("rest", "status", "says"),
    [
        ("{yes: 40, no: 60}", "invalid", "`missing: ignore`"),
        ("{yes: 40, no: 60}, missing: ignore, sigma: 1", "invalid", "`sigma` does not go with `missing: ignore`"),
        ("{yes: 40, no: 50, maybe: 10}, missing: ignore", "infeasible", "vote = maybe"),
    ],
)
def test_what_missing_values_cannot_do(problem, rest, status, says):
    error = errors(problem(f"{{margin: vote, target: {rest}}}"), status)[0]
    assert says in f"{error.message}; {error.hint}"


@pytest.mark.parametrize(
    "item", ["{margin: sex, by: area, target: observed}", "E[base] = observed +- 1", "Total[base] = observed"]
)
def test_a_tables_own_figures_are_refused_as_targets(problem, item):
    [error] = errors(problem(item))
    assert error.code == "nothing-moves"


@pytest.mark.parametrize(
    ("item", "head"),
    [
        ('E[base | sex = "f"] = observed(E[base | area = "south"])', ""),
        ("{margin: sex, target: observed}", "data: {weight: 1 + (sex = 'f')}\n"),
        ("Total[base] = observed", "total: 17\n"),
    ],
)
def test_observed_targets_that_do_ask_for_something(problem, item, head):
    assert solved(problem(item, head=head)).kl.nats > 1e-6


def test_too_many_cells_are_counted_without_being_listed(monkeypatch):
    monkeypatch.setattr("numpy.meshgrid", None)
    text = "support: {x: 1..3000, n: 1..3000}\ndata: throws.csv\n" + constraints("{margin: [x, n], target: observed}")
    assert "9,000,000 constraints" in errors(text)[0].message


@pytest.mark.parametrize("name", ["balance", "margins", "margin"])
def test_a_statement_may_still_have_the_name_of_an_item(problem, name):
    assert solved(problem(f"{name}: E[base] >= 2.6")).constraints.names[0] == name


def test_a_margin_that_no_row_answers_is_refused():
    margin = "{margin: a, target: observed, missing: ignore}"
    [error] = errors("support: [{a: , b: 1}, {a: , b: 2}]\n" + constraints(margin, "E[b] = 1.2"))
    assert "no row has a value" in error.message

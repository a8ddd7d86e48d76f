"""Tables that name columns, and that have gaps."""

import pytest

from tests.model.solving import DIE, constraints, errors, solved

BY_NAME = "support: calc.csv\n" + constraints('E[column(q)] = y for q, y in "m.csv"')
GAPS = "k,share,kind\n1,0.1,old\n2,NA,\n3,0.4,new\n"


@pytest.mark.parametrize(
    ("first", "second"), [("0.10", "0.25"), ("007", "012"), ("1.0e-02", "2.0e-02"), ("7.1", "7.10")]
)
def test_a_number_names_the_column_that_it_heads(folder, first, second):
    (folder / "calc.csv").write_text(f"{first},{second}\n1,0\n0,1\n0,0\n")
    (folder / "m.csv").write_text(f"q,y\n{second},0.5\n{first},0.2\n")
    assert solved(BY_NAME).p == pytest.approx([0.2, 0.5, 0.3])


@pytest.mark.parametrize(
    "clauses",
    [
        'for k, share in "m.csv" if not missing(share)',
        'for k, share in "m.csv" if k != 2',
        'for k, share, kind in "m.csv" if not missing(kind)',
        'for j in [1, 3] for k, share in "m.csv" if k = j',
        'for file in ["m.csv"] for k, share in file if k != 2',
    ],
)
def test_a_filter_can_leave_out_rows_with_gaps(folder, clauses):
    (folder / "m.csv").write_text(GAPS)
    assert solved(DIE + constraints(f"P(x = k) = share {clauses}")).p[:3] == pytest.approx([0.1, 0.125, 0.4])


@pytest.mark.parametrize("condition", ["", "if k > 1", "if share > 0.2"])
def test_a_gap_that_is_used_is_pointed_to(folder, condition):
    (folder / "m.csv").write_text(GAPS)
    [error] = errors(DIE + constraints(f'P(x = k) = share for k, share in "m.csv" {condition}'))
    assert (error.position.file, error.position.line, error.position.column) == ("m.csv", 3, 2)


def test_targets_that_look_like_codes_are_numbers(folder):
    (folder / "m.csv").write_text("k,most\n1,2.5\n1,2.50\n")
    assert solved(DIE + constraints('E[x^k] <= most for k, most in "m.csv"')).p @ range(1, 7) == pytest.approx(2.5)


def test_an_index_finds_an_observed_column(folder):
    (folder / "d.csv").write_text("s1,s_2\n0,1\n1,1\n1,0\n1,0\n")
    answer = solved("support: observed\ndata: d.csv\n" + constraints("E[s[i]] = observed for i in 1..2"))
    assert answer.p == pytest.approx([0.125, 0.125, 0.375, 0.375])


def test_a_sum_that_is_repeated_counts_each_time():
    [error] = errors(DIE + constraints("E[sum(sum(x for i in 1..3000) for j in 1..3000)] = 2"))
    assert error.code == "limit"

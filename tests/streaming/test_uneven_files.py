"""What one block holds must not decide how the whole table is read or reported."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from maxent_cli import solve, solve_all

ROWS, SMALL = 3000, "500KB"
AT = np.arange(ROWS)


def folder(path, *owns):
    for at, own in enumerate(owns):
        pq.write_table(pa.table({"x": AT / ROWS, "owns": own}), path / f"{at}.parquet", row_group_size=1000)
    return str(path)


@pytest.mark.parametrize(
    "gappy", [pa.array(AT % 2 == 0, mask=AT == ROWS - 1), pa.nulls(ROWS, pa.bool_()), pa.nulls(ROWS)], ids=range(3)
)
def test_truth_values_with_gaps_in_one_file(tmp_path, gappy):
    problem = {
        "support": folder(tmp_path, AT % 3 == 0, gappy),
        "where": "not missing(owns)",
        "constraints": ['P(owns = "true") = 0.25', "E[x] = 0.6"],
        "queries": {"share": "P(owns = v) for v in levels(owns)", "mean": "E[owns]", "bare": "P(not owns)"},
    }
    found = solve(problem, memory=SMALL)
    assert (found.status, found.distribution) == ("solved", None), found.diagnostics
    values = {name: query.value for name, query in found.queries.items()}
    assert values == pytest.approx({"share[true]": 0.25, "share[false]": 0.75, "mean": 0.25, "bare": 0.75})


def test_a_count_of_faults_does_not_claim_to_be_complete(tmp_path):
    problem = {"support": folder(tmp_path, AT / 2, AT / 2), "constraints": ["E[log(x - 0.5)] = -1"]}
    assert "(and 3,001 more like it)" in solve(problem).diagnostics[0].message
    assert "(and at least " in solve(problem, memory=SMALL).diagnostics[0].message


@pytest.mark.parametrize(
    ("values", "rare", "absent"),
    [
        (np.where(AT == ROWS - 1, "boat", "car"), "boat", "baot"),
        (np.datetime64("2024-01-01") + (AT == ROWS - 1), "2024-01-02", "2024-02-01"),
    ],
)
def test_a_misspelt_label_is_told_from_a_rare_one(tmp_path, values, rare, absent):
    support = folder(tmp_path, values[:1].repeat(ROWS), values)
    for label, status in ((rare, "solved"), (absent, "invalid")):
        in_data = {"data": {"where": f'x > 0.5 and owns != "{label}"'}, "constraints": ["E[x] = observed"]}
        small, share = pa.table({"x": [0.0, 1.0], "owns": values[:2]}), f'E[x] = 0.5 + observed(P(owns = "{label}"))'
        beside = [{"support": small, "data": support, "constraints": [share]}, {"data": small, "constraints": [share]}]
        for problem in (in_data, {"where": f'owns != "{label}"'}, *beside):
            found = solve({"support": support, **problem}, memory=SMALL)
            assert found.status == status, [own.message for own in found.diagnostics]
            assert ("unknown-label" in [own.code for own in found.diagnostics]) == (label == absent)


@pytest.mark.parametrize(
    ("first", "second", "query", "value"),
    [
        (pa.nulls(ROWS, pa.string()), np.where(AT % 2, "15", "3"), "E[owns | not missing(owns)]", 9),
        (["refused"] * ROWS, np.where(AT % 2, "15", "3"), 'E[owns | owns != "refused"]', 9),
        (
            pa.nulls(ROWS, pa.date32()),
            np.datetime64("2024-01-01") + AT % 2,
            'P(not missing(owns) and owns = "2024-01-02")',
            0.25,
        ),
    ],
)
def test_a_file_with_no_value_of_the_usual_kind(tmp_path, first, second, query, value):
    found = solve({"support": folder(tmp_path, first, second), "queries": {"q": query}}, memory=SMALL)
    assert (found.distribution, found.queries["q"].value) == (None, pytest.approx(value))


def test_blocks_do_not_guess_at_decimal_commas(tmp_path):
    problem = {"support": folder(tmp_path, ["1.500"] * ROWS, ["2,5"] * ROWS), "queries": {"q": "E[owns]"}}
    assert solve(problem).queries["q"].value == pytest.approx(751.25)
    found = solve(problem, memory=SMALL)
    assert (found.status, found.diagnostics[0].code) == ("invalid", "type")


def test_an_empty_zone_lists_its_rows(tmp_path):
    problem = {"support": folder(tmp_path, AT, AT), "each": [{"zone": "docks", "n": 0}], "total": "each.n"}
    [found] = solve_all(problem, memory=SMALL)
    assert found.distribution is None
    np.testing.assert_array_equal(np.concatenate([block.weight for block in found.blocks()]), np.zeros(2 * ROWS))

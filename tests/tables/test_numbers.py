"""What a column of text means."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_array_equal

from maxent_cli.language.labels import Labels
from maxent_cli.tables.levels import look_alike_levels


@pytest.fixture
def table_of(read):
    def table_of(cells, separator=",", other="a"):
        return read(f"other{separator}x\n" + "".join(f'"{other}"{separator}"{cell}"\n' for cell in cells), "x")

    return table_of


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "+2.5", "-1e-3", ".5", "7."], [1, 2.5, -0.001, 0.5, 7]),
        (["1", "", "NA", "n/a", "NaN", "#N/A"], [1, nan, nan, nan, nan, nan]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1,234,567", "12,34,567", "1,000"], [1234567, 1234567, 1000]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["0.123", "1.234"], [0.123, 1.234]),
        (["1 234", "1\u00a0234,5", "1\u202f000", "−2"], [1234, 1234.5, 1000, -2]),
        (["1'234.5", "1’000"], [1234.5, 1000]),
        (["1,5E+03", "2"], [1500, 2]),
        (["Inf", "-inf", "1"], [inf, -inf, 1]),
        (["9007199254740992", "6.02e23"], [2**53, 6.02e23]),
    ],
)
def test_columns_with_one_reading(table_of, cells, values, separator):
    assert_array_equal(table_of(cells, separator).column("x"), values)


@pytest.mark.parametrize(
    ("cells", "separator", "other", "first"),
    [
        (["1.234", "2.500"], ",", "a", 1.234),
        (["1.234", "2.500"], "\t", "a", 1.234),
        (["1.234", "2.500"], ";", "0.5", 1.234),
        (["1.234", "2.500"], ";", "0,5", 1234),
        (["1,234", "2,500"], ";", "0,5", 1.234),
        (["1,234", "2,500"], ",", "0.5", 1234),
        (["4,421", "755"], ",", "a", 4421),
    ],
)
def test_the_rest_of_the_file_is_evidence(table_of, cells, separator, other, first):
    assert table_of(cells, separator, other).column("x")[0] == first


@pytest.mark.parametrize(
    ("cells", "separator"), [(["7", "1,234"], ","), (["7", "1,234"], ";"), (["7", "1.234"], ";"), (["1.5", "2,5"], ";")]
)
def test_two_readings_are_refused_only_when_used(table_of, refusal, cells, separator):
    table = table_of(cells, separator)
    error = refusal(table.column, "x")
    assert (error.code, error.position.line, error.position.column) == ("table-number", 3, 2)
    assert cells[1] in error.message
    assert table.unjudged("x").levels == tuple(cells)


@pytest.mark.parametrize("odd", ["#DIV/0!", "cm", "1_000", "0x10", "45%", "1/2", "$5", "1,2,3", "nan(1)", "1 2", "٣"])
def test_one_odd_cell_makes_labels_with_readings(table_of, odd):
    column = table_of(["1.5", odd, "", "NA", " 1.5"]).column("x")
    assert (column.levels, column.codes.tolist()) == (("1.5", odd, "NA"), [0, 1, -1, 2, 0])
    assert_array_equal(column.readings, [1.5, nan, nan])


def test_levels_are_tidied(table_of):
    column = table_of(["b", " é", "e\u0301 ", "NA", " "]).column("x")
    assert (column.levels, column.codes.tolist(), column.readings) == (("b", "é", "NA"), [0, 1, 1, 2, -1], None)
    assert column.codes.dtype == np.intp


def test_true_and_false_read_as_one_and_zero(table_of):
    assert table_of(["TRUE", "FALSE"]).column("x").readings.tolist() == [1, 0]


def test_long_identifiers_stay_apart(table_of):
    column = table_of(["9007199254740992", "9007199254740993"]).column("x")
    assert isinstance(column, Labels)
    assert (len(column.levels), column.readings) == (2, None)


def test_last_digit(table_of):
    cells = ["33.3", "120", "1.5e3", "0.050", "0.00", "0", "1,200.50", "-9.99"]
    assert table_of(cells).last_digit("x").tolist() == [0.1, 1, 100, 0.001, 0.01, 1, 0.01, 0.01]


def test_percent_signs_are_dropped_from_amounts(table_of):
    table = table_of(["45,5 %", "54,5%", "0"], ";")
    assert (table.amounts("x").tolist(), table.last_digit("x").tolist()) == ([45.5, 54.5, 0], [0.1, 0.1, 1])


@pytest.mark.parametrize("cells", [["1", ""], ["1", "many"], ["0.55", "45%"], ["45%", "?"], ["1", "inf"]])
def test_amounts_name_the_first_bad_cell(table_of, refusal, cells):
    error = refusal(table_of(cells).amounts, "x")
    assert (error.code, error.position.line, error.position.column) == ("table-cell", 3, 2)


def test_look_alike_levels():
    assert look_alike_levels(["North", "South", "north"]) == ("North", "north")
    assert look_alike_levels(["Yes.", "No", "Yes"]) == ("Yes.", "Yes")
    assert look_alike_levels(["1.5", "15", ".5", "5", ".", "..."]) is None


@pytest.mark.parametrize(("usual", "last", "value"), [("0,5", "1.234", 1234), ("7", "1.25", 1.25), ("7", "2,5", 2.5)])
def test_the_first_rows_do_not_decide_for_the_last(table_of, usual, last, value):
    assert table_of([usual] * 2000 + [last], ";").column("x")[-1] == value

"""What expressions mean, and what is said about those that mean nothing."""

import math

import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from maxent_cli.diagnostics import ProblemError
from tests.language.evaluating import values

CONSTANT = {
    "-2^2": -4, "2^-1": 0.5, "2**3^2": 512, "-7 // 2": -4, "-7 % 3": 2, "1 - 2 - 3": -4, "8 / 4 / 2": 1, "1+-1": 0,
    "1 < 2 < 2": 0, "not 1 = 2": 1, "1 or 0 and 0": 1, "1 if 0 else 2 if 1 else 3": 2, "(1 < 2) + true": 2,
    ".5 + 5.": 5.5, "1_000_000": 1e6, "2 × −3": -6, "2 ≤ 3 ≠ 4": 1, "log(e) + cos(pi)": 0, "max(1, 3, 2)": 3,
    "factorial(20)": math.factorial(20), "choose(50, 25)": math.comb(50, 25), "choose(5, 7)": 0,
    "log(factorial(1000))": math.lgamma(1001), "len('héé')": 3, "größe.cm + `my name` + `in`": 3,
}  # fmt: skip
ROUNDING_ASIDE = {
    "0.1 + 0.2 <= 0.3": 1, "0.1 + 0.2 > 0.3": 0, "sign(0.1 + 0.2 - 0.3)": 0, "floor(0.3 / 0.1)": 3, "0.3 // 0.1": 3,
    "0.3 % 0.1": 0, "ceil(0.1 * 3 / 0.3)": 1, "round(2.5)": 2, "round(2.675, 2)": 2.68, "bin(0.3, [0.1 + 0.2])": 1,
    "1e15 + 1 = 1e15": 0, "1e-30 > 0": 1, "1e-21 = 1.001e-21": 0,
}  # fmt: skip


@pytest.mark.parametrize(("text", "value"), [*CONSTANT.items(), *ROUNDING_ASIDE.items()])
def test_constants(text, value):
    assert_allclose(values(text), value, rtol=1e-14)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x not in [0, 3]", [1, 0, 1, 0]),
        ("bin(x, [0, 3])", [0, 1, 1, 2]),
        ("w in ['en', \"a\u0300\"]", [0, 1, 1, 0]),
        ("len(w)", [4, 2, 1, 4]),
        ("('dans' if x > 0 else 'en') = w", [0, 1, 0, 1]),
        ("1 / x if x != 0 else 7", [-0.5, 7, 1, 1 / 3]),
        ("x > 0 and log(x) > 0", [0, 0, 0, 1]),
        ("missing(gap) or gap > 2", [0, 1, 0, 1]),
        ("gap > 2", [0, nan, 0, 1]),
        ("gap^0", [1, nan, 1, 1]),
        ("maybe != 'yes'", [0, nan, 0, 1]),
        ("sqrt(x) > 1", [nan, 0, 0, 1]),
    ],
)
def test_columns(text, expected):
    assert_array_equal(values(text), expected)


@pytest.mark.parametrize(
    ("text", "column", "says"),
    [
        ("2x", 2, "write `*`"),
        ("4,8", 2, "decimal with a point"),
        ("30%", 4, "percentage"),
        ("x =< 3", 4, "write `<=`"),
        ("x > 1 AND x < 4", 7, "lower case"),
        ("x & 1", 3, "write `and`"),
        ("x in (1, 2)", 6, "takes a list"),
        ("1 + in", 5, "backticks"),
        ("1...6", 2, "two dots"),
        ("P(x = k) for k in 1..3", 10, "inside `sum(…)`"),
        ("w = “en”", 5, "straight quotes"),
        ("ln(x)", 1, "is `log`"),
        ("log(8, 2)", 1, "takes 1 argument, not 2"),
        ("min(x)", 1, "at least 2 arguments"),
        ("w = 'dan'", 5, "did you mean `dans`"),
        ("1 + w", 5, "holds labels"),
        ("w = 1", 1, "compared with the number `1`"),
        ("x = '1'", 5, "without quotes"),
        ("w < 'en'", 1, "no order"),
        ("__import__('os')", 1, "no function"),
    ],
)
def test_mistakes(text, column, says):
    with pytest.raises(ProblemError) as caught:
        values(text)
    [error] = caught.value.diagnostics
    assert error.position.column == column
    assert says in f"{error.message}; {error.hint}"


@pytest.mark.parametrize(("before", "after"), [("(", ")"), ("abs(", ")"), ("(0 + ", ")"), ("0 + 1 * (", ")")])
def test_nesting_counts_brackets(before, after):
    assert values(before * 100 + "1" + after * 100)[0] == 1
    with pytest.raises(ProblemError, match="limit of 100"):
        values(before * 101 + "1" + after * 101)


@pytest.mark.parametrize("text", ["-" * 5000 + "1", "2^" * 5000 + "2", "x" + " in [1]" * 5000])
def test_nesting_without_brackets(text):
    with pytest.raises(ProblemError, match="limit of 100"):
        values(text)


def test_a_long_sum_is_not_deep():
    assert values(" + ".join(["1"] * 3000))[0] == 3000

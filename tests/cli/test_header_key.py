"""The key `header` works wherever a table may stand."""

import pytest
from pytest import approx

FILES = {"rows.csv": "1,10\n2,20\n2,60\n", "shares.csv": "1,25\n2,75\n", "many.csv": "g,1,25\ng,2,75\n"}
ROWS = "{table: rows.csv, header: [g, x]}"


@pytest.fixture
def solve(maxent, folder):
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return lambda problem, *options: maxent("solve", "-", "--json", *options, stdin=problem + "\nqueries:\n  q: E[g]")


@pytest.mark.parametrize(
    ("problem", "means"),
    [
        (f"support: {ROWS}", [5 / 3]),
        (f"support: {{g: 1..2}}\ndata: {ROWS}\nconstraints: ['E[g] = observed']", [5 / 3]),
        (f"support: {ROWS}\nconstraints: [{{margin: g, target: {{table: shares.csv, header: [g, n]}}}}]", [1.75]),
        (f"support: {ROWS}\nconstraints: [{{margins: {{table: many.csv, header: false}}}}]", [1.75]),
        ("support: {g: 1..99}\neach: {table: shares.csv, header: false}\nconstraints: ['E[g] = each.c2']", [25, 75]),
    ],
)
def test_every_kind_of_table_takes_it(solve, problem, means):
    assert [answer["queries"]["q"]["value"] for answer in solve(problem).objects] == approx(means)


def test_it_holds_for_the_file_that_stands_in(solve):
    assert solve(f"support: {ROWS}", "--support", "shares.csv").objects[0]["queries"]["q"]["value"] == approx(1.5)


@pytest.mark.parametrize(
    ("support", "code"),
    [
        *(
            (f"{{table: rows.csv, header: {value}}}", "shape")
            for value in ("true", "0", "1.5", "[]", "{a: b}", "[[a]]")
        ),
        ("{table: [{g: 1}], header: 1}", "ignored-key"),
        ("{table: rows.parquet, header: 1}", "table-header"),
    ],
)
def test_a_key_that_makes_no_sense_is_refused(solve, folder, support, code):
    (folder / "rows.parquet").touch()
    [error] = solve(f"support: {support}").objects[0]["diagnostics"]
    assert (error["code"], "`header`" in error["message"]) == (code, True)

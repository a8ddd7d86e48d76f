import io

import numpy as np
import pytest

import maxent_cli
from maxent_cli.report.highlights import largest
from maxent_cli.report.text.page import Screen
from maxent_cli.report.text.report import TextReport
from maxent_cli.report.wording import decimals, distinct_numbers, percent, precise
from maxent_cli.results.solution import Solution
from tests.report import solutions


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(*problems, with_distribution=True, stream=None):
    stream = stream or io.StringIO()
    report = TextReport(Screen(stream), with_distribution=with_distribution)
    for solution in problems:
        report.add(solution)
    report.finish()
    return stream.getvalue()


def squeezed(*problems):
    return " ".join(shown(*problems).split())


@pytest.mark.parametrize("make", solutions.EVERY_KIND)
def test_every_kind_is_short_and_fits_80_columns(make):
    lines = shown(make()).splitlines()
    assert len(lines) <= 45
    assert max(map(len, lines)) <= 80


@pytest.mark.parametrize(
    ("make", "phrases"),
    [
        (solutions.die, ["p(x) = exp(0.5142·x) / Z", "6 0.4213 ███", "1.4815 nats 2.1373 bits", "log 6"]),
        (solutions.long_range, ["30000..31999", "In groups of 2,000", "The other 60,000 outcomes"]),
        (solutions.many_constraints, ["residual E[x^", "15 strongest of 1,000", "Σ λⱼ·fⱼ"]),
        (solutions.survey, ["before target after", "effective sample size", "rows at the bound"]),
        (
            solutions.normal,
            ["differential entropy", "changes with the units", "scipy.stats.norm", "-1.96 -0.6745 0 0.6745 1.96"],
        ),
        (solutions.conditional, ["p(side | verb)", "verb40 4.88% N 0.9000", "9 commonest of 40", "log-likelihood"]),
        (solutions.fermions, ["occupation = 2 / (exp(−α + 1.5·energy) + 1), α = 3", "Fermi–Dirac entropy"]),
        (lambda: solutions.two_variables(50, 50), ["49 0", "12 likeliest of 2,500"]),
    ],
)
def test_each_kind_says_what_matters_for_it(make, phrases):
    text = squeezed(make())
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_a_long_name_is_not_cut():
    feature = " + ".join(f"x^{power} / 6^{power}" for power in range(1, 30))
    text = shown(solutions.die(constraints=[f"E[{feature}] = 10"]))
    assert f"E[{feature}] = 10" in text
    assert f"·({feature})" in text


def test_a_summary_never_computes_the_distribution():
    assert "1.4815" in shown(solutions.never_listed(solutions.die()), with_distribution=False)


def test_a_boundary_is_explained():
    solution = solutions.die(constraints=["E[x] = 1"])
    assert all(phrase in squeezed(solution) for phrase in ("on the boundary", "−∞", "exactly 0"))


def test_every_form_of_target():
    forms = ["E[x] >= 1", "E[x] <= 5", "1 <= E[x] <= 4", "E[x] ~ normal(3.5, 0.5)", "lambda[x] = 0"]
    text = squeezed(solutions.die(constraints=forms))
    assert all(f" {target} 3.5" in text for target in ("≥ 1", "≤ 5", "1..4", "3.5 σ 0.5", "–"))


def test_bounds_tell_knowledge_from_choice():
    queries = {"free": "P(x = 1)", "known": "E[x > 4]", "gone": "E[x | x > 6]"}
    text = squeezed(solutions.die(constraints=["P(x > 4) = 0"], queries=queries, bounds=True))
    assert "free 0.25 0 1 ├─────●───────────────┤" in text
    assert "known 0 0 0 fixed by the constraints" in text
    assert "gone undefined" in text


def test_a_bound_that_nothing_sets_is_an_arrow():
    keys = {"support": {"n": "0..inf"}, "constraints": ["E[n] = 1"], "queries": {"square": "E[n^2]"}}
    assert "┄→" in squeezed(solutions.solved("", bounds=True, **keys))


def test_of_many_expectations_only_failures_are_listed():
    text = squeezed(solutions.die(expect=[f"E[x] > {7 if n == 7 else -n}" for n in range(50)]))
    assert text.endswith("✗ expect E[x] > 7 49 of 50 expectations hold")
    assert "✓" not in text


def test_a_sweep_is_one_table():
    rows = [line.split() for line in shown(*solutions.sweep()).splitlines()[2:8]]
    assert rows[0] == ["mean", "entropy", "KL", "six", "lowest", "highest", "λ₁"]
    assert [row[0] for row in rows[1:]] == ["0", "2", "3.5", "5", "7"]
    assert rows[1][1] == rows[5][1] == "infeasible"


def test_a_sweep_with_no_answer_still_lists_its_points():
    assert squeezed(solutions.sweep()[0]).endswith("mean 0 infeasible")


def test_an_invalid_problem_has_no_report():
    assert shown(Solution("invalid", "a.yaml")) == ""


def test_users_text_stays_text():
    text = shown(solutions.hostile())
    assert all(each in text for each in ("[red]p[i]", "[/x]", "a:x:b", "\\x1b[31m", "\\u202e"))
    assert all(line.isprintable() and not line.lstrip().startswith("::") for line in text.split("\n"))
    assert "##[" not in text


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(monkeypatch, no_color, coloured):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    assert ("\x1b[" in shown(solutions.die(), stream=Terminal())) == coloured


def test_the_summary_of_zones_says_what_plus_or_minus_is():
    problem = {"support": {"table": {"y": [0, 1, 1, 0]}}, "each": [{"zone": "a", "m": 0.5}], "design": {}}
    text = squeezed(*maxent_cli.solve_all({**problem, "queries": {"mean": "E[y]"}}))
    assert "0.5 ± 0.289 ± is one standard error" in text


def test_values_that_differ_in_their_last_bits_are_listed_in_order():
    assert largest(np.array([0.3, 1, 0.1 + 0.2, np.nan, 1 + 2e-16]), 4).tolist() == [1, 4, 0, 2]


def test_rounding_hides_nothing():
    assert (decimals(8.3412e20), decimals(2e-11), precise(1000000001.5)) == ("8.341e20", "2e-11", "1000000001.5")
    assert (percent(0.99999), percent(1.0)) == ("over 99.9%", "100%")
    assert distinct_numbers([1e6 - 0.002, 1e6, 1e6 + 0.002]) == ["999999.998", "1000000", "1000000.002"]

import io
from xml.etree import ElementTree

import pytest

from maxent_cli.diagnostics import Diagnostic, Position
from maxent_cli.report.ci import Annotations, JUnit
from maxent_cli.report.remarks import show_diagnostics
from maxent_cli.report.verdict import check_exit_code, findings, solve_exit_code
from maxent_cli.results.solution import Expectation, Solution
from tests.report import solutions

CONFLICT = Diagnostic(
    "error",
    "infeasible",
    "these constraints cannot hold together",
    Position("die.yaml", 6, 5, 11, "  - E[x^2] = 22"),
    "with E[x] = 4.8, E[x^2] can only lie between 23.2 and 27.6",
    (Position("die.yaml", 5, 5, 10, "  - E[x] = 4.8"),),
)
NASTY = Diagnostic("error", "shape", "100% " + " ".join(solutions.HOSTILE) + "\x00", Position("a,b:c.yaml", 2, 3, 4))


def shown(diagnostic):
    stream = io.StringIO()
    show_diagnostics([diagnostic], stream)
    return stream.getvalue()


def reported(kind, stream, *problems):
    report = kind(stream)
    for solution in problems:
        report.add(solution)
    report.finish()
    return stream.getvalue()


def test_a_conflict_shows_all_its_lines():
    assert shown(CONFLICT).splitlines() == [
        "error[infeasible]: these constraints cannot hold together",
        " --> die.yaml:6:5",
        "5 |   - E[x] = 4.8",
        "6 |   - E[x^2] = 22",
        "  |     ^^^^^^^^^^^",
        "  = with E[x] = 4.8, E[x^2] can only lie between 23.2 and 27.6",
    ]


@pytest.mark.parametrize(("before", "after"), [("a" * 5000, "b" * 5000), ("", "b" * 500), ("\t\x1b", "")])
def test_the_mark_stays_under_the_cause(before, after):
    at = Position("f", 12, len(before) + 1, 3, f"{before}BAD{after}")
    _, _, source, marks = shown(Diagnostic("error", "syntax", "bad", at)).splitlines()
    assert source.index("BAD") == marks.index("^^^")
    assert len(source) < 110


def test_wide_letters_take_two_marks():
    assert shown(Diagnostic("error", "x", "bad", Position("f", 1, 3, 1, "日本語"))).endswith("|     ^^\n")


def test_findings_come_in_source_order():
    note = Diagnostic("note", "rescaled", "early", Position("die.yaml", 2, 1))
    cell = Diagnostic("error", "table-cell", "elsewhere", Position("a.csv", 1, 1))
    assert findings(Solution("invalid", "die.yaml", diagnostics=(cell, CONFLICT, note))) == [note, CONFLICT, cell]


def test_an_expected_failure_passes_check_but_not_solve():
    solution = Solution("infeasible", expect=(Expectation("infeasible", True),), diagnostics=(CONFLICT,))
    assert (check_exit_code(solution), solve_exit_code(solution), findings(solution)) == (0, 1, [])


def test_an_annotation_is_one_escaped_line():
    annotation, count = reported(Annotations, io.StringIO(), Solution("invalid", diagnostics=(NASTY,))).splitlines()
    assert annotation.startswith("::error file=a%2Cb%3Ac.yaml,line=2,col=3,endColumn=6,title=maxent shape::100%25 ")
    assert annotation.isprintable()
    assert "##[" not in annotation
    assert count == "1 of 1 problem failed"


def test_junit_is_well_formed_and_counts_each_problem():
    failing = Solution("infeasible", "a.yaml", diagnostics=(CONFLICT,))
    problems = (solutions.hostile(), failing, failing, Solution("invalid", "b.yaml", diagnostics=(NASTY,)))
    suite = ElementTree.fromstring(reported(JUnit, io.BytesIO(), *problems)).find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["4", "2", "1"]
    assert len({case.get("name") for case in suite}) == 4
    assert "23.2 and 27.6" in suite.find("testcase/failure").text

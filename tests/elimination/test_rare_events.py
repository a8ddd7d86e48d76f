"""A rare event beside a boundary is not a conflict."""

import pytest

import maxent_cli

BOUNDARY = ["P(s[2] = 1) = 0.3", "P(s[2] = 1 and s[3] = 1) = 0.3"]


def chain(*constraints):
    queries = {"rare": "P(s[1] = 1)", "third": "P(s[3] = 1)"}
    return maxent_cli.solve({"support": {"s[1..40]": "0..1"}, "constraints": list(constraints), "queries": queries})


@pytest.mark.parametrize("chance", [1e-9, 1e-13, 1e-20])
def test_a_rare_event_beside_a_boundary(chance):
    answer = chain(f"P(s[1] = 1) = {chance}", *BOUNDARY)
    assert answer.status == "solved"
    assert answer.queries["rare"].value == pytest.approx(chance, rel=1e-8, abs=0)
    assert answer.queries["third"].value == pytest.approx(0.65)


@pytest.mark.parametrize("chance", [1e-9, 1e-13, 1e-16, 1e-20, 1e-60])
@pytest.mark.parametrize("event", ["s[1] = 1", "s[1] = 0 and s[2] = 1"])
def test_only_a_true_boundary_beside_a_rare_event_is_flagged(event, chance):
    assert chain(f"P({event}) = {chance}", *BOUNDARY).boundary
    assert not chain(f"P({event}) = {chance}", BOUNDARY[0]).boundary


def test_an_event_that_the_boundary_rules_out_is_a_conflict():
    assert chain(*BOUNDARY, "P(s[2] = 1 and s[3] = 0 and s[1] = 1) = 0.001").status == "infeasible"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("P(any(v = 1 for v in s))", 40e-18),
        ("P(not all(v = 0 for v in s))", 40e-18),
        ("P(any(s[i] = 1 and s[i + 1] = 1 for i in 1..39))", 39e-36),
        ("P(any(v = 1 for v in s) | s[1] = 0)", 39e-18),
        ("P(s[7] = 1 | any(v = 1 for v in s))", 1 / 40),
        ("P(s[1] = 1 and s[2] = 1 or sum(v for v in s) > 2)", 1e-36),
        ("P(not (s[1] = 0 and sum(v for v in s) < 2))", 1e-18),
    ],
)
def test_a_disjunction_of_rare_events_keeps_its_digits(query, expected):
    problem = {"support": {"s[1..40]": "0..1"}, "constraints": ["E[v] = 1e-18 for v in s"], "queries": {"q": query}}
    assert maxent_cli.solve(problem).queries["q"].value == pytest.approx(expected, rel=1e-8, abs=0)

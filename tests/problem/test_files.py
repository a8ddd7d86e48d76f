"""YAML as people write it, and the shape of a problem."""

import pytest
from numpy.testing import assert_allclose

from tests.model.solving import DIE, FACES, assert_refused, solutions, solved, tilted

MEAN = DIE + "constraints:\n  - E[x] = 4.8\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + MEAN.replace("\n", "\r\n"),
        "%YAML 1.2\n---\n" + MEAN + "...\n",
        '{"support": {"x": [1, 2, 3, 4, 5, 6]}, "constraints": ["E(x) = 48e-1"]}',
        DIE + "constraints:\n  - E[x] =\n    5 -\n    0.2\nqueries:\n",
        DIE + "features:\n  f: 2 * x\n    - x\nconstraints:\n  - E[f] = 4.8",
        "params: &p {n: 0x6}\nsupport: {x: 1..n}\nweight_ratio: {max: .inf}\nconstraints: ['E[x] = 4.8']",
    ],
)
def test_spellings_of_one_problem(text):
    assert_allclose(solved(text).p, tilted(FACES - 4.8)[0], rtol=1e-8)


@pytest.mark.parametrize(
    ("text", "place", "says"),
    [
        (MEAN + "    - E[x^2] = 25", (4, 5), "folded"),
        (MEAN + "    -E[x^2] = 25", (4, 5), "folded"),
        (DIE + "constraints:\n  - mean: E[x] = 4\n      - E[x^2] = 18", (4, 7), "folded"),
        (MEAN + "  -E[x^2] = 25", (4, 3), "space after the dash"),
        ("  " + MEAN, (2, 1), "indentation"),
        (DIE + "title: a: b", (2, 9), "quote"),
        (DIE + "title:\xa0a\nprior: x", (2, 1), "no-break"),
        (DIE + "constraints:\n- `x` = 3", (3, 3), "quote"),
        (DIE + "constraints: [P(x in [1, 2]) = 0.5]", (2, 15), "quotes"),
        (DIE + "\tprior: x", (2, 1), "not tabs"),
        (DIE + "title: !!python/object x", (2, 8), "not supported"),
        (DIE + "prior: x\nprior: 1", (3, 1), "first appears on line 2"),
        (DIE + "constraint: []", (2, 1), "did you mean `constraints`"),
        (DIE + "constraints: E[x] = 4", (2, 14), "must be a list"),
        (DIE + "constraints:\n- a: E[x] = 4\n  b: E[x^2] = 18", (4, 3), "several constraints"),
        (DIE + "constraints:\n- faces: {margin: x, target: observed}", (3, 3), "takes no name"),
        (DIE + "prior: [1, 2, 3]", (2, 8), "list of rows"),
        ("support: [1, 2, 3]", (1, 10), "name the variable"),
        ("support: {table: people.csv, where: w > 1}", (1, 30), "unknown key `where`"),
        (DIE + "regularize: {l2: 1}", (2, 1), "nothing to cover"),
        (DIE + "statistics: fermi-dirac", (2, 1), "need `total`"),
        ("title: t", (1, 1), "`support` is missing"),
    ],
)
def test_refusals(text, place, says):
    assert_refused(text, place, says)


def test_a_broken_document_hides_no_other():
    found = solutions(f"{DIE}---\nsupport: [\n---\n{DIE}prior: y\n---\n{MEAN}")
    assert [each.status for each in found] == ["solved", "invalid", "invalid", "solved"]
    assert found[2].diagnostics[0].position.line == 6


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


TOO_MUCH = {
    "aliases": ALIASES,
    "nodes": "a: [" + "1," * 5_000_001 + "]",
    "depth": "a: " + "[" * 101 + "]" * 101,
    "great depth": "a: " + "[" * 100_000,
    "size": "#" * (2**24 + 1),
}


@pytest.mark.parametrize("text", TOO_MUCH.values(), ids=TOO_MUCH)
def test_limits(text):
    [solution] = solutions(text)
    assert (solution.status, solution.diagnostics[0].code) == ("invalid", "limit")

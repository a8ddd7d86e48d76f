"""Every kind of problem, against refits that know nothing of `design`."""

import numpy as np
import pytest

from tests.design.sampled import DESIGN, by_differences, by_dropping, errors_of, sample, solved

SEX = "{margin: sex, target: {f: 0.55, m: 0.45}}"
EDU = "{margin: edu, target: {low: 0.3, mid: 0.4, top: 0.3}}"
MEANS = """queries:
  mean: E[spend]
  ratio: E[spend | sex = "f"] / E[spend | sex = "m"]
  sum: Total[spend]
"""
FINITE = "support: {sex: [f, m], edu: [low, mid, top], owns: [0, 1]}\n"


def constraints(*items):
    return "constraints:\n" + "".join(f"- {item}\n" for item in items)


# With each, how many multipliers are not unique.
KINDS = {
    "no constraints": (MEANS, 0),
    "raking": (constraints(SEX, EDU, "E[age] = 50") + MEANS, 5),
    "figures": (
        constraints(SEX, "E[age] ~ normal(48, 2)", "Total[owns] ~ normal(600, 30)")
        + """queries:
  sd: SD[spend]
  correlation: Corr[spend, age | owns = 1]
  later: log(sd) * correlation
  h: entropy
  divergence: kl
  size: ess
  women: ess(sex = "f")
  misfit: chi2
  mixing: entropy(edu | sex)
  tail: cvar(spend, 0.8)
  raw: E[spend] - observed(E[spend]) + observed(Total[owns]) / total
  inside: E[total * (age - E[age])^3]
""",
        2,
    ),
    "a default total": (constraints("Total[age] = 60000", "Total[owns] + 3 * E[age] = 750") + MEANS, 0),
    "a stated total": ("total: 1500\n" + constraints("Total[age] = 74000") + MEANS, 0),
    "a total from a margin": (constraints("{margin: sex, target: {f: 700, m: 600}}") + MEANS, 2),
    "caps": ("weight_ratio: {min: 0.6, max: 1.3}\n" + constraints(SEX, "E[age] = 51") + MEANS, 2),
    "caps and a total": ("total: 1250\nweight_ratio: {min: 0.75, max: 1.3}\n" + constraints("E[age] = 51") + MEANS, 0),
    "intervals": (constraints("E[age] <= 45", "E[owns] >= 0.1", "0.8 <= P(owns = 1 | sex = 'f') <= 0.9") + MEANS, 0),
    "an empty cell": (constraints("{margin: edu, target: {low: 0, mid: 0.5, top: 0.5}}", "E[age] = 50") + MEANS, 3),
    "a fixed multiplier": (constraints("lambda[age] = 0.01", "E[owns] = 0.6") + MEANS, 0),
    "by": (constraints("{margin: sex, by: edu, target: {f: 0.6, m: 0.4}}") + MEANS, 6),
    "by, loosely": (
        constraints(
            "{margin: sex, by: edu, target: {f: 70, m: 30}, within: 2}",
            "{margin: owns, by: edu, target: {0: 0.3, 1: 0.7}, sigma: 0.05}",
        )
        + MEANS,
        None,
    ),
    "some cells observed": (
        constraints("{margin: edu, by: sex, target: {low: observed, mid: 0.7, top: 0.3}}", "E[age] = 50") + MEANS,
        6,
    ),
    "controls like the treated": (
        "where: owns = 0\ndata: {where: owns = 1}\nfeatures: {z: '(age - observed(E[age])) / observed(SD[age])'}\n"
        + constraints("E[z] = 0", "E[z^2] = 1", "{margin: sex, target: observed}")
        + "queries: {effect: 'observed(E[spend]) - E[spend]', skew: 'E[z^3]'}",
        2,
    ),
    "non-response": (
        "where: spend > 30\nweight_ratio: {max: 1.2}\n"
        + constraints("{margin: sex, target: observed}", "E[age] = observed")
        + MEANS,
        2,
    ),
    "a total that observes, with caps": (
        "total: observed(Total[1]) + 50\nweight_ratio: {max: 1.3}\n" + constraints("E[age] = 52") + MEANS,
        0,
    ),
    "cells observed by group": (
        "where: owns = 0\ndata: {where: owns = 1}\n" + constraints("{margin: edu, by: sex, target: observed}") + MEANS,
        6,
    ),
    "targets that observe": (
        "where: owns = 0\n"
        + constraints("{margin: sex, target: {f: 'observed(P(sex = \"f\"))', m: 'observed(P(sex = \"m\"))'}}")
        + MEANS,
        2,
    ),
    "balance": (
        constraints("{balance: [age, edu], by: owns, to: owns = 1}")
        + "queries: {effect: 'E[spend | owns = 1] - E[spend | owns = 0]', controls: 'E[spend | owns = 0]'}",
        None,
    ),
    "balance, loosely": (constraints("{balance: [age], by: owns, within: 0.02}") + MEANS, 2),
    "a prior that observes": (
        "where: owns = 0\ndata: {where: owns = 1}\nweight_ratio: {max: 'observed(E[age]) / 45'}\n"
        + constraints("E[age] = 51")
        + MEANS,
        0,
    ),
    "missing answers": (
        "features: {told: 'age // 50 if spend > 20 else 0 / 0'}\n"
        + constraints("{margin: told, target: {0: 0.6, 1: 0.4}, missing: ignore}")
        + MEANS,
        2,
    ),
    "groups of free size": (
        constraints("{margin: sex, by: owns, target: {f: 0.6, m: 0.4}}", "E[owns] <= 0.3") + MEANS,
        4,
    ),
    "a ratio, and a mix of variances": (
        constraints("E[spend] / E[age] = 1.05", "E[age] = observed(E[age]) - 1", "Var[age] + 10 * E[owns] = 150")
        + MEANS,
        0,
    ),
    "a floor on a spread": (constraints("SD[age] >= 15") + MEANS, 0),
    "a free total": (
        "total: free\n"
        + constraints("Total[age] = 70000", "Total[owns] ~ normal(700, 30)", SEX, "E[spend] = 1.1 * observed")
        + MEANS
        + "  people: total\n  misfit: chi2\n  divergence: kl\n  size: ess\n",
        2,
    ),
    "a free total, capped": (
        "total: free\nweight_ratio: {max: 1.5}\n"
        + constraints("Total[age] = 82000", "{balance: [spend], by: sex}")
        + MEANS,
        2,
    ),
    "households across clusters": (
        "same_ratio: home\n" + constraints(SEX, "E[age | owns = 1] = observed(E[age])", "lambda[spend] = 0.01") + MEANS,
        2,
    ),
    "households, capped, of free total": (
        "same_ratio: home\ntotal: free\nweight_ratio: {min: 0.6}\n"
        + constraints("Total[age] = 55000", "E[owns] = 0.57")
        + MEANS,
        0,
    ),
    "log-linear": (
        FINITE
        + constraints(
            "{margin: [sex, edu], target: observed}", "E[owns] = observed", "P(owns = 1 | sex = 'f') = observed"
        )
        + "queries: {cell: 'P(owns = 1 and edu = \"top\")', h: entropy, gap: 'entropy - observed(entropy)'}",
        6,
    ),
    "spreads": (
        "support: {age: 0..100 step 0.1}\n"
        + constraints("E[age] = observed", "SD[age] = observed")
        + "queries: {old: P(age > 65)}",
        0,
    ),
    "logistic regression": (
        "support: {owns: [0, 1]}\ngiven: [age, sex]\n"
        + constraints("E[owns * v] = observed for v in [1, age, sex = 'f']")
        + "queries: {old: 'P(owns = 1 | age > 60)', h: entropy, divergence: kl}",
        0,
    ),
    "penalised regression": (
        "support: {owns: [0, 1]}\ngiven: [age, edu]\nregularize: {l1: 2, l2: 50}\n"
        + constraints("E[owns] = observed", "E[owns * age] = observed", "{margin: [edu, owns], target: observed}")
        + "queries: {old: 'P(owns = 1 | age > 60)'}",
        0,
    ),
    "fermions": ("statistics: fermi-dirac\ntotal: 500\n" + constraints("E[age] = 48") + MEANS, 0),
    "a gamma density": (
        "support: {spend: real 0..inf}\n"
        + constraints("E[spend] = observed", "E[log(spend)] = observed")
        + "queries: {much: P(spend > 100), h: entropy}",
        0,
    ),
    "a normal": (
        "support: {age: real, spend: real}\n"
        + constraints(
            "E[v] = observed for v in variables", "Var[v] = observed for v in variables", "Corr[age, spend] = observed"
        )
        + "queries: {much: P(spend > age + 20)}",
        0,
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("method", "oracle"), [("linearised", by_differences), ("jackknife", by_dropping)])
def test_errors_are_those_of_refits(kind, method, oracle):
    (text, not_unique), table = KINDS[kind], sample()
    solution = solved(text, table, {**DESIGN, "method": method})
    found, expected = errors_of(solution), oracle(text, table)
    known = ~np.isnan(found)
    assert known[: len(solution.queries)].all(), solution.diagnostics
    assert not_unique in (None, np.count_nonzero(~known))
    assert found[known] == pytest.approx(expected[known], rel=2e-5, abs=1e-9)
    assert (solution.design.method, solution.design.df) == (method, 5)

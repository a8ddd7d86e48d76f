"""Whatever a file holds, it gets an answer or an explanation, and never an internal error."""

import io
import json
import re

from hypothesis import given
from hypothesis import strategies as st

from maxent_cli.problem.schema import DataSection, MarginItem, ProblemSchema
from maxent_cli.report.json_lines import JsonLines
from tests.fuzzing import fuzz
from tests.model.solving import solutions

SOUND = [
    """params: {n: 4, label: en}
support:
  x: 0..n step 1
  w: [dans, en]
where: x > 0 or w = label
prior: 1 / factorial(x)
features:
  f: x^2 if w = "en" else 0
constraints:
  - mean: E[x] = 2
  - Var[x] <= 1.5
  - P(x = k | w = "en") >= 0.01 for k in [1, 2]
  - E[f] ~ normal(2, 0.5)
queries:
  q: quantile(x, 0.5) + Corr[x, f]
expect:
  - q = 2 +- 1
""",
    """support: {table: people.csv, encoding: utf-8}
prior: w
total: 1000
weight_ratio: {min: 1, max: 500}
data: {where: w > 0, weight: w}
constraints:
  - margin: sex
    target: {f: 0.5, m: 0.5, r: observed}
    by: wave
    within: 0.1
  - margin: [wave, sex]
    target: waves.csv
    sigma: 20
  - E[net_pay] = observed +- 1
""",
    """support: {sex: observed}
data: people.csv
given: [wave, treated]
regularize: {l1: 0.1, l2: 1}
constraints:
  - margin: [sex, wave]
    target: observed
    min_count: 1
  - E[treated * (sex = c)] = observed for c in levels(sex)
""",
    """support:
  - {level: 1s, x: 0, g: 2}
  - {level: 2s, x: 1/2, g: 6}
prior: g
total: 3
statistics: fermi-dirac
constraints:
  - lambda[x] = -2
  - P(x > k) <= 1 - share for k, share in "points.csv"
""",
    """params: {n: 3, c: '"s[2]"'}
support:
  s[1..n]: [-1, 1]
  a[0..1, 1..1]: 0..1
where: any(v = 1 for v in s) or a[0, 1]
features:
  m: sum(s[i] * s[j] for i in 1..n for j in i + 1..n if j != 2)
constraints:
  - E[s[i] * s[i + 1]] ~ normal(0.1 * i, 0.5) for i in 1..n - 1
  - sum(E[v] for v in columns("a*")) = 0.8
  - E[u * v] <= 0.9 for u, v in pairs(s)
queries:
  h: entropy(m, column(c) | s[1]) + cvar(m, 0.5) + chi2
  g: P(all(s[i] = k for i in [1, 2])) for k in levels(s[1]) if k > 0
""",
    """support: observed
data: {table: [{u: 1, v: a, w: 2}, {u: 0, v: b, w: 1}], weight: w}
constraints:
  - P(v = c) = observed for c in levels(v)
queries:
  h: entropy - observed(entropy)
""",
]
WORD = re.compile(r"[\w.]+|\s+|.")
SECTIONS = (ProblemSchema, MarginItem, DataSection)
KEYS = [*(key for section in SECTIONS for key in section.model_fields), "min", "max", "l2", "x", "sex", "f", "1"]
ODD = [
    "",
    "0",
    "-1",
    "1e308",
    "1e-320",
    "inf",
    ".nan",
    "~",
    "true",
    "&a ",
    "*a",
    "<<: ",
    "---\n",
    "? ",
    "\0",
    "é",
    "[]",
]
WORDS = sorted({*KEYS, *ODD, *WORD.findall("".join(SOUND))})
PHRASES = sorted({line.split(": ")[-1].strip(" -") for text in SOUND for line in text.splitlines()})


@st.composite
def mutated(draw):
    words = WORD.findall(draw(st.sampled_from(SOUND)))
    for _ in range(draw(st.integers(1, 3))):
        # Most changes to spaces and punctuation get no further than the YAML parser.
        among = [at for at, word in enumerate(words) if word[:1].isalnum()] if draw(st.integers(0, 3)) else None
        words[draw(st.sampled_from(among or range(len(words))))] = draw(st.sampled_from(WORDS + PHRASES))
    return "".join(words)


structures = st.recursive(
    st.sampled_from([None, 2, 0.5, True, *KEYS, *ODD, *PHRASES]),
    lambda parts: st.lists(parts, max_size=3) | st.dictionaries(st.sampled_from(KEYS), parts, max_size=3),
    max_leaves=8,
)
margins = st.fixed_dictionaries({"margin": st.sampled_from(["x", "sex", ["sex", "wave"]]), "target": structures})


@st.composite
def structured(draw):
    problem = {"support": draw(st.sampled_from([{"x": "1..3"}, "people.csv"]))}
    problem["constraints"] = draw(st.lists(margins | st.sampled_from(PHRASES), max_size=2))
    return json.dumps(
        problem | draw(st.dictionaries(st.sampled_from([*ProblemSchema.model_fields]), structures, max_size=2))
    )


def test_the_files_to_mutate_are_sound():
    assert [solution.status for text in SOUND for solution in solutions(text)] == ["solved"] * len(SOUND)


@fuzz
@given(mutated() | structured())
def test_fuzz_any_file(text):
    for solution in solutions(text):
        assert "internal" not in [found.code for found in solution.diagnostics], solution.diagnostics
        assert solution.status == "solved" or solution.diagnostics
        JsonLines(printed := io.BytesIO(), with_distribution=True).add(solution)
        assert json.loads(printed.getvalue())["status"] == solution.status

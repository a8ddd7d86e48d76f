"""Means given conditions whose probability may be far below what a float holds, as constraints and as queries."""

import numpy as np
from scipy.special import gammaln, softmax

from maxent_cli.results.solution import Solution
from tests.soak.case import Case, feasible, log_uniform


def far_tail(seed: int) -> Case:
    random = np.random.default_rng(seed)
    x = np.arange(int(log_uniform(random, 200, 3000)) + 1.0)
    priors = {"1": 0 * x, "1 / factorial(x)": -gammaln(x + 1), "exp(-x^2 / 200)": -(x**2) / 200}
    prior = str(random.choice(list(priors)))
    slope = -log_uniform(random, 0.3, 3) if prior == "1" else random.choice([0, random.uniform(-1, 2)])
    log_p, statements = priors[prior] + slope * x, []
    cuts = np.sort(random.choice(np.arange(20, len(x) - 20, 10), 3, replace=False))
    # Each condition is a window or an open tail. Its target and multiplier come from a tilt of the tail.
    conditions = {f"x > {cut}": x > cut for cut in cuts[:2]}
    conditions[f"{cuts[2]} < x <= {cuts[2] + 9}"] = (x > cuts[2]) & (x <= cuts[2] + 9)
    chosen = [text for text in conditions if random.random() < 0.5]
    tilts = {text: random.uniform(-1, 1) * min(abs(slope) or 1, 1) / 4 for text in chosen}
    targets = dict.fromkeys(chosen, 0.0)
    for text in reversed(chosen):  # inner tails first: the outer ones' tilts then hold on them too
        given = conditions[text]
        tilted = log_p + sum(tilts[outer] * x for outer in chosen if conditions[outer][given].all())
        targets[text] = float(softmax(tilted[given]) @ x[given])
        log_p = log_p + tilts[text] * (x - targets[text]) * given
        tilts[text], signs = 0.0, ["=", ">=" if tilts[text] > 0 else "<="]
        statements.append(f"E[x | {text}] {random.choice(signs)} {targets[text]!r}")
    if slope:
        statements.append(f"E[x] = {float(softmax(log_p) @ x)!r}")
    queries = {f"q{at}": f"E[x^2 | {text}]" for at, text in enumerate(conditions)}
    queries |= {f"v{at}": f"Var[x | {text}]" for at, text in enumerate(conditions)}

    def why_wrong(solution: Solution) -> str | None:
        for at, (text, given) in enumerate(conditions.items()):
            p = softmax(log_p[given])
            truths = {f"q{at}": p @ x[given] ** 2, f"v{at}": p @ (x[given] - p @ x[given]) ** 2}
            for name, truth in truths.items():
                if (value := solution.queries[name].value) is None or abs(value - truth) > 1e-6 * truth + 1e-11:
                    return f"`{queries[name]}` is {value}, not {truth}"
            row = len(chosen) - 1 - chosen.index(text) if text in chosen else None
            if row is not None and not abs(solution.constraints.achieved[row] / targets[text] - 1) < 1e-9:
                return f"the mean given {text} is reported as {solution.constraints.achieved[row]}"
        return None

    mapping = {"support": {"x": f"0..{len(x) - 1}"}, "prior": prior, "constraints": statements, "queries": queries}
    return feasible(f"prior {prior}, {len(chosen)} conditions", mapping, why_wrong)

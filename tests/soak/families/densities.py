"""Densities of one variable. The multipliers are drawn first, and a fixed fine rule gives the targets."""

import numpy as np
from scipy.special import expit, softmax

from maxent_cli.results.solution import Solution
from tests.soak.case import Case, feasible, log_uniform

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(20)


def density(seed: int) -> Case:
    random = np.random.default_rng(seed)
    # In z, the variable in its own scale: the domain, and how far the mass can go.
    domain, (left, right) = [("0..1", (0, 1)), ("0..inf", (0, 40)), ("", (-16, 16))][random.integers(3)]
    scale = 10.0 ** int(random.integers(-4, 5)) if random.random() < 0.5 else 1.0
    corner, step = (round(float(each), 2) for each in random.uniform(0.1, 0.9, 2))
    width = float(f"{log_uniform(random, 1e-3, 0.3):.1g}")
    cuts = np.concatenate([np.linspace(left, right, 300), [corner], step + width * np.linspace(-25, 25, 101)])
    cuts = np.unique(cuts.clip(left, right))
    halves = np.diff(cuts)[:, None] / 2
    z, log_weights = (cuts[:-1, None] + halves * (_NODES + 1)).ravel(), np.log(halves * _WEIGHTS).ravel()
    features = {
        "z": z,
        f"abs(z - {corner})": np.abs(z - corner),
        f"z > {corner}": 1.0 * (z > corner),
        f"tanh((z - {step}) / {width})": 2 * expit(2 * (z - step) / width) - 1,
        "sin(3 * z)": np.sin(3 * z),
        "log(1 + z^2)": np.log1p(z**2),
    }
    multipliers = {text: random.uniform(-1.5, 1.5) for text in features if random.random() < 0.35}
    # The highest power keeps the tails in.
    power = int(random.choice([2, 4]))
    features[f"z^{power}"], multipliers[f"z^{power}"] = z**power, -random.uniform(0.5, 3)
    p = softmax(log_weights + sum(multiplier * features[text] for text, multiplier in multipliers.items()))
    statements = [
        f"E[{text}] {random.choice(['=', '=', '>=' if multiplier > 0 else '<='])} {float(p @ features[text])!r}"
        for text, multiplier in multipliers.items()
    ]
    truths = {"cube": (f"E[(z - {corner})^3]", p @ (z - corner) ** 3), "share": (f"P(z < {step})", p @ (z < step))}

    def why_wrong(solution: Solution) -> str | None:
        for name, (text, truth) in truths.items():
            if (value := solution.queries[name].value) is None or abs(value - truth) > 1e-6 * max(abs(truth), 0.1):
                return f"`{text}` is {value}, not {truth}"
        return None

    mapping = {
        "support": {"x": f"real {domain.replace('1', repr(scale))}".strip()},
        "features": {"z": f"x / {scale!r}"},
        "constraints": statements,
        "queries": {name: text for name, (text, _) in truths.items()},
    }
    return feasible(f"real {domain}: {', '.join(multipliers)}", mapping, why_wrong)

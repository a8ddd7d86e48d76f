"""Ising models: one whose feature matrix is far larger than the memory allowed, and one written as a long loop."""

import itertools
import math
from pathlib import Path

import numpy as np

from tests.benchmarks.answers import judge, moments, printed_multipliers, saved, tilt
from tests.benchmarks.case import Case, Inputs, Quality, Side
from tests.benchmarks.process import maxent, script
from tests.benchmarks.rows import dense


def case(inputs: Inputs) -> Case:
    count = round(math.log2(inputs.size(2**20, least=64)))
    # In the support's order: the last spin varies fastest.
    spins = 2 * np.indices([2] * count, dtype=np.int8).reshape(count, -1) - 1
    terms = [term for size in (1, 2) for term in itertools.combinations(range(count), size)]
    features = np.column_stack([spins[list(term)].prod(axis=0, dtype=np.int8) for term in terms])
    targets = moments(features, tilt(features, inputs.rng.normal(0, 0.6 / math.sqrt(count), len(terms))))

    products = [" * ".join(f"s{index}" for index in term) for term in terms]
    problem = {
        "support": {f"s{index}": [-1, 1] for index in range(count)},
        "constraints": [f"E[{product}] = {target}" for product, target in zip(products, targets, strict=True)],
    }
    files = dense.save_as_arrays(inputs, features), inputs.write_json("targets.json", targets.tolist())
    peer = Side(
        "Textbook Newton on the ready-made matrix, call only",
        script("textbook_newton", *files),
        lambda output: judge(features, targets, saved(output)),
    )
    ours = dense.solve_to_multipliers(inputs, problem, features, targets)
    return Case(f"{count} spins, {len(terms)} features", ours, (peer,), goal=10, memory_goal_bytes=300e6)


def long_chain(inputs: Inputs) -> Case:
    """Along an open chain, each coupling is the inverse tanh of its own correlation."""
    count, correlation = inputs.size(100_000, least=40), 0.6
    problem = {
        "support": {f"s[1..{count}]": [-1, 1]},
        "constraints": [f"E[s[i] * s[i + 1]] = {correlation} for i in 1..{count - 1}"],
    }

    def check(output: Path) -> Quality:
        misses = np.tanh(printed_multipliers(output)) - correlation
        return Quality(float(np.abs(misses).max()) / math.sqrt(1 - correlation**2))

    ours = Side("maxent", maxent("solve", inputs.write_problems(problem), "--json", "--summary"), check)
    return Case(f"A chain of {count:,} spins, from one `for`", ours, (), goal=1, seconds_goal=20)

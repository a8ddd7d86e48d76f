"""An Ising model, whose feature matrix is far larger than the memory that maxent is allowed."""

import itertools
import math

import numpy as np

from tests.benchmarks.answers import judge, moments, saved, tilt
from tests.benchmarks.case import Case, Inputs, Side
from tests.benchmarks.process import script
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
    return Case(f"{count} spins, {len(terms)} features", ours, (peer,), goal=5, memory_goal_bytes=300e6)

"""Classifiers p(y | x), from well-posed to separable, with no penalty, L1 or L2."""

import numpy as np
from scipy.special import softmax

from maxent_cli.results.solution import Solution
from tests.soak.case import Case, feasible, log_uniform


def conditional(seed: int) -> Case:
    random = np.random.default_rng(seed)
    rows, classes, count = int(log_uniform(random, 12, 1000)), int(random.integers(2, 5)), int(random.integers(1, 5))
    inputs = random.standard_normal((rows, count))
    inputs[:, 1:] = np.where(random.random(count - 1) < 0.5, inputs[:, 1:] > 1, inputs[:, 1:])
    signal = inputs @ random.normal(0, random.choice([0.3, 2, 20]), (count, classes))
    y = np.append(np.arange(classes), (signal + random.gumbel(size=signal.shape)).argmax(axis=1)[classes:])
    inputs = inputs[np.argsort(inputs[:, 0], kind="stable")] if random.random() < 0.1 else inputs
    inputs = inputs * 10.0 ** random.integers(-2, 4, count)
    names = [f"x{at}" for at in range(count)]
    penalty = [{}, {}, {"l2": log_uniform(random, 1e-6, 1)}, {"l1": log_uniform(random, 1e-3, 1)}][random.integers(4)]
    mapping = {
        "support": {"y": f"0..{classes - 1}"},
        "data": {"table": dict(zip(names, inputs.T, strict=True)) | {"y": y}},
        "given": names,
        "constraints": [f"E[{name} * (y = {c})] = observed" for name in ["1", *names] for c in range(classes)],
    } | ({"regularize": penalty} if penalty else {})
    design = np.column_stack([np.ones(rows), inputs])

    def why_wrong(solution: Solution) -> str | None:
        listing, stated = solution.distribution, solution.constraints
        first = listing.column("x0", slice(None))[::classes]
        p = solution.p.reshape(-1, classes)[np.argsort(first)][np.argsort(np.argsort(inputs[:, 0]))]
        multipliers = stated.multipliers.reshape(-1, classes)
        surplus = design.T @ (np.eye(classes)[y] - p) / rows
        # What the penalty lets each mean miss by is read from the answer's table, so its units do not matter here.
        room, sigma = (stated.high - stated.low).reshape(surplus.shape) / 2, np.nan_to_num(stated.sigma)
        held = np.nan_to_num(multipliers)
        wanted = np.where(held == 0, np.clip(surplus, -room, room), np.sign(held) * room)
        wanted += sigma.reshape(surplus.shape) ** 2 * held
        if (np.abs(surplus - wanted) > 1e-9 * np.abs(design).mean(axis=0)[:, None]).any():
            return "the likelihood's gradient is not 0"
        if solution.boundary:
            return "a class of the data is ruled out" if not p[np.arange(rows), y].all() else _form_on_a_face(p, design)
        return None if np.allclose(p, softmax(design @ multipliers, axis=1), 1e-6, 1e-290) else "p has not the form"

    return feasible(f"{rows} rows, {classes} classes, {penalty or 'no penalty'}", mapping, why_wrong)


def _form_on_a_face(p: np.ndarray, design: np.ndarray) -> str | None:
    """Among the classes that a row keeps, the log odds are linear in the inputs."""
    rows, others = np.nonzero(p > 1e-290)
    best, unit = p.argmax(axis=1)[rows], np.eye(p.shape[1])
    terms = (design / np.abs(design).max(axis=0).clip(1e-300))[rows, :, None] * (unit[others] - unit[best])[:, None]
    terms, odds = terms.reshape(len(rows), -1), np.log(p[rows, others] / p[rows, best])
    return None if np.allclose(terms @ np.linalg.lstsq(terms, odds)[0], odds, atol=1e-6) else "p has not the form"

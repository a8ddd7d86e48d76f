"""Supports too large to list: overlapping margins, a lattice and a network. And the largest that is listed."""

import itertools
import math
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.special import expit

from tests.benchmarks.answers import printed_multipliers, saved
from tests.benchmarks.case import Case, Inputs, Quality, Side
from tests.benchmarks.process import SCRIPTS, Command, maxent

# mbi brings JAX with it, so it has an environment of its own. This names that one's interpreter.
MBI_PYTHON = "MBI_PYTHON"


def _solve(inputs: Inputs, problem: dict) -> Command:
    return maxent("solve", inputs.write_problems(problem), "--json", "--summary")


def _ours(inputs: Inputs, problem: dict, misses: Callable[[np.ndarray], np.ndarray]) -> Side:
    """`misses` takes the multipliers to each residual over its feature's spread."""

    def check(output: Path) -> Quality:
        return Quality(float(np.abs(misses(np.nan_to_num(printed_multipliers(output), nan=-800))).max()))

    return Side("maxent", _solve(inputs, problem), check)


def _write_table(inputs: Inputs, name: str, headers: list[str], rows: np.ndarray, form: str = "%d") -> Path:
    np.savetxt(path := inputs.folder / name, rows, form, ",", header=",".join(headers), comments="")
    return path


def margins(inputs: Inputs) -> Case:
    rng, count = inputs.rng, 24
    sizes, rows = rng.integers(2, 8, count), np.zeros((inputs.size(40_000, least=2000), count), int)
    pairs = [(int(rng.integers(max(0, at - 4), at)), at) for at in range(1, count)]
    others = [pair for pair in itertools.combinations(range(count), 2) if pair not in pairs]
    pairs += [others[at] for at in rng.choice(len(others), 34 - len(pairs), replace=False)]
    for at, size in enumerate(sizes):
        scores = sum(rng.normal(0, 0.6, (sizes[parent], size))[rows[:, parent]] for parent, own in pairs if own == at)
        rows[:, at] = (scores + rng.gumbel(size=(len(rows), size))).argmax(axis=1)
    tables = [np.histogram2d(rows[:, a], rows[:, b], [np.arange(sizes[at] + 1) for at in (a, b)])[0] for a, b in pairs]
    targets = np.concatenate([table.ravel() for table in tables]) / len(rows)

    def misses(found: np.ndarray) -> np.ndarray:
        return (found - targets) / np.maximum(2 * targets * (1 - targets), 1 / len(rows))

    def fitted(multipliers: np.ndarray) -> np.ndarray:
        pieces = np.split(np.exp(multipliers), np.cumsum([table.size for table in tables]))
        factors = [each for at, table in enumerate(tables) for each in (pieces[at].reshape(table.shape), pairs[at])]
        sums = [np.einsum(*factors, pair, optimize=("greedy", 2**26)) for pair in pairs]
        return np.concatenate([own.ravel() / own.sum() for own in sums])

    data = _write_table(inputs, "rows.csv", [f"v{at}" for at in range(count)], rows)
    problem = {
        "support": {f"v{at}": f"0..{size - 1}" for at, size in enumerate(sizes)},
        "data": data.name,
        "constraints": [{"margin": [f"v{a}", f"v{b}"], "target": "observed"} for a, b in pairs],
    }
    peers = ()
    if python := os.environ.get(MBI_PYTHON):
        command = python, SCRIPTS / "mbi_margins.py", data, inputs.write_json("pairs.json", pairs)
        peers = (Side("mbi, to 1e-6", command, lambda output: Quality(float(np.abs(misses(saved(output))).max()))),)
    ours = _ours(inputs, problem, lambda multipliers: misses(fitted(multipliers)))
    return Case(f"{count} variables, 34 margins, {len(rows):,} rows", ours, peers, goal=10, seconds_goal=1.1)


def _lattice_means(side: int, terms: list[tuple[int, ...]], multipliers: np.ndarray) -> np.ndarray:
    """By a transfer matrix that adds one site at a time. A state holds the latest spin of each column."""
    spins = 2.0 * (np.arange(2**side) >> np.arange(side)[:, None] & 1) - 1
    weight_of = dict(zip(terms, multipliers, strict=True))

    def steps(site: int) -> tuple[np.ndarray, dict[tuple[int, ...], np.ndarray]]:
        """For each new state, and for the replaced spin being the same or flipped: the old state, and the terms."""
        column, old = site % side, np.array([[1.0], [-1.0]]) * spins[site % side]
        values = {(site,): spins[column], (site - 1, site): spins[column - 1] * spins[column]}
        values[site - side, site] = old * spins[column]
        return np.arange(2**side) ^ np.array([[0], [1 << column]]), {t: v for t, v in values.items() if t in weight_of}

    def weights(values: dict) -> np.ndarray:
        return np.exp(sum(weight_of[term] * own for term, own in values.items()))

    forward, means = [np.ones(2**side)], {}
    for site in range(side**2):
        before, values = steps(site)
        forward.append((own := (forward[-1][before] * weights(values)).sum(axis=0)) / own.sum())
    backward = np.ones(2**side)
    for site in reversed(range(side**2)):
        before, values = steps(site)
        onward = np.broadcast_to(weights(values) * backward, before.shape)
        joint = forward[site][before] * onward
        means |= {term: (joint * own).sum() / joint.sum() for term, own in values.items()}
        backward = np.bincount(before.ravel(), onward.ravel() / onward.sum())
    return np.array([means[term] for term in terms])


def lattice(inputs: Inputs) -> Case:
    side = max(3, 14 + round(math.log2(inputs.scale)))
    sites = range(side**2)
    terms = [(at,) for at in sites] + [(at - 1, at) for at in sites if at % side]
    terms += [(at - side, at) for at in sites[side:]]
    targets = _lattice_means(side, terms, inputs.rng.normal(0, 0.3, len(terms)))
    products = (" * ".join(f"s[{at // side + 1}, {at % side + 1}]" for at in term) for term in terms)
    problem = {
        "support": {f"s[1..{side}, 1..{side}]": [-1, 1]},
        "constraints": [f"E[{product}] = {target}" for product, target in zip(products, targets, strict=True)],
    }
    ours = _ours(inputs, problem, lambda found: (_lattice_means(side, terms, found) - targets) / (1 - targets**2))
    return Case(f"A {side} × {side} Ising lattice, {len(terms)} constraints", ours, (), goal=1, seconds_goal=3)


def network(inputs: Inputs) -> Case:
    nodes = round(math.sqrt(inputs.size(300**2, least=100)))

    def degrees(multipliers: np.ndarray) -> np.ndarray:
        return expit(np.add.outer(multipliers, multipliers)).sum(axis=1) - expit(2 * multipliers)

    targets = degrees(inputs.rng.normal(-1.5, 0.8, nodes))
    rows = np.column_stack([np.arange(1, nodes + 1), targets])
    table = _write_table(inputs, "degrees.csv", ["i", "degree"], rows, "%.17g")
    edge = "edge[(max(i, j) - 1) * (max(i, j) - 2) / 2 + min(i, j)]"
    problem = {
        "support": {f"edge[1..{math.comb(nodes, 2)}]": "0..1"},
        "constraints": [f'E[sum({edge} for j in 1..{nodes} if j != i)] = degree for i, degree in "{table.name}"'],
    }
    ours = _ours(inputs, problem, lambda found: (degrees(found) - targets) / np.sqrt(targets))
    return Case(f"A network of {nodes} nodes from its degrees", ours, (), goal=1, seconds_goal=3)


def shared_input_spikes(rng: np.random.Generator, count: int) -> np.ndarray:
    shared = rng.normal(size=(50_000, 1)) * rng.uniform(0.3, 0.8, count)
    return (shared + rng.normal(size=shared.shape) > rng.uniform(0.8, 1.6, count)).astype(float)


def pairwise_problem(inputs: Inputs, spikes: np.ndarray) -> dict:
    count = spikes.shape[1]
    return {
        "support": {f"n[1..{count}]": "0..1"},
        "data": _write_table(inputs, "spikes.csv", [f"n{at + 1}" for at in range(count)], spikes).name,
        "constraints": ["E[v] = observed for v in n", "E[u * v] = observed for u, v in pairs(n)"],
    }


def neurons(inputs: Inputs) -> Case:
    count = round(math.log2(inputs.size(2**25, least=64)))
    spikes = shared_input_spikes(inputs.rng, count)
    upper = np.triu_indices(count, 1)

    def in_order(second_moments: np.ndarray) -> np.ndarray:
        return np.append(np.diag(second_moments), second_moments[upper])

    def fitted(multipliers: np.ndarray) -> np.ndarray:
        """With the outcomes as a matrix: the first half of the neurons × the second."""
        couplings, half = np.diag(multipliers[:count]), count // 2
        couplings[upper] = multipliers[count:]
        left, right = (1.0 * (np.arange(2**size)[:, None] >> np.arange(size) & 1) for size in (half, count - half))
        p = left @ couplings[:half, half:] @ right.T
        p += (left @ couplings[:half, :half] * left).sum(axis=1)[:, None]
        p += (right @ couplings[half:, half:] * right).sum(axis=1)
        p /= np.exp(p, out=p).sum()
        across = left.T @ p @ right
        blocks = [[left.T * p.sum(axis=1) @ left, across], [across.T, right.T * p.sum(axis=0) @ right]]
        return in_order(np.block(blocks))

    targets = in_order(spikes.T @ spikes / len(spikes))
    problem = pairwise_problem(inputs, spikes)
    ours = _ours(inputs, problem, lambda found: (fitted(found) - targets) / (2 * targets * (1 - targets)))
    return Case(f"All pairs of {count} neurons, exactly", ours, (), goal=1, seconds_goal=30)


def chain(inputs: Inputs, length: int) -> Command:
    rows = np.column_stack([np.arange(1, length), inputs.rng.uniform(0.2, 0.8, length - 1)])
    table = _write_table(inputs, "links.csv", ["i", "link"], rows, "%.6g")
    constraints = [f'E[s[i] * s[i + 1]] = link for i, link in "{table.name}"', "E[v] = 0.1 for v in s"]
    return _solve(inputs, {"support": {f"s[1..{length}]": [-1, 1]}, "constraints": constraints})

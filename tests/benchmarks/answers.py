"""Reads answers back and judges them, with no help from the code that gave them."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.special import entr, softmax

from tests.benchmarks.case import Quality

BLOCK_ROWS = 50_000


def printed(output: Path) -> list[dict]:
    with (output / "stdout").open() as lines:
        return [json.loads(line) for line in lines]


def printed_multipliers(output: Path) -> np.ndarray:
    return np.array([constraint["lambda"] for constraint in printed(output)[0]["constraints"]], dtype=float)


def saved(output: Path) -> np.ndarray:
    return np.load(output / "answer.npy")


def _blocks(features: np.ndarray) -> Iterator[slice]:
    """Keeps temporaries small: a matrix of spins is eight times larger as floats."""
    return (slice(start, start + BLOCK_ROWS) for start in range(0, len(features), BLOCK_ROWS))


def tilt(features: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
    return softmax(np.concatenate([features[rows] @ multipliers for rows in _blocks(features)]))


def moments(features: np.ndarray, p: np.ndarray) -> np.ndarray:
    return sum(p[rows] @ features[rows] for rows in _blocks(features))


def judge(features: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Quality:
    """The worst |Σ p (f − t)| / Σ p |f − t|, which no choice of units changes, and minus the entropy."""
    p = weights / weights.sum()
    spread = sum(p[rows] @ np.abs(features[rows] - targets) for rows in _blocks(features))
    residual = np.max(np.abs(moments(features, p) - targets) / spread)
    return Quality(float(residual), -float(entr(p).sum()))

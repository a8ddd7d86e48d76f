"""What a row of the table is made of."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from tests.benchmarks.process import Command

SHAPES = ("plain", "sorted", "rare")


@dataclass(frozen=True)
class Inputs:
    """Where a row writes its inputs, and what it makes them from."""

    folder: Path
    rng: np.random.Generator
    scale: float
    shape: str

    def size(self, usual: int, least: int = 1) -> int:
        return max(least, round(usual * self.scale))

    def write_json(self, name: str, content: object) -> Path:
        path = self.folder / name
        path.write_text(json.dumps(content))
        return path

    def write_problems(self, *problems: dict, name: str = "problem.yaml") -> Path:
        """Block style, as people write it, so that parsing costs what it would cost them."""
        path = self.folder / name
        path.write_text(yaml.safe_dump_all(problems, sort_keys=False, width=1000))
        return path


@dataclass(frozen=True)
class Quality:
    """How good an answer is, recomputed from the inputs. A lower objective is better."""

    residual: float | None = None
    objective: float | None = None


@dataclass(frozen=True)
class Side:
    name: str
    command: Command
    # Given the folder that the command ran in.
    check: Callable[[Path], Quality]
    exit_code: int = 0


@dataclass(frozen=True)
class Case:
    work: str
    ours: Side
    peers: tuple[Side, ...]
    # The least ratio of the fastest peer's time to ours.
    goal: float
    memory_goal_bytes: float | None = None
    # With this, the row needs no peer.
    seconds_goal: float | None = None
    # For an answer that is not exact: the residual that it may have.
    most_residual: float | None = None
    must_match_accuracy: bool = False
    # If so, `goal` is for the ratio of the peer's objective to ours.
    compares_objectives: bool = False

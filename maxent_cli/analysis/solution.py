"""Everything that is known about one problem once it has been tried. Field names follow the JSON output."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from maxent_cli.diagnostics import Diagnostic, Position, Status
from maxent_cli.language.labels import Column
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.tables.table import Table

if TYPE_CHECKING:
    from maxent_cli.analysis.saved_model import SavedModel

EntropyKind = Literal["shannon", "differential", "conditional", "fermi-dirac", "bose-einstein"]


@dataclass(frozen=True)
class Information:
    nats: float

    @property
    def bits(self) -> float:
        return self.nats / math.log(2)


@dataclass(frozen=True)
class Entropy(Information):
    kind: EntropyKind
    # The entropy of the uniform distribution on the same support, where there is one.
    uniform: Information | None = None


@dataclass(frozen=True)
class Constraints:
    """One entry a constraint, in file order and in the statement's own units.

    NaN stands for "does not apply", and an open end of an interval is infinite.
    `names` and `features` make their text on demand: there may be millions.
    """

    names: Sequence[str]
    features: Sequence[str]
    multipliers: Floats
    low: Floats
    high: Floats
    sigma: Floats
    achieved: Floats
    residual: Floats
    # The values under the prior alone, for a table's report; None elsewhere.
    before: Callable[[], Floats] | None = None
    # Each feature's standard deviation under the answer, to put constraints in different units side by side.
    spread: Callable[[], Floats] | None = None

    def __len__(self) -> int:
        return len(self.names)


@dataclass(frozen=True)
class Query:
    """`low` and `high` come from `--bounds`; they are infinite where nothing limits the value."""

    value: float | None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Expectation:
    statement: str
    holds: bool
    position: Position | None = None


@dataclass(frozen=True)
class Distribution:
    """One row an outcome, in support order. Of `p` and `density`, exactly one is set.

    A table keeps all its rows, and one that `where` removed has NaN in `p`, `weight`, `prior` and `ratio`.
    """

    size: int
    variables: tuple[str, ...]
    # One variable's values at the given rows, or at all. A large grid is never held as columns.
    column: Callable[[str, Indices | slice], Column]
    p: Floats | None = None
    density: Floats | None = None
    weight: Floats | None = None
    # The prior on the scale of `p` or `density`; None if the file gives none or it has no finite sum.
    prior: Floats | None = None
    ratio: Floats | None = None
    table: Table | None = None
    # For draws from a table: which of its rows these are.
    table_rows: Indices | None = None
    # The variables that are continuous; with any, the rows are a regular grid.
    continuous: tuple[str, ...] = ()
    # Beside a density: for each variable with a finite domain, value → probability.
    shares: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    # With `given`: the variables that are context, and for each row its context's number and share of the data.
    given: tuple[str, ...] = ()
    context: Indices | None = None
    context_share: Floats | None = None


@dataclass(frozen=True)
class Weights:
    ess: float
    min_ratio: float | None
    max_ratio: float | None
    # Outcomes in the support, and how many of them sit at each end of `weight_ratio`.
    outcomes: int = 0
    at_min: int = 0
    at_max: int = 0


@dataclass(frozen=True)
class Likelihood:
    n: float
    log_likelihood: float | None


@dataclass(frozen=True)
class Family:
    name: str
    parameters: Mapping[str, float | list[float] | list[list[float]]]
    scipy_call: str


@dataclass(frozen=True)
class Conflict:
    """`low` and `high` are None where they are infinite or do not apply."""

    constraints: tuple[str, ...]
    low: float | None
    high: float | None


@dataclass(frozen=True)
class SolverRun:
    method: str
    iterations: int


@dataclass(frozen=True)
class Solution:
    # None when only validation was asked for and it found nothing wrong.
    status: Status | None
    file: str | None = None
    title: str | None = None
    position: Position | None = None
    params: Mapping[str, float | str | bool] = field(default_factory=dict)
    swept: str | None = None
    boundary: bool | None = None
    entropy: Entropy | None = None
    kl: Information | None = None
    log_z: float | None = None
    alpha: float | None = None
    constraints: Constraints | None = None
    queries: Mapping[str, Query] = field(default_factory=dict)
    # A failed one is also among the diagnostics, as an error. `expect: infeasible` is the statement "infeasible".
    expect: tuple[Expectation, ...] = ()
    weights: Weights | None = None
    fit: Likelihood | None = None
    family: Family | None = None
    conflict: Conflict | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    solver: SolverRun | None = None
    # The prior's expression as written, for the fitted formula.
    prior: str | None = None
    # Every file that was read: no output may replace one.
    inputs: tuple[Path, ...] = ()
    # The costly parts, worked out on demand; None without a solution.
    tabulate: Callable[[], Distribution] | None = field(default=None, repr=False)
    # For each continuous variable, level → quantile.
    quantiles: Callable[[], Mapping[str, Mapping[float, float]]] | None = field(default=None, repr=False)
    # Draws n outcomes, a batch at a time, each as a `Distribution` that holds only their columns.
    sample: Callable[[int, np.random.Generator], Iterator[Distribution]] | None = field(default=None, repr=False)
    # With `given`: what `predict` needs, and `--save` writes.
    saved: Callable[[], SavedModel] | None = field(default=None, repr=False)

    @property
    def distribution(self) -> Distribution | None:
        return self.tabulate() if self.tabulate else None

    @property
    def p(self) -> Floats | None:
        return self.distribution.p if self.distribution else None

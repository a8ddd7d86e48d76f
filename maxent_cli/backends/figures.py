"""What an answer is reported in, whichever back end gave it. Field names follow the JSON output."""

import math
from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Literal

from maxent_cli.diagnostics import Diagnostic
from maxent_cli.language.labels import Column
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.tables.table import Table

EntropyKind = Literal["shannon", "differential", "conditional", "fermi-dirac", "bose-einstein"]


@frozen
class Information:
    """An amount of information."""

    nats: float
    # In nats, for an estimate.
    mc_error: float | None = field(default=None, kw_only=True)

    @property
    def bits(self) -> float:
        return self.nats / math.log(2)


@frozen
class Entropy(Information):
    """An answer's entropy, and which kind of entropy that is."""

    kind: EntropyKind
    # The entropy of the uniform distribution on the same support, where there is one.
    uniform: Information | None = None


@frozen
class Distribution:
    """Outcomes with their probabilities, one row each, in support order. One of `p` and `density` is set.

    A table keeps all its rows, and one that `where` removed has NaN in `p`, `weight`, `prior` and `ratio`. A batch of
    draws has only the variables.
    """

    size: int
    variables: tuple[str, ...]
    # One variable's values at the given rows, or at all. A large grid is never held as columns.
    column: Callable[[str, Indices | slice], Column]
    p: Floats | None = None
    density: Floats | None = None
    weight: Floats | None = None
    # With `integer`; and whether a file of the rows is to have each that many times.
    count: Floats | None = None
    expand: bool = False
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

    @property
    def masses(self) -> Floats:
        """`p`, or on a continuous support the density."""
        values = self.density if self.p is None else self.p
        assert values is not None
        return values


@frozen
class Weights:
    """How uneven p is: its effective size 1 / Σ p², and the ends of its ratio to the prior."""

    ess: float
    min_ratio: float | None
    max_ratio: float | None
    # Outcomes in the support, and how many of them sit at each end of `weight_ratio`.
    outcomes: int = 0
    at_min: int = 0
    at_max: int = 0


@frozen
class Family:
    """A named distribution that the answer is."""

    name: str
    parameters: Mapping[str, float | list[float] | list[list[float]]]
    scipy_call: str


@frozen
class Figures:
    """What every solution reports of its answer."""

    # Each constraint's value, in the units that the user wrote.
    achieved: Floats
    # By column: its mean, and what was taken off it to keep its digits.
    means: Floats
    centres: Floats
    entropy: Entropy
    # The divergence from the normalised prior, if that exists.
    kl: Information | None
    # None on a boundary, or where each context has its own. Under quantum statistics, −α.
    log_z: float | None
    # On a boundary, what that holds: "3 outcomes at probability 0". None elsewhere.
    held: str | None = None
    weights: Weights | None = None
    family: Family | None = None
    # The notes that only this back end can give.
    notes: tuple[Diagnostic, ...] = ()


@frozen
class Details:
    """The figures that only the text report and the plots show. Arrays are by constraint, in the user's units."""

    # Each feature's standard deviation under the answer, to put constraints in different units side by side.
    spreads: Floats
    # For a table's rows, each constraint's value under the prior alone.
    before: Floats | None = None
    # For each continuous variable, level → quantile.
    quantiles: Mapping[str, Mapping[float, float]] = field(default_factory=dict)


@frozen
class Conflict:
    """Constraints that cannot hold together, and the range that the others leave the last.

    `low` and `high` are None where they are infinite or do not apply.
    """

    constraints: tuple[str, ...]
    low: float | None = None
    high: float | None = None

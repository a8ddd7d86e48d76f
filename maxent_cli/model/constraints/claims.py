"""A claim about one moment, and the features that it gives the solver."""

import math
from dataclasses import dataclass
from typing import Final, NamedTuple

from maxent_cli.language.statements import Statement
from maxent_cli.language.tree import Node, Span, guarded, minus
from maxent_cli.language.writing import write
from maxent_cli.model.constraints.linear_forms import LinearForm
from maxent_cli.model.evaluation.measures import Measure

SPREADS = ("Var", "SD", "Cov", "Corr")


class Formula(NamedTuple):
    """One column of the feature matrix, and the interval for its mean."""

    tree: Node
    low: float
    high: float


class Origin(NamedTuple):
    """Enough to state a claim again, when the numbers that it reads have changed."""

    statement: Statement
    link: int
    # The end of the claim's name that shows the values of a `for`, unless the user named it.
    suffix: str


# Immutable in the way that `Node` is.
@dataclass(slots=True, unsafe_hash=True)
class Claim:
    """low ≤ E[subject | condition] / unit ≤ high, or the square root of that for `SD`."""

    name: Final[str]
    span: Final[Span]
    subject: Final[Node]
    low: Final[float]
    high: Final[float]
    sigma: Final[float] = 0.0
    condition: Final[Node | None] = None
    # The moment as written, for a claim that is not a linear mix.
    moment: Final[Node | None] = None
    unit: Final[float] = 1.0
    is_observed: Final[bool] = False
    # Whether the target is the data's own value of the subject, and not of something else.
    is_met_by_data: Final[bool] = False
    # The constraints that fix the means which `subject` is centred on.
    needs: Final[tuple[int, ...]] = ()
    # For a claim about `Total[subject]`: the total, by which `low`, `high` and `sigma` exceed the mean's.
    total: Final[float | None] = None
    # A mix that is not linear until other constraints have fixed its means and its conditions' probabilities.
    mix: Final[LinearForm | None] = None
    # For a floor on a spread whose mean is free: the centre that `subject` is taken about, for now.
    free_centre: Final[float | None] = None
    # For a ratio that was multiplied out: a feature whose mean must not be 0, and the sign it must have, if any.
    divisor: Final[tuple[Node, float] | None] = None
    # The moment to report, where `moment` is another that is 0 together with it.
    reported: Final[Node | None] = None
    origin: Final[Origin | None] = None
    # Whether it is one of those that a margin or `balance` stands for.
    is_cell: Final[bool] = False
    # What a share of 1 comes to in the units of that margin's target, in which it is reported.
    reported_units: Final[float] = 1.0

    @property
    def label(self) -> str:
        """Its name or, for a copy made by `for`, the statement with the values in place."""
        if not (self.origin and self.origin.suffix):
            return self.name
        statement, text = self.origin.statement, self.name.removesuffix(self.origin.suffix)
        label = _written(statement) if text == statement.span.text else text
        # A `sum` has been spelt out by now, and may run to pages.
        return label if len(label) <= 2 * len(self.name) else self.name

    @property
    def operand(self) -> Node:
        return self.moment.args[0] if self.moment else self.subject

    @property
    def kind(self) -> str:
        return "mix" if self.mix else self.moment.word if self.moment else "E"

    @property
    def quantity(self) -> str:
        if self.moment:
            return write(self.moment)
        if self.total is not None:
            return write(Node("moment", self.span, (self.subject,), "Total"))
        is_event = self.subject.kind in ("compare", "in", "and", "or", "not")
        return f"P({write(self.subject)})" if is_event else f"E[{write(self.subject)}]"

    def as_mean(self, value: float) -> float:
        if self.total is not None:
            return value / self.total
        return math.copysign(value * value, value) if self.kind == "SD" else value * self.unit

    def as_stated(self, mean: float) -> float:
        if self.total is not None:
            return mean * self.total
        return math.sqrt(max(mean, 0)) if self.kind == "SD" else mean / self.unit

    def value_under(self, measure: Measure) -> float:
        """NaN if its condition has no probability."""
        if self.condition is not None and not measure.can_hold(self.condition):
            return math.nan
        if self.moment and self.kind != "lambda":
            return measure.moment(self.reported or self.moment)
        return self.as_stated(measure.mean(self.subject))

    def formulas(self) -> list[Formula]:
        low, high = self.as_mean(self.low), self.as_mean(self.high)
        if self.kind == "lambda":
            return []
        if self.condition is None:
            return [Formula(self.subject, low, high)]
        ends = [(low, 0.0, 0.0)] if low == high else [(low, 0.0, math.inf), (high, -math.inf, 0.0)]
        return [
            Formula(guarded(minus(self.subject, end), self.condition), *sides)
            for end, *sides in ends
            if math.isfinite(end)
        ]


def _written(statement: Statement) -> str:
    noise = f" ~ normal({', '.join(map(write, statement.noise))})" if statement.noise else ""
    return write(statement.claim) + noise + (f" +- {write(statement.tolerance)}" if statement.tolerance else "")

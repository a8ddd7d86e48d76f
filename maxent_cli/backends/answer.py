"""What a back end gives back: an answer that can be asked questions, or a failure that explains itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from maxent_cli.backends.figures import Conflict, Distribution, Entropy, Family, Information, Weights
from maxent_cli.backends.sensitivity import Sensitivity
from maxent_cli.diagnostics import Diagnostic, Findings, Status
from maxent_cli.language.tree import Node
from maxent_cli.model.constraints.linear_forms import LinearForm
from maxent_cli.model.evaluation.measures import Measure
from maxent_cli.model.model import Model
from maxent_cli.records import entity, frozen
from maxent_cli.solver.arrays import Floats, Mask

SAMPLE_BATCH = 2**16

T = TypeVar("T")
Span = tuple[float, float]


@frozen
class Failure:
    status: Status
    diagnostics: tuple[Diagnostic, ...]
    conflict: Conflict | None = None
    iterations: int = 0
    # False if it is proved, but another back end might explain it better.
    is_explained: bool = True


@frozen
class Optimum:
    """By column. On a boundary, λ is `multipliers` plus the limit along each of `directions` in turn."""

    multipliers: Floats
    directions: tuple[Floats, ...]
    # The constraints whose multipliers can be traded against each other.
    dependent: Mask
    iterations: int

    @property
    def infinite(self) -> Mask:
        return np.asarray(np.any([np.zeros(len(self.multipliers)), *self.directions], axis=0))


@frozen
class Batches:
    """An estimate again from each of some independent parts of its sample. Their scatter gives every figure's error."""

    answers: Sequence["Answer"]
    # They share one λ. Its own error makes that of a typical figure so many times what they show.
    widening: float
    # The whole sample, reweighted some share of the way to the targets. It shows what the error in λ does to a figure.
    nudged: Callable[[], tuple[Measure, float]]
    # The entropy is an upper bound, and above the truth by about this.
    entropy_bias: float
    # The whole sample is worth so many independent outcomes.
    outcomes: float


@entity
class Answer(ABC):
    """A verified distribution. The methods with a body are those that a back end may have nothing to say to."""

    model: Model
    fit: Optimum

    @property
    @abstractmethod
    def measure(self) -> Measure:
        """For the moments of any expression."""

    @property
    def fitted_measure(self) -> Measure:
        """For the constraints' own expressions, if those have a cheaper one."""
        return self.measure

    @property
    def centres(self) -> Floats:
        """What was taken off each column to keep its digits."""
        return np.zeros(len(self.fit.multipliers))

    @abstractmethod
    def means(self) -> Floats:
        """Of each column, with its centre put back."""

    @abstractmethod
    def spreads(self) -> Floats:
        """Each column's standard deviation."""

    @abstractmethod
    def log_z(self) -> float | None:
        """None on a boundary, or where each context has its own. Under quantum statistics, −α."""

    @abstractmethod
    def entropy(self) -> Entropy: ...

    @abstractmethod
    def divergence(self) -> Information | None:
        """From the normalised prior, if that exists."""

    @abstractmethod
    def draw(self, count: int, random: "np.random.Generator") -> Distribution: ...

    @abstractmethod
    def log_p_of_data(self) -> Floats:
        """For each row; −inf outside the support."""

    @property
    def is_boundary(self) -> bool:
        return bool(self.fit.directions)

    @property
    def batches(self) -> Batches | None:
        """None for an exact answer. With them, the status is `estimated`."""
        return None

    def held_at_limits(self) -> str:
        """Completes "the boundary holds …"."""
        return "part of the support at probability 0"

    def distribution(self) -> Distribution | None:
        return None

    @property
    def listings(self) -> Callable[[], Iterator[Distribution]] | None:
        """For a streamed table, in place of `distribution`: its rows in order, a block at a time."""
        return None

    def settled(self, calculate: Callable[[], T]) -> T:
        """For many questions at once, which a stream answers in far fewer passes. It may calculate more than once."""
        return calculate()

    def weights(self) -> Weights | None:
        return None

    def family(self) -> Family | None:
        return None

    def quantiles(self) -> Mapping[str, Mapping[float, float]]:
        """For each continuous variable, level → quantile."""
        return {}

    def prior_measure(self) -> Measure | None:
        return None

    @property
    def before(self) -> Callable[[], Floats] | None:
        """Each constraint's value under the prior, where the answer is a reweighting that people compare with that."""
        return None

    def range_of(self, form: LinearForm) -> Span | None:
        """Over all distributions that meet the constraints. None if it cannot be established."""
        return None

    def score_size(self, direction: Floats) -> float:
        """The mean of Σ |directionⱼ fⱼ|: the scale of rounding in scores along it."""
        return 0.0

    def sensitivity(self, tilts: Callable[[], Sequence[Node]]) -> Sensitivity | None:
        """For standard errors. Without it they come from refits, two for each target that moves."""
        return None

    def refitted(self, models: Iterator[Model], tolerance: float) -> Iterator["Answer | Model"]:
        """For models that differ from its own only in prior and targets. Any that it has no short cut for come back."""
        return models

    def add_own_notes(self, findings: Findings) -> None:  # noqa: B027 (most have none)
        """Those that apply only to this back end."""

    @property
    def sample_batch(self) -> int:
        """How many outcomes to draw at a time."""
        return SAMPLE_BATCH

    def samples(self, count: int, random: "np.random.Generator") -> Iterator[Distribution]:
        for start in range(0, max(count, 1), self.sample_batch):
            with np.errstate(all="ignore"):
                batch = self.draw(min(self.sample_batch, count - start), random)
            yield batch

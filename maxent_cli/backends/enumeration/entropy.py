"""How scores become a distribution. In the dual, this is A(scores) = max over p of p · scores − divergence."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from maxent_cli.records import frozen
from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.region import Region


@frozen
class State:
    value: float  # A
    p: Floats
    curvature: Floats  # dp/dscore, with the normalisation held
    alpha: Floats  # what each group adds to its scores to get its sum right


@frozen
class Entropy(ABC):
    region: Region
    log_prior: Floats
    tilt: Floats | float  # scores from fixed multipliers
    # Whether p has a fixed sum, so that adding a constant to all scores changes only α.
    is_normalised: ClassVar[bool] = True
    can_condense: ClassVar[bool] = False

    @abstractmethod
    def at(self, scores: Floats, near: State | None = None) -> State:
        """`near` is a state at similar scores, to start any search from."""

    @abstractmethod
    def longest_step(self, scores: Floats, state: State, change: Floats, is_stiff: bool) -> float:
        """The largest multiple of a change in scores that is worth trying."""

    @abstractmethod
    def interior(self, state: State) -> Mask:
        """The outcomes that are clearly off their limits."""

    def score_for(self, p: Floats) -> Floats:
        """The inverse of `at`, for the verifier: the score + α at which each outcome would have this p."""
        return np.log(p) - self.log_prior - self.tilt

    def effect(self, state: State, change: Floats) -> Floats:
        """A small change in scores, on the scale of what it does to log p."""
        return change

    def within(self, region: Region) -> Self:
        return replace(self, region=region)


@frozen
class Boltzmann(Entropy):
    """p ∝ prior × exp(score) in each group."""

    @cached_property
    def _base(self) -> Floats:
        return np.where(self.region.movable, self.log_prior + self.tilt, -np.inf)

    def at(self, scores: Floats, near: State | None = None) -> State:
        region = self.region
        p, log_z = region.softmax(self._base, scores)
        # Pairwise: over many like contexts a dot product's rounding adds up, and the line search takes it for a rise.
        return State(float((region.shares * log_z).sum()), p, p, -log_z)

    def longest_step(self, scores: Floats, state: State, change: Floats, is_stiff: bool) -> float:
        """No outcome's weight may rise far above the whole of its group."""
        if not change.max() > settings.LONGEST_RISE:
            return np.inf
        rising = np.flatnonzero(change > settings.LONGEST_RISE)
        log_p = self._base[rising] + scores[rising] + state.alpha[rising // self.region.width]
        # Among many contexts, a few may well have to change a lot.
        ceiling = settings.LONGEST_RISE - np.log(self.region.shares[rising // self.region.width])
        if is_stiff:  # it would take all the weight, and the next Hessian would know of no other outcome
            ceiling = np.maximum(log_p + settings.LONGEST_RISE, -np.log(self.region.size))
        return float(((ceiling - log_p) / change[rising]).min(initial=np.inf))

    def interior(self, state: State) -> Mask:
        return state.p > settings.NEGLIGIBLE_WEIGHT * self.region.each(self.region.shares)

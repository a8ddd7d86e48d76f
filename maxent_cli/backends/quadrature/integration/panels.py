"""Stretches of an axis, each measured from an anchor at which the integrand may have a kink or a pole."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.integration.nodes import Axis
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Indices, Mask


@frozen
class Panels:
    """Each covers anchor + sign × [near, far], for the outer node numbered `owner`."""

    owner: Indices
    anchor: Floats
    sign: Floats
    near: Floats
    far: Floats
    # How often it has been cut back towards its anchor.
    depth: Indices
    # Whether the axis goes on beyond it, unexplored.
    is_outermost: Mask
    # Whether its nodes are spaced as squares, which makes a square root at the anchor smooth.
    is_squared: Mask

    @staticmethod
    def between(owner: Indices, low: Floats, high: Floats) -> "Panels":
        zeros, nowhere = np.zeros(len(owner)), np.zeros(len(owner), bool)
        return Panels(owner, low, zeros + 1, zeros, high - low, np.zeros_like(owner), nowhere, nowhere)

    def __len__(self) -> int:
        return len(self.owner)

    @property
    def is_logarithmic(self) -> Mask:
        return np.logical_and(self.near > 0, self.far > settings.LOGARITHMIC_RATIO * self.near)

    def take(self, chosen: Indices | Mask) -> "Panels":
        return Panels(*(values[chosen] for values in vars(self).values()))

    @staticmethod
    def joined(parts: Sequence["Panels"]) -> "Panels":
        return Panels(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def cut_at(self, distance: Floats, is_whole: bool) -> "Panels":
        nowhere, is_squared = np.zeros(len(self), bool), (self.near == 0) & (self.depth > 0) & (not is_whole)
        inner = replace(self, far=distance, depth=self.depth + 1, is_outermost=nowhere, is_squared=is_squared)
        return Panels.joined([inner, replace(self, near=distance, is_squared=nowhere)])

    def in_runs_of(self, length: int) -> "Panels":
        """With each short stretch of whole numbers as runs that a rule can hold in full."""
        size = self.far - self.near
        runs = np.where(size < settings.SHORTEST_SAMPLED, np.ceil(size / length), 1).astype(np.intp)
        split = self.take(np.repeat(np.arange(len(self)), runs))
        near = split.near + length * (np.arange(len(split)) - np.repeat(np.cumsum(runs) - runs, runs))
        far = np.where(np.repeat(runs > 1, runs), np.minimum(near + length, split.far), split.far)
        return replace(split, near=near, far=far, is_outermost=split.is_outermost & (far == split.far))


def first_panels(axis: Axis, breaks: Floats) -> Panels:
    """`breaks` has a row of break points for each outer node, padded with NaN."""
    ends = [end for end in (axis.low, axis.high) if np.isfinite(end)]
    fixed = np.array([*ends, *axis.centres] or [0.0])
    grading, reach = np.array(axis.grading), np.array(axis.reach)
    if axis.is_whole:  # a number at which a comparison turns gets a panel of its own
        breaks = np.hstack([np.rint(breaks) - 0.5, np.rint(breaks) + 0.5])
        fixed, grading, reach = np.floor(fixed) + 0.5, np.ceil(grading), np.ceil(reach)
    anchors = np.empty((len(breaks), len(fixed) + breaks.shape[1]))
    anchors[:, : len(fixed)], anchors[:, len(fixed) :] = fixed, np.where(np.isnan(breaks), fixed[0], breaks)
    anchors = np.sort(np.minimum(np.maximum(anchors, axis.low), axis.high), axis=1)
    gaps = anchors[:, 1:] - anchors[:, :-1]
    # How far each anchor's panels go, down and up.
    lengths = np.empty((*anchors.shape, 2))
    lengths[:, :-1, 1] = halves = np.floor(gaps / 2) if axis.is_whole else gaps / 2
    lengths[:, 1:, 0] = gaps - halves
    lengths[:, 0, 0], lengths[:, -1, 1] = np.where(np.isinf([axis.low, axis.high]), reach, 0)
    cuts = np.array([0, *sorted(set(grading.tolist())), np.inf])
    owner, place, side, rung = np.nonzero(cuts[:-1] < lengths[..., None])
    length = lengths[owner, place, side]
    is_outermost = (place == side * (anchors.shape[1] - 1)) & (cuts[rung + 1] >= length)
    far = np.minimum(cuts[rung + 1], length)
    depth, is_squared = np.zeros_like(owner), np.zeros(len(owner), bool)
    return Panels(owner, anchors[owner, place], 2.0 * side - 1, cuts[rung], far, depth, is_outermost, is_squared)

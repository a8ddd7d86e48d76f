"""Steps and bells that could fall between a rule's nodes, found by branch and bound on their enclosures."""

from collections.abc import Callable

import numpy as np

from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.integration.crossings import Profile, divided
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Indices, Mask

# Given a row and two ends for each stretch: whether an integrand varies too quickly there for a panel to pass it.
IsFelt = Callable[[Indices, Floats, Floats], Mask]


@frozen
class Flanked:
    """Narrow features, each with its row, and the distances either side of its centre at which panels end."""

    owner: Indices
    centres: Floats
    distances: Floats
    # Whether it is level beyond the last of them, and fills enough of the stretch within for any rule to see it.
    is_compact: Mask

    @staticmethod
    def at_every_scale(owner: Indices, centres: Floats, widths: Floats, length: float) -> "Flanked":
        distances = widths[:, None] * (0, *settings.FLANKS, *settings.FAR_FLANKS)
        near = np.minimum(np.maximum(np.abs(centres), 1), length)[:, None] / 4
        distances = np.where(distances < near, distances, np.minimum(distances, widths[:, None] * settings.FLANKS[-1]))
        return Flanked(owner, centres, distances, np.zeros(len(owner), bool))

    @staticmethod
    def sparingly(owner: Indices, centres: Floats, widths: Floats, profile: Profile) -> "Flanked":
        """For several axes, where each panel is paid for on the others."""
        steps = np.array([*settings.SHORT_FLANKS, settings.FLANKS[-1]])
        points = centres[:, None] + widths[:, None] * np.concatenate([-steps[::-1], [0], steps])
        values = profile.values(owner, points) if len(owner) else points
        sides = np.array([values[:, : len(steps)], values[:, : len(steps) : -1]])  # from the outside in
        left_over = np.maximum.accumulate(np.abs(sides - sides[..., :1]).max(axis=0), axis=1)[:, :0:-1]
        is_spent = left_over <= settings.SPENT * np.ptp(values, axis=1, keepdims=True)
        is_compact = is_spent[:, -1] & np.isfinite(values).all(axis=1)
        short = steps[is_spent.argmax(axis=1), None] * (0, 1)
        return Flanked(
            owner, centres, widths[:, None] * np.where(is_compact[:, None], short, settings.FLANKS), is_compact
        )

    def for_each_of(self, rows: int) -> "Flanked":
        each = np.tile(np.arange(len(self.owner)), rows)
        return Flanked(
            np.arange(rows).repeat(len(self.owner)), self.centres[each], self.distances[each], self.is_compact[each]
        )

    def break_points(self, is_felt: IsFelt | None) -> tuple[Indices, Floats]:
        places = self.centres[:, None] + np.hstack([-self.distances, self.distances])
        is_needed = np.ones(len(places), bool)
        if is_felt and len(doubted := np.flatnonzero(self.is_compact)):
            is_needed[doubted] = is_felt(self.owner[doubted], places[doubted].min(axis=1), places[doubted].max(axis=1))
        return self.owner[is_needed].repeat(places.shape[1]), places[is_needed].ravel()


def narrow_features(profile: Profile, low: float, high: float, rows: int) -> tuple[Indices, Floats, Floats]:
    """The row, the centre and the width of each.

    A window is cut into cells, and the search moves into each cell whose enclosure stands out. A window in which none
    does is one whose nodes resolve the feature. A jump or a pole stands out at every scale, and is not reported.
    """
    owner, left, right = np.arange(rows), np.full(rows, low), np.full(rows, high)
    found = [(owner[:0], left[:0], left[:0])]
    is_first = True
    while len(owner):
        points, cell = divided(left, right, settings.CELLS_A_WINDOW), (right - left) / settings.CELLS_A_WINDOW
        values, least, greatest = profile.enclosure(owner, points)
        spans = np.nan_to_num(greatest - least, posinf=np.inf)
        spans[spans < settings.LEAST_VARIATION * np.abs(greatest)] = 0
        shown = np.fmax.reduce(values, axis=1) - np.fmin.reduce(values, axis=1)
        is_peak = _peaks(spans)
        # The teeth of a comb are all alike, and stand out only from what the nodes show.
        is_unseen = (spans > settings.STANDS_OUT * shown[:, None]) & ~is_peak.any(axis=1, keepdims=True)
        stands_out = is_peak | is_unseen
        if not is_first:
            done = ~stands_out.any(axis=1) & np.isfinite(spans).all(axis=1) & spans.any(axis=1)
            shares = spans[done] / spans[done].max(axis=1, keepdims=True)
            centres = (shares * points[done, 1:]).sum(axis=1) / shares.sum(axis=1) - cell[done] / 2
            found.append((owner[done], centres, shares.sum(axis=1) * cell[done]))
        # Following a pole to its end is too dear to do for every outer node.
        which, at = np.nonzero(stands_out & (np.isfinite(spans) | (rows == 1)))
        start, step = points[which, at], cell[which]
        narrowest = np.maximum(settings.NARROWEST_RELATIVE_FEATURE * np.abs(start), settings.NARROWEST_FEATURE)
        kept = np.flatnonzero(step > narrowest)
        kept = kept[np.argsort(np.abs(start[kept]), kind="stable")[: settings.MOST_WINDOWS + 4 * rows]]
        margin = (step * is_peak[which, at])[kept]
        left, right = np.maximum(start[kept] - margin, low), np.minimum(points[which, at + 1][kept] + margin, high)
        owner, is_first = owner[which[kept]], False
    return _distinct(*(np.concatenate(part) for part in zip(*found, strict=True)))


def _peaks(spans: Floats) -> Mask:
    """A feature may straddle two cells, so each is compared with the next but one."""
    around = np.zeros((len(spans), spans.shape[1] + 4))
    around[:, 2:-2] = spans
    is_highest = (spans >= around[:, 1:-3]) & (spans > around[:, 3:-1])
    return np.asarray(is_highest & (spans / settings.STANDS_OUT > np.maximum(around[:, :-4], around[:, 4:])))


def _distinct(owner: Indices, centres: Floats, widths: Floats) -> tuple[Indices, Floats, Floats]:
    """Neighbouring windows can lead to one feature, or to the two sides of one bell."""
    order = np.lexsort((centres, owner))
    owner, centres, widths = owner[order], centres[order], widths[order]
    narrower, wider = np.minimum(widths[1:], widths[:-1]), np.maximum(widths[1:], widths[:-1])
    fresh = np.ones(len(owner), bool)
    fresh[1:] = (owner[1:] != owner[:-1]) | (np.diff(centres) > narrower) | (wider > settings.STANDS_OUT * narrower)
    return owner[fresh], centres[fresh], widths[fresh]

"""A model's columns and its formula for p, in a form that any worker can evaluate on a block of rows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.enumeration.feasibility.certificates import exposed_face
from maxent_cli.backends.enumeration.fitting import Fit
from maxent_cli.backends.enumeration.layout import Layout
from maxent_cli.backends.enumeration.limits import limits_on_p
from maxent_cli.backends.enumeration.program import Program
from maxent_cli.backends.enumeration.streamed import settings
from maxent_cli.backends.enumeration.witness import Witness
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node, constant, times
from maxent_cli.model.evaluation.judging import finite_numbers, judged
from maxent_cli.model.evaluation.levels import Levels
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.margins.cells import Cells
from maxent_cli.model.model import Model, RatioLimits
from maxent_cli.model.stream.blocks import RowBlock, Weighed, Weigher, Weighting, closed
from maxent_cli.model.stream.support import StreamedRows
from maxent_cli.model.support.space import Space
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.features.base import Features
from maxent_cli.solver.features.dense import Dense
from maxent_cli.solver.features.indicators import Indicators
from maxent_cli.solver.features.stacked import side_by_side


@entity
class Columns:
    """The solver's, each with its centre taken off. Every tree is `closed`."""

    formulas: dict[int, Node]
    margins: tuple[tuple[Indices, Cells], ...]
    centres: Floats

    @staticmethod
    def of(model: Model) -> "Columns":
        constraints, names = model.constraints, model.names
        margins = tuple(
            (
                columns,
                Cells(tuple(Levels(closed(key.tree, names), key.values) for key in own.cells.keys), own.cells.codes),
            )
            for own, columns in constraints.margins()
        )
        formulas = {at: closed(formula.tree, names) for at, formula in constraints.formulas.items()}
        return Columns(formulas, margins, np.zeros(len(constraints.row_of_column)))

    @property
    def trees(self) -> tuple[Node, ...]:
        return *self.formulas.values(), *(key.tree for _, cells in self.margins for key in cells.keys)

    def features(self, scope: PointScope) -> Features:
        points, stored = scope.points, np.empty((len(self.formulas), scope.points.size))
        for row, (at, tree) in zip(stored, self.formulas.items(), strict=True):
            np.subtract(numbers(tree, scope), self.centres[at], out=row)
            if not math.isfinite(row.sum()):
                judged(row, tree, scope)
        blocks: list[tuple[Features, Indices]] = [
            (Indicators(points.flat(cells.cell_at(scope)), len(cells)), columns) for columns, cells in self.margins
        ]
        return side_by_side(blocks + [(Dense(stored), np.array([*self.formulas]))] * bool(len(stored)), points.size)

    def witness(self, scope: PointScope) -> Witness:
        formulas = [
            (at, partial(_pair, scope.points.flat(finite_numbers(tree, scope)), self.centres[at]))
            for at, tree in self.formulas.items()
        ]
        margins = [(columns, partial(np.asarray, cells.cell_at(scope))) for columns, cells in self.margins]
        return Witness(scope.points.shape, formulas, margins)


def _pair(values: Floats, centre: float) -> tuple[Floats, float]:
    return values, centre


class Pin(NamedTuple):
    """A face. Rows that score below `low` along it are at their lower limit, and above `high` at their upper."""

    direction: Floats
    low: float
    high: float


def pins_of(program: Program, directions: Sequence[Floats]) -> tuple[Pin, ...]:
    pins = []
    for direction in directions:
        if (face := exposed_face(program, direction)) is None:
            continue
        movable, scores = program.region.movable, program.features.scores(direction)
        reach = settings.OFF_A_FACE * float(program.features.magnitudes(direction).max())
        low, high = _edge(scores, face.down, movable, reach), -_edge(-scores, face.up, movable, reach)
        pins.append(Pin(direction, low, high))
        program = program.on(face)
    return tuple(pins)


def _edge(scores: Floats, below: Mask, movable: Mask, reach: float) -> float:
    """Just under the rest, since the table may hold rows between these two sets."""
    if not below.any():
        return -math.inf
    highest, rest = float(scores[below].max()), scores[movable & ~below]
    return max((highest + float(rest.min())) / 2, float(rest.min()) - reach) if len(rest) else math.inf


class Room(NamedTuple):
    """What is fixed about the rows of a block before any λ."""

    scope: PointScope
    log_prior: Floats
    # The log of p where the scores and α are 0.
    base: Floats
    # None where nothing limits p but 0.
    lower: Floats | None
    upper: Floats | None
    # The rows that a face holds, or None.
    pinned: Mask | None

    def p_at(self, exponents: Floats) -> tuple[Floats, Floats]:
        """And what it would be without the limits."""
        free = np.exp(np.minimum(exponents, settings.HIGHEST_EXPONENT))
        return free if self.lower is None else np.clip(free, self.lower, self.upper), free

    def highest(self, scores: Floats) -> float:
        """Σ p × score at its highest within the limits, whatever p sums to."""
        if self.lower is None or self.upper is None:
            return float(np.maximum(scores[self.base > -np.inf], 0).sum())
        return float(np.where(scores > 0, np.minimum(self.upper, 1), self.lower) @ scores)


@entity
class Form:
    """p = prior × exp(tilt + λ·f + α), within the limits and on the faces."""

    prior: Weighting
    columns: Columns
    # From fixed multipliers.
    tilt: Node | None
    limits: RatioLimits | None
    # A row's ratio is 1 where log p is its log prior less this.
    log_unit: float
    pins: tuple[Pin, ...] = ()

    @staticmethod
    def of(model: Model) -> "Form":
        support, names, limits = model.support, model.names, model.ratio_limits
        assert isinstance(support, StreamedRows)
        fixed = [claim for claim, *_ in model.constraints.claims() if claim.kind == "lambda"]
        terms = tuple(times(constant(claim.low, claim.span), closed(claim.subject, names)) for claim in fixed)
        tilt = Node("sum", terms[0].span, terms, operators=("+",) * (len(terms) - 1)) if terms else None
        if limits:
            least, greatest = (tree and closed(tree, names) for tree in (limits.least, limits.greatest))
            limits = limits._replace(least=least, greatest=greatest)
        log_unit = math.log(model.total) if model.total and model.has_absolute_ratios else support.census.log_total
        return Form(support.weighting, Columns.of(model), tilt, limits, log_unit)

    def on(self, layout: Layout, directions: Sequence[Floats] = ()) -> "Form":
        """With the centres of a layout of some of the rows, and the faces that these directions expose in it."""
        columns = replace(self.columns, centres=layout.centres)
        return replace(self, columns=columns, pins=pins_of(layout.program, directions))

    @property
    def keys(self) -> tuple[Node, ...]:
        """Rows that agree on these have one ratio."""
        limits = (self.limits.least, self.limits.greatest) if self.limits else ()
        return *self.columns.trees, *filter(None, (self.tilt, *limits))

    @property
    def trees(self) -> tuple[Node | None, ...]:
        return *self.prior.trees, *self.keys

    def room(self, counted: Weighed, features: Features | Witness) -> Room:
        scope, base, lower, upper, pinned = counted.scope, counted.logs, None, None, None
        if self.tilt:
            base = base + finite_numbers(self.tilt, scope)
        if self.limits:
            space = Space(scope, counted.logs, np.ones(1))
            lower, upper = limits_on_p(self.limits, space, np.exp(counted.logs - self.log_unit))
        for pin in self.pins:
            scores, free = features.scores(pin.direction), True if pinned is None else ~pinned
            down, up = (scores < pin.low) & free, (scores > pin.high) & free
            pinned = ~np.asarray(free) | down | up
            if lower is None or upper is None:
                base = np.where(down, -np.inf, base)
            else:
                lower, upper = np.where(up, upper, lower), np.where(down, lower, upper)
        return Room(scope, counted.logs, base, lower, upper, pinned)


class Weights(NamedTuple):
    """An answer on one block."""

    counted: Weighed
    witness: Witness
    room: Room
    p: Floats
    # Without the limits.
    free: Floats


@entity
class Fitted(Weigher):
    """An answer's p. It is worked out by the verifier's sums, so that what was verified is what is written."""

    form: Form
    multipliers: Floats
    # Infinite if a boundary leaves every row at one of its limits.
    alpha: float

    @staticmethod
    def of(form: Form, layout: Layout, fit: Fit) -> "Fitted":
        form, alpha, space = form.on(layout, fit.directions), float(fit.alpha[0]), layout.space
        if math.isnan(alpha):
            lower = form.room(
                Weighed(space.scope, np.arange(space.size), space.log_prior), layout.program.features
            ).lower
            assert lower is not None
            alpha = -math.inf if lower.sum() >= 1 - settings.SUM_TOLERANCE else math.inf
        return Fitted(form, fit.multipliers, alpha)

    @property
    def trees(self) -> tuple[Node | None, ...]:
        return self.form.trees

    def weights(self, block: RowBlock) -> Weights | None:
        return block.once((self, Weights), lambda: self._weights(block))

    def _weights(self, block: RowBlock) -> Weights | None:
        if (counted := self.form.prior.on(block)) is None:
            return None
        room = self.form.room(counted, witness := self.form.columns.witness(counted.scope))
        exponents = np.where(room.base > -np.inf, room.base + witness.scores(self.multipliers) + self.alpha, -np.inf)
        return Weights(counted, witness, room, *room.p_at(exponents))

    def _weigh(self, block: RowBlock) -> Weighed | None:
        found = self.weights(block)
        return found and replace(found.counted, logs=np.log(found.p), log_scale=0.0)

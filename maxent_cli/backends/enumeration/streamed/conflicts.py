"""A conflict is found on the working set, and reported only once a pass has shown that it holds for every row."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from maxent_cli.backends.answer import Span
from maxent_cli.backends.conflicts import Explanation
from maxent_cli.backends.enumeration.conflicts import Explainer
from maxent_cli.backends.enumeration.feasibility.certificates import on_faces, refutes
from maxent_cli.backends.enumeration.feasibility.linear import LinearFailure, LinearProgram
from maxent_cli.backends.enumeration.streamed.formula import Form
from maxent_cli.backends.enumeration.streamed.working_set import Probe, WorkingSet
from maxent_cli.language.tree import Node
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.margins.statements import condition_of, span_of
from maxent_cli.model.stream.blocks import RowBlock, Weighed, Weighting
from maxent_cli.model.stream.passes import Reduction
from maxent_cli.model.stream.support import StreamedRows
from maxent_cli.records import entity
from maxent_cli.solver.arrays import ROUNDING, TINY, Floats, Indices, Mask
from maxent_cli.solver.settings import TOTAL_ROUNDING


class OnlyInTheSample(Exception):
    """The constraints that clashed on the working set need not clash on the table."""


@entity
class _Highest(Reduction[Floats]):
    """Under caps: the highest Σ p × (score − level), and the size of its terms."""

    form: Form
    direction: Floats
    level: float

    @property
    def trees(self) -> Sequence[Node | None]:
        return self.form.trees

    weigher = Weighting()

    def of(self, block: RowBlock, _: Weighed) -> Floats | None:
        if (counted := self.form.prior.on(block)) is None:
            return None
        room = self.form.room(counted, witness := self.form.columns.witness(counted.scope))
        assert room.lower is not None and room.upper is not None
        scores = witness.scores(self.direction) - self.level
        best = np.where(scores > 0, np.minimum(room.upper, 1), room.lower)
        return np.array([best @ scores, best @ (witness.magnitudes(self.direction) + abs(self.level))])

    def combine(self, first: Floats, second: Floats) -> Floats:
        return first + second


def shortfall(
    working: WorkingSet, direction: Floats, level: float | None = None, faces: Sequence[Floats] = ()
) -> float:
    """Under caps: how far the highest mean score falls short of what the targets ask, in units of its rounding.

    Above 1 the direction refutes them, and above −1 it exposes a face. By weak duality, any `level` gives a bound.
    """
    program = on_faces(working.layout.program, *faces)
    if level is None:
        level = float(program.region.best(program.features.scores(direction))[1][0])
    [(highest, size)] = working.stream.now(_Highest(working.form.on(working.layout, faces), direction, level))
    ends = program.targets.ends(direction)
    noise = TOTAL_ROUNDING * size + np.abs(direction) @ (program.targets.rounding + 4 * ROUNDING * np.abs(ends))
    return float((direction @ ends - level - highest) / (noise + TINY))


class StreamExplainer(Explainer):
    def __init__(self, working: WorkingSet) -> None:
        super().__init__(working.model, working.layout)
        self._working, self._is_capped = working, working.form.limits is not None

    def describe(self, rows: Mask) -> Explanation:
        self._require_clash(self._columns(rows))
        return self.described(rows)

    def described(self, rows: Mask) -> Explanation:
        """For rows that are known to clash."""
        # A capped sample can meet what the table cannot, so it does not show that none of them can be spared.
        self._is_minimal &= not self._is_capped or rows.sum() == 1
        return super().describe(rows)

    def _require_clash(self, among: Mask) -> None:
        working = self._working
        try:
            certificate = LinearProgram(working.narrowed(among).program).clash()
        except LinearFailure:
            raise OnlyInTheSample from None
        if certificate is None:  # they only leave a condition no probability, on faces that have been confirmed
            return
        if self._is_capped:
            holds = shortfall(working, certificate) > 1
        else:
            holds = not working.grows([Probe(certificate)]) or refutes(working.layout.program, certificate)
        if not holds:
            raise OnlyInTheSample

    def range_of(self, rows: Mask, row: int) -> Span | None:
        group, cell = self._constraints.locate(row)
        among = self._columns(rows & (np.arange(len(rows)) != row))
        if isinstance(group, Claim):
            subject, condition, stated = group.subject, group.condition, group.as_stated
        else:
            event = condition_of(group.cells, cell, span_of(self._constraints.names[row], group.position))
            assert event is not None
            subject, condition, stated = event, None, self._constraints.units[row].__mul__
        found = None
        with suppress(LinearFailure):
            if not self._is_capped:
                found = self._working.range_of(subject, condition, among)
            elif condition is None and not among.any():
                found = _capped_range(self._working, subject)
        return found and (stated(found[0]), stated(found[1]))

    def _least_within(self, members: Indices) -> str | None:
        return None if self._is_capped else super()._least_within(members)


def _capped_range(working: WorkingSet, subject: Node) -> Span | None:
    """Under constant caps every row has the least ratio, and the rows of one tail share what is left."""
    support, limits = working.model.support, working.form.limits
    assert isinstance(support, StreamedRows) and limits
    if support.stream.columns_of(limits.least, limits.greatest):
        return None
    growth, number = math.exp(support.census.log_total - working.form.log_unit), working.model.names.number
    least = growth * number(limits.least) if limits.least else 0.0
    greatest = growth * number(limits.greatest, may_be_infinite=True) if limits.greatest else math.inf
    level, prior = (
        min(1.0, max(0.0, 1 - (1 - least) / (greatest - least))) if greatest > least else 0.0,
        support.measure,
    )

    def highest(tree: Node) -> float:
        return least * prior.mean(tree) + (1 - least) * prior.tail_mean(tree, level)

    return -highest(Node("negate", subject.span, (subject,))), highest(subject)

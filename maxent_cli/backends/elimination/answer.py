"""The answer on a junction tree."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cli.backends.answer import SAMPLE_BATCH, Answer, Bounds, batch_sizes
from maxent_cli.backends.driver.ranges import range_of_form
from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.backends.elimination.measure import TreeMeasure
from maxent_cli.backends.elimination.problem import TreeProblem
from maxent_cli.backends.elimination.tree import JunctionTree
from maxent_cli.backends.factors.outcomes import BLOCK, drawn, log_p_of_data
from maxent_cli.backends.figures import Details, Distribution, Entropy, Figures, Information, Weights
from maxent_cli.backends.sensitivity import Tangent
from maxent_cli.diagnostics import Diagnostic, counted, listed
from maxent_cli.model.constraints.linear_forms import LinearForm
from maxent_cli.model.evaluation.measures import Measure
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats

# Up to this logarithm, a count that was summed in float64 still rounds to the right whole number.
_LOG_OF_EXACT_COUNT = 28.0


@entity
class TreeAnswer(Answer):
    """The problem on its faces, and the beliefs at the optimum."""

    problem: TreeProblem
    beliefs: Beliefs
    # The outcomes that have a prior, before any boundary; and the logarithm of the number that `where` allows.
    whole: JunctionTree
    log_size: float

    @cached_property
    def measure(self) -> Measure:
        return TreeMeasure(self.problem.graph.tabulator, self.beliefs)

    @property
    def prior(self) -> Measure:
        return TreeMeasure(self.problem.graph.tabulator, Beliefs(self.whole, self.problem.graph.log_prior))

    def tangent(self) -> Tangent[Any]:
        from maxent_cli.backends.elimination.tangent import TreeTangent

        return TreeTangent(self.problem, self.beliefs, self.measure)

    @cached_property
    def figures(self) -> Figures:
        graph, beliefs, is_boundary = self.problem.graph, self.beliefs, bool(self.fit.directions)
        means, entropy = graph.columns.means(beliefs.marginals) + graph.centres, beliefs.entropy()
        log_prior_sum = Beliefs(self.whole, graph.log_prior).log_z if self.model.support.prior else self.log_size
        held, notes = self._boundary() if is_boundary else (None, ())
        return Figures(
            self._as_typed(means, self.measure),
            means,
            graph.centres,
            Entropy(entropy, "shannon", Information(self.log_size)),
            Information(max(log_prior_sum - float((beliefs.marginals * graph.log_prior).sum()) - entropy, 0.0)),
            log_z=None if is_boundary else beliefs.log_z + float(self.fit.multipliers @ graph.centres) + 0.0,
            held=held,
            weights=self._weights(log_prior_sum),
            notes=notes,
        )

    def _weights(self, log_prior_sum: float) -> Weights | None:
        """The effective number of outcomes, 1 / Σ p², and the extreme ratios. None if that is too large for a float."""
        beliefs, tree, model = self.beliefs, self.beliefs.tree, self.model
        if not np.isfinite(ess := np.exp(-Beliefs(tree, beliefs.scores, (np.zeros(0), 2 * beliefs.logs, 0.0)).log_z)):
            return None
        has_own_scale = model.total and model.total_position and model.support.prior
        shift = (math.log(model.total or 1) if has_own_scale else log_prior_sum) - beliefs.log_z
        tilt = beliefs.scores - self.problem.graph.log_prior
        ends = (np.exp(sign * tree.highest(sign * tilt) + shift) for sign in (-1, 1))
        least, greatest = (float(end) if np.isfinite(end) else None for end in ends)
        return Weights(float(ess), 0.0 if self.fit.directions else least, greatest, _count(self.log_size))

    def _boundary(self) -> tuple[str, tuple[Diagnostic, ...]]:
        """What the boundary holds, and a note for each margin whose targets of 0 have a part in that."""
        uniform = Beliefs.uniform(self.whole)
        before, after = _count(uniform.log_z), _count(Beliefs.uniform(self.beliefs.tree).log_z)
        shares, notes = self.problem.graph.columns.means(uniform.marginals), []
        for margin, columns in self.model.constraints.margins():
            emptied = np.flatnonzero((margin.amounts == 0) & self.fit.infinite[columns])
            # The note on the boundary already says that the data lacks some cells, perhaps in each of 30 margins.
            if len(emptied) and not margin.is_observed:
                share = float(shares[columns[emptied]].sum())
                removed = counted(round(share * before), "outcome") if before else f"{100 * share:.3g}% of the outcomes"
                cells = listed((f"`{margin.cells.name(cell)}`" for cell in emptied.tolist()), 4)
                message = f"a target of 0 removes {removed}: {cells}"
                notes.append(Diagnostic("note", "zero-target", message, margin.position))
        return f"{counted(before - after, 'outcome') if before else 'part of the support'} at probability 0", (*notes,)

    def details(self) -> Details:
        columns, beliefs = self.problem.graph.columns, self.beliefs
        variances = columns.squares(beliefs.marginals) - columns.means(beliefs.marginals) ** 2
        several, at_once = np.flatnonzero(columns.table_counts > 1), 1 + 2 * BLOCK // len(beliefs.logs)
        for block in (several[first : first + at_once] for first in range(0, len(several), at_once)):
            roots = beliefs.roots(columns.matrix[:, block].toarray(order="C"))
            variances[block] = sum(np.square(rows).sum(axis=0) for rows in roots)
        return Details(self._spreads_as_typed(variances))

    def range_of(self, form: LinearForm) -> Bounds | None:
        return range_of_form(self.problem, form)

    def samples(self, count: int, random: np.random.Generator) -> Iterator[Distribution]:
        variables = self.problem.graph.tabulator.columns
        for size in batch_sizes(count, min(1 + 2 * BLOCK // len(variables), SAMPLE_BATCH)):
            yield drawn(variables, self.beliefs.draw(size, random))

    def log_p_of_data(self) -> Floats:
        return log_p_of_data(self.model, self.beliefs.log_p)


def _count(log_count: float) -> int:
    """The count, or 0 if it is too large to be known exactly."""
    return round(math.exp(log_count)) if log_count <= _LOG_OF_EXACT_COUNT else 0

"""The tables against the expressions as they were written, so that a fault in splitting cannot pass for an answer."""

import numpy as np

from maxent_cli.backends.factors.graph import FactorGraph
from maxent_cli.backends.formula import columns_at, tilt_at
from maxent_cli.language.evaluate import condition
from maxent_cli.language.logarithms import signed_log
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.model import Model
from maxent_cli.model.support.large_grid import points_at
from maxent_cli.solver.arrays import Floats, Indices


def tables_agree(model: Model, graph: FactorGraph, outcomes: Indices, share: float) -> bool:
    """At outcomes that are possible, given as variables × outcomes, and to this share of the terms' size."""
    support = model.support
    scope = PointScope(model.names, points_at(graph.tabulator.columns, outcomes))
    flat, cells = scope.points.flat, graph.scopes.cells_at(outcomes)
    held = np.zeros((graph.scopes.cell_count, outcomes.shape[1]))
    np.put_along_axis(held, cells, 1.0, axis=0)

    def agree(written: Floats, tabulated: Floats, size: Floats) -> bool:
        return bool((np.abs(written - tabulated) <= share * size).all())

    def agree_in_sum(written: Floats, by_cell: Floats) -> bool:
        return agree(written, by_cell[cells].sum(axis=0), 1 + np.abs(by_cell[cells]).sum(axis=0))

    written = columns_at(model, np.zeros(len(graph.centres)), scope)
    sizes = abs(graph.features).T @ held + np.abs(graph.centres)[:, None]
    return (
        agree(written, graph.features.T @ held + graph.centres[:, None], sizes + np.abs(written).max(initial=0) * share)
        and agree_in_sum(tilt_at(model, scope), graph.tilt)
        and (support.prior is None or agree_in_sum(flat(signed_log(support.prior, scope)[1]), graph.log_prior))
        and (support.where is None or bool((condition(support.where, scope) == 1).all()))
    )

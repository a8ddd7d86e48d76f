"""Outcomes as the number of each variable's value, in arrays of variables × outcomes."""

from collections.abc import Callable, Mapping

import numpy as np

from maxent_cli.backends.factors.graph import FactorGraph
from maxent_cli.backends.figures import Distribution
from maxent_cli.backends.formula import columns_at, tilt_at
from maxent_cli.language.evaluate import condition
from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.language.logarithms import signed_log
from maxent_cli.model.evaluation.points import PointScope
from maxent_cli.model.model import Model
from maxent_cli.model.support.building import grid_points_at
from maxent_cli.model.support.kinds import Variables
from maxent_cli.model.support.large_grid import points_at
from maxent_cli.solver.arrays import Floats, Indices

# How many values to work on at a time.
BLOCK = 2**21
# The tables are compared with the expressions at this many outcomes, and must agree to this share of the terms' size.
SPOT_CHECKS, _AGREEMENT = 16, 1e-9


def in_blocks(function: Callable[[Indices], Floats], outcomes: Indices) -> Floats:
    """A number for each outcome, from a function that is given a few of them at a time."""
    blocks = np.array_split(outcomes, 1 + outcomes.size // BLOCK, axis=1)
    return np.concatenate([*map(function, blocks)])


def drawn(variables: Mapping[str, Column], outcomes: Indices) -> Distribution:
    """The outcomes as rows of the variables' own values."""
    points = points_at(variables, outcomes)

    def read(name: str, rows: Indices | slice) -> Column:
        column = points.column(name)
        return column.with_codes(column.codes[rows]) if isinstance(column, Labels) else column[rows]

    return Distribution(outcomes.shape[1], tuple(variables), read)


def outcomes_of_data(model: Model) -> Indices:
    """The rows of the data, with `MISSING` for a value that its variable does not take."""
    data, support = model.data, model.support
    assert data is not None and isinstance(support, Variables)
    rows = (grid_points_at(data.scope, {name: values}, support.position) for name, values in support.finite.items())
    return np.array([row.astype(np.int32) for row in rows])


def log_p_of_data(model: Model, log_p: Callable[[Indices], Floats]) -> Floats:
    """log p at each row of the data, and −∞ at one that is off the grid."""
    return in_blocks(
        lambda rows: np.where((rows == MISSING).any(axis=0), -np.inf, log_p(np.maximum(rows, 0))),
        outcomes_of_data(model),
    )


def tables_agree(model: Model, graph: FactorGraph, outcomes: Indices) -> bool:
    """Whether the tables give what the expressions do as they were written, at some outcomes that are possible.

    Solver and verifier start from the same tables, so only this keeps a fault in splitting from passing for an answer.
    """
    support, matrix = model.support, graph.columns.matrix
    scope = PointScope(points_at(graph.tabulator.columns, outcomes))
    held = np.zeros((graph.scopes.cell_count, outcomes.shape[1]))
    np.put_along_axis(held, graph.scopes.cells_at(outcomes), 1.0, axis=0)

    def agree(written: Floats, by_cell: Floats, least_size: Floats | float = 1.0) -> bool:
        sizes = least_size + abs(by_cell).T @ held
        return bool((np.abs(written - by_cell.T @ held) <= _AGREEMENT * sizes).all())

    features, centres = columns_at(model, scope), graph.centres[:, None]
    return (
        agree(features - centres, matrix, np.abs(centres) + _AGREEMENT * np.abs(features).max(initial=0))
        and agree(tilt_at(model, scope), graph.tilt)
        and (support.prior is None or agree(signed_log(support.prior, scope)[1], graph.log_prior))
        and (support.where is None or bool((condition(support.where, scope) == 1).all()))
    )

"""Outcomes as the number of each variable's value, in arrays of variables × outcomes."""

from collections.abc import Mapping

import numpy as np

from maxent_cli.backends.figures import Distribution
from maxent_cli.language.labels import Column, Labels
from maxent_cli.model.model import Model
from maxent_cli.model.support.building import grid_points_at
from maxent_cli.model.support.kinds import Variables
from maxent_cli.model.support.large_grid import points_at
from maxent_cli.solver.arrays import Indices


def drawn(variables: Mapping[str, Column], values: Indices) -> Distribution:
    points = points_at(variables, values)

    def read(name: str, rows: Indices | slice) -> Column:
        column = points.column(name)
        return column.with_codes(column.codes[rows]) if isinstance(column, Labels) else column[rows]

    return Distribution(values.shape[1], tuple(variables), read)


def values_of_data(model: Model) -> Indices:
    """With `MISSING` for a value that its variable does not take."""
    data, support = model.data, model.support
    assert data is not None and isinstance(support, Variables)
    return np.array([grid_points_at(data.scope, {name: own}, support.position) for name, own in support.finite.items()])

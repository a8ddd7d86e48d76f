"""The solver's columns, read back as the user's constraints."""

from dataclasses import replace
from functools import cache

import numpy as np

from maxent_cli.analysis.solution import Constraints
from maxent_cli.language.writing import write, write_number
from maxent_cli.model.claims import Claim
from maxent_cli.model.constraints import ConstraintSet, RowTexts
from maxent_cli.model.measures import Weighted
from maxent_cli.model.model import Layout, Model
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.fitting import Fit


def stated_table(constraints: ConstraintSet) -> Constraints:
    """What was asked for, with nothing achieved."""
    low, high, sigma = constraints.stated()
    multipliers, nothing = np.full(len(constraints), np.nan), np.full(len(constraints), np.nan)
    for claim, row, _ in constraints.claims():
        if claim.kind == "lambda":
            multipliers[row], low[row], high[row] = claim.low, np.nan, np.nan
    features = _feature_texts(constraints, multipliers)
    return Constraints(
        constraints.names, features, multipliers, low, high, np.where(sigma > 0, sigma, np.nan), nothing, nothing
    )


def fitted_table(model: Model, layout: Layout, fit: Fit) -> Constraints:
    constraints, stated = model.constraints, stated_table(model.constraints)
    solved = np.bincount(constraints.row_of_column, np.where(fit.infinite, np.nan, fit.multipliers), len(constraints))
    multipliers = np.where(np.isnan(stated.multipliers), solved, stated.multipliers) + 0.0
    achieved = values_under(fit.p, constraints, layout)
    is_weighting = model.support.table is not None
    return replace(
        stated,
        features=_feature_texts(constraints, multipliers),
        multipliers=multipliers,
        achieved=achieved,
        residual=achieved - np.clip(achieved, stated.low, stated.high),
        before=cache(lambda: values_under(layout.space.normalised_prior.p, constraints, layout))
        if is_weighting
        else None,
        spread=cache(lambda: _spreads(fit.p, constraints, layout)),
    )


def _feature_texts(constraints: ConstraintSet, multipliers: Floats) -> RowTexts:
    def of_active_end(claim: Claim, row: int) -> str:
        formulas = claim.formulas()
        tree = formulas[-1 if multipliers[row] < 0 else 0].tree if formulas else claim.subject
        return write(tree, number=lambda value: write_number(value, 8))

    return RowTexts(constraints, of_active_end)


@np.errstate(all="ignore")
def values_under(p: Floats, constraints: ConstraintSet, layout: Layout) -> Floats:
    values = np.full(len(constraints), np.nan)
    means = layout.program.features.moments(p) + layout.centres
    values[constraints.row_of_column] = means
    values *= constraints.units
    measure = None
    for claim, row, columns in constraints.claims():
        if claim.moment is None and columns:
            continue
        measure = measure or Weighted(layout.space.scope, p)
        if claim.condition is None or measure.mean(claim.condition) > 0:
            is_spread = claim.moment and claim.kind != "lambda"
            values[row] = measure.moment(claim.moment) if claim.moment and is_spread else measure.mean(claim.subject)
        else:
            values[row] = np.nan
    return values


@np.errstate(all="ignore")
def _spreads(p: Floats, constraints: ConstraintSet, layout: Layout) -> Floats:
    features, spreads = layout.program.features, np.full(len(constraints), np.nan)
    spreads[constraints.row_of_column] = np.sqrt(np.maximum(features.squares(p) - features.moments(p) ** 2, 0))
    return np.asarray(spreads * constraints.units)

"""Conditions whose probability underflows, such as x > 800 under a standard exponential.

E[f | c] does not change when all of c is made likelier by one factor. So c's nodes get heavier weights, enough for
float64 to hold their probabilities and far too little to move any other moment, as in importance sampling.
"""

import numpy as np

from maxent_cli.backends.quadrature import settings
from maxent_cli.model.evaluation.judging import holds
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.logs import log_sum_exp


def conditions_at(model: Model, scope: PointScope) -> list[Mask]:
    """Where each conditional constraint applies."""
    trees = dict.fromkeys(claim.condition for claim, *_ in model.constraints.claims())
    return [holds(tree, scope) for tree in trees if tree]


def has_underflowed(log_p: Floats, conditions: list[Mask]) -> bool:
    return any(-np.inf < log_sum_exp(log_p[inside]) < settings.LOG_UNDERFLOWING for inside in conditions)


def log_boosts(model: Model, log_p: Floats, conditions: list[Mask], deviations: Floats) -> Floats:
    """For each node. The conditions keep their order, and stay well below what each plain moment can feel."""
    is_plain = np.ones(len(deviations), bool)
    for claim, _, columns in model.constraints.claims():
        is_plain[list(columns)] = claim.condition is None
    felt = np.log(deviations[is_plain & (deviations > 0)]).min(initial=0)
    last = min(settings.LOG_FIRST_BOOSTED, felt)
    boosts, boost = np.zeros(len(log_p)), 0.0
    chances = np.array([log_sum_exp(log_p[inside]) for inside in conditions])
    for at in np.argsort(-chances).tolist():
        if chances[at] > -np.inf:
            boost = max(boost, last - settings.LOG_BOOST_GAP - chances[at])
            boosts[conditions[at]], last = boost, min(last, chances[at] + boost)
    return boosts

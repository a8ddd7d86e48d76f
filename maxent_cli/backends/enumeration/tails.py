"""Constraints on outcomes whose probability underflows, such as E[n | n > 300] = 302 under a Poisson prior.

Such a column has a target of 0 and is 0 outside the tail. The tail is too light to move anything else, so its
multipliers solve a problem of their own, with the tail scaled up to probability 1.
"""

from dataclasses import replace

import numpy as np

from maxent_cli.backends.enumeration.entropy import Boltzmann
from maxent_cli.backends.enumeration.program import Program
from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.region import Region


def underflowing_columns(program: Program, p: Floats, least: float = settings.UNDERFLOWING) -> Mask:
    """Those that are 0 at every outcome with at least this probability."""
    features, targets = program.features, program.targets
    columns = np.asarray(targets.hard & ((targets.low == 0) | (targets.high == 0)))
    if columns.any() and (in_tail := program.region.movable & (p < least)).any():
        zeros = np.zeros(features.count)
        on_body, on_tail = (features.deviations(own.astype(np.float64), zeros) for own in (p >= least, in_tail))
        return np.asarray(columns & (on_body == 0) & (on_tail > 0))
    return np.zeros(features.count, bool)


def log_probabilities(program: Program, movable: Mask, multipliers: Floats, alpha: Floats, p: Floats) -> Floats:
    """From the formula where p has lost its digits. Every entropy is Boltzmann's so far out."""
    log_p = np.log(p)
    if (is_lost := movable & (p < settings.UNDERFLOWING)).any():
        entropy, region = program.entropy, program.region
        formula = entropy.log_prior + entropy.tilt + program.witness.scores(multipliers) + region.each(alpha)
        log_p = np.where(is_lost, formula + np.log(region.each(region.shares)), log_p)
    return log_p


def tail_program(program: Program, columns: Mask, multipliers: Floats, alpha: Floats, p: Floats) -> Program:
    """These columns alone, on the outcomes that they touch, with all the other multipliers in the prior."""
    tail = program.region.movable & (program.witness.magnitudes(columns.astype(np.float64)) > 0)
    log_prior = log_probabilities(program, tail, multipliers * ~columns, alpha, p * ~tail)
    entropy = Boltzmann(Region(np.ones(1), tail), log_prior, 0.0)
    return replace(program, entropy=entropy, targets=program.targets.only(columns))

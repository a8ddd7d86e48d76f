"""Targets that clash only in their last digits, as P(fail) = 1e-20 does with P(ok) = 1 - 1e-20, which rounds to 1."""

from dataclasses import replace

import numpy as np

from maxent_cli.backends.enumeration.feasibility.certificates import exposed_face, lifted, on_faces, refutes
from maxent_cli.backends.enumeration.fitting import Descent, Fit, Infeasible, Outcome, Undecided, fit
from maxent_cli.backends.enumeration.layout import Layout
from maxent_cli.backends.enumeration.program import Program
from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.trace import Trace


def fit_as_typed(
    layout: Layout, tolerance: float, start: Floats | None, descent: Descent | None, trace: Trace
) -> Outcome:
    """Targets are first taken at their word. If that fails, each may be any number that rounds to it."""
    program = layout.program
    outcome = fit(program, tolerance, start, descent, trace)
    if isinstance(outcome, Fit) or (descent and isinstance(outcome, Undecided)):
        return outcome
    suspects = [np.ones(program.features.count, bool)]
    if isinstance(outcome, Infeasible):
        if _still_refutes(program, _widened(layout, suspects[0]), outcome.directions):
            return outcome
        # The others stay as typed if they can, so that P(a) = 1 still leaves exactly nothing.
        if not (needed := _needed_in(program, outcome.directions)).all():
            suspects.insert(0, needed)
    for columns in suspects:
        trace.phase("that may be only rounding: targets are let off their last digit")
        if isinstance(again := fit(_widened(layout, columns), tolerance, None, descent, trace), Fit):
            return again
    return outcome if isinstance(again, Infeasible) else again


def _widened(layout: Layout, columns: Mask) -> Program:
    """Only 0 is exact: no other number rounds to it."""
    targets = layout.program.targets
    below, above = (
        np.where(columns & targets.hard & np.isfinite(typed) & (typed != 0), np.spacing(np.abs(typed)), 0.0)
        for typed in (targets.low + layout.centres, targets.high + layout.centres)
    )
    return layout.program.with_targets(replace(targets, low=targets.low - below, high=targets.high + above))


def _needed_in(program: Program, directions: tuple[Floats, ...]) -> Mask:
    """The columns of a proof, less those whose faces it can do without."""
    *of_faces, certificate = directions
    needed = np.any(directions, axis=0)
    for column in np.flatnonzero(needed & (certificate == 0))[: settings.MOST_TO_THIN]:
        needed[column] = False
        needed[column] = not refutes(on_faces(program, *(each * needed for each in of_faces)), certificate)
    return np.asarray(needed)


def _still_refutes(program: Program, widened: Program, directions: tuple[Floats, ...]) -> bool:
    """Whether a proof that stands on faces can be lifted off them, to hold for the widened targets."""
    *of_faces, certificate = directions
    steps = []
    for direction in of_faces:
        if (face := exposed_face(program, direction)) is None:
            return False
        steps.append((program.with_targets(widened.targets), face))
        program = program.on(face)
    for above, face in reversed(steps):
        if (found := lifted(above, face, certificate)) is None:
            return False
        certificate = found
    return refutes(widened, certificate)

"""Solving a model on its junction tree."""

from dataclasses import replace

import numpy as np

from maxent_cli.backends.answer import Answer, Failure, Optimum
from maxent_cli.backends.backend import Request
from maxent_cli.backends.elimination import settings
from maxent_cli.backends.elimination.answer import TreeAnswer
from maxent_cli.backends.elimination.fitting import Ended, Refuted, TreeRun, fit
from maxent_cli.backends.elimination.oracle import TreePoint
from maxent_cli.backends.elimination.planning import tree_of
from maxent_cli.backends.elimination.program import Program
from maxent_cli.backends.elimination.stages import Stages
from maxent_cli.backends.elimination.verifier import Verifier
from maxent_cli.backends.factors.graph import factor_graph
from maxent_cli.backends.undecided import not_converged
from maxent_cli.diagnostics import Diagnostic
from maxent_cli.language.tree import Node
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.newton.oracle import dual_gradient
from maxent_cli.solver.newton.products import ProductHessian
from maxent_cli.solver.settings import UNDERFLOWING
from maxent_cli.solver.targets import allowance


def check_on_tree(model: Model) -> Failure | None:
    program = _program_of(model)
    return _infeasible(model, program, ()) if program.beyond_reach().any() else None


def solve_on_tree(model: Model, request: Request) -> Answer | Failure:
    program = _program_of(model)
    verifier = Verifier(model, program.graph, program.stages.tree, request.tolerance)

    def is_optimal(point: TreePoint, within_rounding: bool) -> bool:
        outcomes = point.beliefs.draw(settings.SPOT_CHECKS, np.random.default_rng(0))
        return verifier.is_optimal(
            point.oracle.program.faces, point.multipliers, point.value, outcomes, within_rounding
        )

    outcome = fit(program, request, is_optimal)
    if isinstance(outcome, Refuted):
        return _infeasible(model, program, outcome.directions)
    point, on_face = outcome.run.point, outcome.run.point.oracle.program
    if not outcome.is_verified:
        return not_converged(model, _misses(outcome, request.tolerance), outcome.iterations)
    directions = tuple(face.direction for face in on_face.faces)
    optimum = Optimum(point.multipliers, directions, np.zeros(len(point.multipliers), bool), outcome.iterations)
    optimum = replace(optimum, dependent=_dependent(model, outcome.run, optimum))
    answer = TreeAnswer(model, optimum, program, point)
    conditions = {row: claim.condition for claim, row, _ in model.constraints.claims() if claim.condition}
    rare = {row: condition for row, condition in conditions.items() if answer.measure.mean(condition) <= UNDERFLOWING}
    if starved := [row for row, condition in rare.items() if not answer.measure.can_hold(condition)]:
        return _infeasible(model, program, directions, np.array(starved))
    return _too_rare(next(iter(rare.values())), outcome.iterations) if rare else answer


def _too_rare(condition: Node, iterations: int) -> Failure:
    """Its column's mean underflows, so any λ would pass for one that meets the constraint."""
    message = f"the condition `{condition.span.text}` is too rare for its constraint to be met or checked"
    hint = f"its probability is below {UNDERFLOWING:g}; give that a target too, or drop the constraint"
    diagnostic = Diagnostic("error", "not_converged", message, condition.span.position, hint)
    return Failure("not_converged", (diagnostic,), None, iterations)


def _program_of(model: Model) -> Program:
    graph, stages = factor_graph(model), Stages(tree_of(model))
    graph.check_outcomes(lambda cells: stages.live(~cells)[1])
    return Program.of(graph, graph.columns, stages)


def _infeasible(model: Model, program: Program, directions: tuple[Floats, ...], also: Indices | None = None) -> Failure:
    from maxent_cli.backends.elimination.conflicts import Explainer

    explainer = Explainer(model, program)
    conflict, diagnostics = explainer.explain(directions, also)
    return Failure("infeasible", tuple(diagnostics), conflict, is_explained=explainer.has_said_all)


def _misses(outcome: Ended, tolerance: float) -> Floats:
    point = outcome.run.point
    targets = point.oracle.program.targets
    effective = targets.effective(point.multipliers, point.means)
    return np.abs(dual_gradient(point, targets)) / allowance(effective, point.deviations(point.means), tolerance)


def _dependent(model: Model, run: TreeRun, optimum: Optimum) -> Mask:
    point, hessian, program = run.point, run.hessian, run.point.oracle.program
    targets = program.targets
    bearing = ~optimum.infinite & targets.hard & (~targets.is_interval | (point.multipliers != 0))
    if hessian is None or not isinstance(hessian, ProductHessian):
        return hessian.dependent(bearing) if hessian else bearing
    # A margin's cells sum to 1. Any other dependence shows in the flat part of a random direction.
    found = np.zeros(len(bearing), bool)
    for margin, columns in model.constraints.margins():
        found[columns] = bearing[columns] & (margin.is_complete and (bearing | optimum.infinite)[columns].all())
    if (bearing & ~found).any() and program.stages.tree.work <= settings.MOST_WORK_FOR_DEPENDENCE:
        hessian = point.oracle.hessian(point.beliefs, targets)  # the run's own would cut a long solution short
        probe = np.random.default_rng(0).standard_normal(len(bearing)) / hessian.scale * bearing
        flat = probe - hessian.solve(bearing, hessian.times(probe), settings.FLAT**1.5)
        if flat @ hessian.times(flat) <= settings.FLAT**2 * np.square(flat * hessian.scale).sum():
            found |= np.abs(flat * hessian.scale) > settings.FLAT
    return found

"""A model's junction tree: whether it is small enough, and the driver's verdict on it as an answer or a failure."""

import math
from contextlib import suppress

from maxent_cli.backends.answer import Answer, Failure
from maxent_cli.backends.backend import Request
from maxent_cli.backends.driver import conflicts
from maxent_cli.backends.elimination.answer import TreeAnswer
from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.backends.elimination.ordering import MOST_WORK, elimination_order
from maxent_cli.backends.elimination.problem import TreeProblem
from maxent_cli.backends.elimination.tree import JunctionTree, junction_tree
from maxent_cli.backends.factors.graph import factor_graph
from maxent_cli.backends.factors.terms import TooWide
from maxent_cli.diagnostics import invalid
from maxent_cli.language.tree import Node
from maxent_cli.limits import require_memory
from maxent_cli.model.model import Model
from maxent_cli.model.support.large_grid import MAX_OUTCOMES, LargeGrid
from maxent_cli.solver.arrays import UNDERFLOWING

# A cell of the tree costs about this many times what a listed outcome does.
_CELL_COST = 8
# Its indices, conditionals, beliefs and changes, for the current point and a trial.
_BYTES_A_CELL = 120


def cost_of(model: Model, request: Request) -> float:
    """About how many feature values a solve touches. Raises for a model that does not fit on a tree."""
    graph, support = factor_graph(model), model.support
    # Parts can be undefined where their whole is not, as the logarithms of a prior's two negative factors are.
    if graph.undefined and request.backend is None and isinstance(support, LargeGrid) and support.size <= MAX_OUTCOMES:
        return math.inf
    if (found := elimination_order(tuple(graph.scopes.sizes), tuple(graph.scopes.joint))) is None:
        message = (
            "the constraints tie the variables together too densely for an exact answer: "
            f"the junction tree would pass the limit of {MOST_WORK:,} cells"
        )
        raise invalid("limit", message, support.position, "drop the constraints that close loops, or merge levels")
    _, work = found
    require_memory(work * _BYTES_A_CELL, f"a junction tree of {work:,.0f} cells", support.position)
    return _CELL_COST * work * max(len(model.constraints), 1)


def check_on_tree(model: Model) -> Failure | None:
    return conflicts.check(model, _problem_of(model)[0])


def solve_on_tree(model: Model, request: Request) -> Answer | Failure:
    """The driver's verdict on a model's junction tree, as an answer or a failure."""
    whole, allowed = _problem_of(model)
    if isinstance(verdict := conflicts.optimum_or_failure(model, whole, request), Failure):
        return verdict
    assert isinstance(verdict.problem, TreeProblem)
    log_size = Beliefs.uniform(allowed).log_z if allowed.cuts else math.fsum(map(math.log, allowed.scopes.sizes))
    answer = TreeAnswer(model, verdict.optimum, verdict.problem, verdict.point.beliefs, whole.tree, log_size)
    if condition := _too_rare(answer):
        message = f"the condition `{condition.span.text}` is too rare for its constraint to be met or checked"
        hint = f"its probability is below {UNDERFLOWING:g}; give that a target too, or drop the constraint"
        return Failure.of("not_converged", message, condition.span.position, hint, iterations=verdict.iterations)
    return answer


def _too_rare(answer: TreeAnswer) -> Node | None:
    """A condition, or a ratio's denominator, so rare that its column's mean underflows and any λ would pass."""
    measure, multipliers = answer.measure, answer.multipliers()
    for claim, row, _ in answer.model.constraints.claims():
        if (condition := claim.condition) and measure.mean(condition) <= UNDERFLOWING:
            # The measure works in logarithms, so it shows a constraint that holds with no multiplier.
            if multipliers[row] or not claim.low <= claim.value_under(measure) <= claim.high:
                return condition
        elif claim.divisor and abs(measure.mean(claim.divisor.feature)) <= UNDERFLOWING:
            with suppress(TooWide):  # a denominator that may be 0 is refused later
                if measure.mean(nonzero := claim.divisor.nonzero) <= UNDERFLOWING and measure.can_hold(nonzero):
                    return nonzero
    return None


def _problem_of(model: Model) -> tuple[TreeProblem, JunctionTree]:
    """The problem; and the outcomes that `where` allows, whether or not they have a prior."""
    graph = factor_graph(model)
    whole = junction_tree(graph.scopes, graph.scopes.joint)
    assert whole is not None  # it has been costed
    allowed = whole.among(graph.allowed)
    has_prior = allowed if (graph.has_prior == graph.allowed).all() else whole.among(graph.has_prior)
    graph.check_outcomes(allowed.possible, has_prior.possible)
    return TreeProblem(model, graph, graph.targets, has_prior), allowed

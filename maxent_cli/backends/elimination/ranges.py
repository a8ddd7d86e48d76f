"""How far some constraints alone let a mean go."""

from dataclasses import replace

import numpy as np

from maxent_cli.backends.answer import Span
from maxent_cli.backends.elimination.linear import Polytope
from maxent_cli.backends.elimination.program import Program
from maxent_cli.backends.elimination.stages import Stages
from maxent_cli.backends.elimination.tree import junction_tree
from maxent_cli.backends.factors.columns import Columns
from maxent_cli.backends.factors.graph import summed
from maxent_cli.backends.factors.terms import Term, TooWide
from maxent_cli.language.tree import Node, constant, guarded
from maxent_cli.model.constraints.linear_forms import LinearForm
from maxent_cli.solver.targets import Targets


def range_of_form(form: LinearForm, program: Program) -> Span | None:
    """Of a linear mix, or of one conditional moment."""
    weight, moment = form.terms[0]
    weight, tree, condition = (
        (1.0, form.feature(), None) if form.is_plain else (weight, moment.args[0], moment.condition)
    )
    if (found := range_of_mean(tree, condition, program, program.targets)) is None:
        return None
    low, high = sorted(weight * end + form.offset for end in found)
    return low, high


def range_of_mean(tree: Node, condition: Node | None, program: Program, targets: Targets) -> Span | None:
    """None if a term is too wide, if the linear program would be too large, or if the condition cannot hold."""
    graph, scopes, undefined = program.graph, program.graph.scopes.copy(), list[tuple[Term, bool]]()
    trees = [guarded(own, condition) for own in (tree, constant(1, tree.span))] if condition else [tree]
    try:
        sums = [graph.tabulator.sum_of(own) for own in trees]
    except TooWide:
        return None
    for term in (term for _, terms in sums for term in terms):
        scopes.number(term.scope)
    if (wider_tree := junction_tree(scopes)) is None:
        return None
    features, added = graph.features.copy(), (0, scopes.cell_count - graph.scopes.cell_count)
    features.resize(scopes.cell_count, features.shape[1])
    graph = replace(graph, scopes=scopes, features=features, log_prior=np.pad(graph.log_prior, added))
    wider = Program.of(graph, Columns(graph), Stages(wider_tree))
    # Every outcome has one cell of the first table, so a constant can go there.
    in_first = np.arange(scopes.cell_count) < scopes.sizes[0]
    scores, *chance = (summed(terms, scopes, undefined) + offset * in_first for offset, terms in sums)
    replace(graph, undefined=tuple(undefined)).require_defined(wider.possible)
    return Polytope(wider).range_of(scores, targets, *chance) if Polytope.is_affordable(wider) else None

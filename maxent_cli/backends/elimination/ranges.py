"""How far some constraints alone let a mean go."""

from dataclasses import replace

import numpy as np

from maxent_cli.backends.answer import Span
from maxent_cli.backends.elimination.linear import Polytope
from maxent_cli.backends.elimination.program import Program
from maxent_cli.backends.elimination.stages import Stages
from maxent_cli.backends.elimination.tree import junction_tree
from maxent_cli.backends.factors.columns import TableFeatures
from maxent_cli.backends.factors.graph import _Layout
from maxent_cli.backends.factors.terms import TooWide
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
    graph = program.graph
    trees = [guarded(own, condition) for own in (tree, constant(1, tree.span))] if condition else [tree]
    try:
        sums = [graph.tabulator.terms_of(own) for own in trees]
    except TooWide:
        return None
    scopes = graph.scopes.extended(term.scope for terms in sums for term in terms)
    if (wider_tree := junction_tree(scopes)) is None:
        return None
    features, added = graph.columns.matrix.copy(), (0, scopes.cell_count - graph.scopes.cell_count)
    features.resize(scopes.cell_count, features.shape[1])
    graph = replace(graph, scopes=scopes, has_prior=np.pad(graph.has_prior, added, constant_values=True))
    wider, layout = Program.of(graph, TableFeatures(features, scopes), Stages(wider_tree)), _Layout(scopes)
    scores, *chance = map(layout.summed, sums)
    for term in layout.undefined:
        graph.tabulator.require_defined(term, wider.possible[scopes.cells(term.scope)])
    return Polytope(wider).range_of(scores, targets, *chance) if Polytope.is_affordable(wider) else None

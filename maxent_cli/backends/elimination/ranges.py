"""`--bounds`: how far the constraints alone let a mean go."""

from dataclasses import replace

import numpy as np

from maxent_cli.backends.answer import Span
from maxent_cli.backends.elimination.linear import Polytope
from maxent_cli.backends.elimination.program import Program
from maxent_cli.backends.elimination.stages import Stages
from maxent_cli.backends.elimination.tree import junction_tree
from maxent_cli.backends.factors.columns import Columns
from maxent_cli.backends.factors.graph import summed
from maxent_cli.backends.factors.terms import Term
from maxent_cli.model.constraints.linear_forms import LinearForm


def range_of_form(form: LinearForm, program: Program) -> Span | None:
    """None for a conditional moment, or if the linear program would be too large."""
    if not form.is_plain:
        return None
    graph, scopes, undefined = program.graph, program.graph.scopes.copy(), list[tuple[Term, bool]]()
    offset, terms = graph.tabulator.sum_of(form.feature())
    for term in terms:
        scopes.number(term.scope)
    if (tree := junction_tree(scopes)) is None:
        return None
    features, added = graph.features.copy(), (0, scopes.cell_count - graph.scopes.cell_count)
    features.resize(scopes.cell_count, features.shape[1])
    graph = replace(graph, scopes=scopes, features=features, log_prior=np.pad(graph.log_prior, added))
    wider, scores = Program.of(graph, Columns(graph), Stages(tree)), summed(terms, scopes, undefined)
    replace(graph, undefined=tuple(undefined)).require_defined(wider.possible)
    found = Polytope(wider).range_of(scores, graph.targets) if Polytope.is_affordable(wider) else None
    return found and (found[0] + offset + form.offset, found[1] + offset + form.offset)

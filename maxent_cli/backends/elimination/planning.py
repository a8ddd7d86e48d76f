"""A model's junction tree, and whether it is small enough to use."""

import math
from weakref import WeakKeyDictionary

from maxent_cli.backends.backend import Request
from maxent_cli.backends.elimination import settings
from maxent_cli.backends.elimination.tree import JunctionTree, junction_tree
from maxent_cli.backends.factors.graph import factor_graph, refuse_unless_plain
from maxent_cli.diagnostics import invalid
from maxent_cli.limits import require_memory
from maxent_cli.model.model import Model
from maxent_cli.model.support.large_grid import MAX_OUTCOMES, LargeGrid

# What costing a model has found is what solving it needs.
_TREES: WeakKeyDictionary[Model, JunctionTree] = WeakKeyDictionary()


def cost_of(model: Model, request: Request) -> float:
    refuse_unless_plain(model, request)
    # Parts can be undefined where their whole is not, as the logarithms of a prior's two negative factors are.
    support = model.support
    may_be_listed = request.backend is None and isinstance(support, LargeGrid) and support.size <= MAX_OUTCOMES
    if may_be_listed and factor_graph(model).undefined:
        return math.inf
    return settings.CELL_COST * tree_of(model).work * max(len(model.constraints), 1)


def tree_of(model: Model) -> JunctionTree:
    if model not in _TREES:
        position = model.support.position
        if (tree := junction_tree(factor_graph(model).scopes)) is None:
            message = (
                "the constraints tie the variables together too densely for an exact answer: "
                f"the junction tree would pass the limit of {settings.MOST_WORK:,} cells"
            )
            raise invalid("limit", message, position, "drop the constraints that close loops, or merge levels")
        require_memory(tree.work * settings.BYTES_A_CELL, f"a junction tree of {tree.work:,.0f} cells", position)
        _TREES[model] = tree
    return _TREES[model]

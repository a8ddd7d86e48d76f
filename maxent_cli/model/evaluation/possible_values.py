"""The values that an expression can take, for the measures that can only be asked about one event at a time."""

import math
from collections.abc import Callable

from maxent_cli.language.tree import CONDITIONS, Node
from maxent_cli.model.evaluation.levels import distinct, values_at
from maxent_cli.model.evaluation.names import Names, PointScope
from maxent_cli.model.evaluation.points import Level, Points
from maxent_cli.model.support.domains import count_of
from maxent_cli.model.support.kinds import Support, Variables
from maxent_cli.solver.grouping import occurring

# Combinations of an expression's own variables that are looked through for its values.
_MOST_COMBINATIONS = 2**24


def possible_values(tree: Node, support: Support, names: Names) -> Callable[[], list[Level]]:
    """Raises at once unless they are finite in number, but lists them only when called. Some may never occur."""
    definition = tree
    while definition.kind == "name" and definition.word in names.features:
        definition = names.features[definition.word]
    if definition.kind in CONDITIONS:
        return lambda: [False, True]
    used = list(dict.fromkeys(node.word for node in names.nodes(tree) if node.kind == "name"))
    if endless := [name for name in used if not support.has_finite_domain(name)]:
        hint = f"`{endless[0]}` has no finite domain; use conditions on it, as in `entropy({endless[0]} > 1)`"
        raise tree.span.error(
            "unsupported", "`entropy(…)` takes variables and features with finitely many values", hint
        )
    return lambda: _values(tree, _points_for(tree, used, support), names)


def _points_for(tree: Node, used: list[str], support: Support) -> Points:
    if not isinstance(support, Variables) or support.is_conditional:
        return support.space.points
    own = {name: support.finite[name] for name in used if name in support.finite}
    if math.prod(map(count_of, own.values())) > _MOST_COMBINATIONS:
        raise tree.span.error("undefined", f"`{tree.span.text}` depends on too many variables to list its values")
    return Points.grid(own)


def _values(tree: Node, points: Points, names: Names) -> list[Level]:
    levels, codes = distinct(values_at(tree, PointScope(names, points)))
    return [levels[code] for code in occurring(codes, len(levels)).tolist()]

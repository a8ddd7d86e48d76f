"""Whether other constraints speak of the sizes of `by` groups, which then no longer keep their shares of the prior."""

import math
from collections.abc import Sequence

import numpy as np

from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import guarded
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.evaluation.levels import Levels, joined
from maxent_cli.model.margins.cells import Cells
from maxent_cli.model.margins.drafts import Draft
from maxent_cli.model.support.kinds import Support
from maxent_cli.solver.arrays import Indices
from maxent_cli.solver.grouping import occurring


def is_about_sizes(claim: Claim, groups: Cells, support: Support) -> bool:
    """If it speaks only of the grouping variables, and has one value in each group: `E[age]` has none in a band."""
    names, points, keys = support.space.scope.names, support.space.points, [key.tree for key in groups.keys]
    tree = guarded(claim.subject, claim.condition) if claim.condition else claim.subject
    if not (own := set(names.variables_in(points, tree))) or not own <= set(names.variables_in(points, *keys)):
        return False
    space = support.around(*keys)
    values, group = space.points.flat(numbers(tree, space.scope)), space.points.flat(groups.cell_at(space.scope))
    one = np.zeros(len(groups) + 1)
    one[group] = values
    return bool((values == one[group])[group < len(groups)].all())


def sets_sizes(other: Draft, groups: Cells, support: Support) -> bool:
    """If one of its variables is a grouping one, or merges its levels or splits them: counties, for regions."""
    return not other.cells.context_keys and any(
        _are_nested(own, grouping, support) for own in other.cells.keys[other.by :] for grouping in groups.keys
    )


def _are_nested(first: Levels, second: Levels, support: Support) -> bool:
    if first.tree == second.tree:
        return True
    space = support.around(first.tree, second.tree)
    codes, counts = [key.codes(space.scope) for key in (first, second)], [len(first), len(second)]
    pairs = np.unravel_index(occurring(joined(codes, counts), math.prod(counts)), counts)
    fewer, more = sorted(len(np.unique(own)) for own in pairs)
    return fewer > 1 and more == len(pairs[0])


def stating_sizes(others: Sequence[Draft], groups: Cells) -> Draft | None:
    """A margin that gives each group's size outright."""
    for other in others:
        is_exact = not (other.by or other.patchy or other.within or other.sigma)
        is_typed = not (other.typed.observed.any() or other.typed.suppressed.any())
        if is_exact and is_typed and {key.tree for key in other.cells.keys} == {key.tree for key in groups.keys}:
            return other
    return None


def cells_of_groups(other: Draft, groups: Cells) -> Indices:
    """For each group, its cell in a margin over the same variables."""
    own = {key.tree: (key, codes) for key, codes in zip(groups.keys, groups.codes, strict=True)}
    return other.cells.cell_of(
        [key.recoded(own[key.tree][0].values, own[key.tree][1], learn=False) for key in other.cells.keys]
    )

"""`balance`: every group gets the means that some rows have under the prior.

Hainmueller (2012), Entropy balancing for causal effects, Political Analysis 20(1).
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from maxent_cli.diagnostics import Position, invalid
from maxent_cli.language.labels import Labels
from maxent_cli.language.statements import Statement
from maxent_cli.language.tree import Node, constant, times
from maxent_cli.model.evaluation.judging import require_event
from maxent_cli.model.evaluation.levels import Levels, values_at
from maxent_cli.model.margins.cells import Cells, cells_numbered
from maxent_cli.model.margins.drafts import held_cells, keys_named, refuse_look_alikes, tree_named
from maxent_cli.model.margins.statements import equal, is_in, moment, span_of
from maxent_cli.model.sources.under_prior import under_prior
from maxent_cli.model.support.domains import numeral
from maxent_cli.model.support.kinds import Rows, Support
from maxent_cli.problem import schema
from maxent_cli.problem.nodes import Text
from maxent_cli.records import entity


class Named(NamedTuple):
    name: str
    tree: Node


@entity
class Balance:
    # A column of labels gives one for each level.
    covariates: tuple[Named, ...]
    # In sorted order.
    groups: Cells
    to: Node | None
    # How many rows meet `to`.
    count: int
    within: float
    position: Position

    @property
    def arms(self) -> list[Named]:
        """Each group's condition."""
        spans = [span_of(name, self.position) for name in self.groups.names(slice(None))]
        trees = [is_in(self.groups, at, slice(None), span) for at, span in enumerate(spans)]
        return [Named(span.text, tree) for span, tree in zip(spans, trees, strict=True) if tree]

    def target(self, covariate: Node) -> Node:
        return under_prior(moment("E", covariate, self.to))

    def spread(self, covariate: Node) -> Node:
        """The standard deviation among the rows that meet `to`, with n − 1."""
        correction = math.sqrt(self.count / (self.count - 1)) if self.count > 1 else 0.0
        return times(constant(correction, covariate.span), under_prior(moment("SD", covariate, self.to)))

    def statements(self, *, is_alone: bool = False) -> Iterator[Statement]:
        """If nothing else can move the rows, the group that gives the targets meets them without being asked."""
        arms = [arm for arm in self.arms if not (is_alone and arm.tree == self.to)]
        for name, tree in self.covariates:
            slack = times(constant(self.within, tree.span), self.spread(tree)) if self.within else None
            for arm in arms:
                span = span_of(f"{name} | {arm.name}", tree.span.position)
                yield Statement(equal(moment("E", tree, arm.tree), self.target(tree)), span, slack)


def balance_of(written: schema.Balance, support: Support) -> Balance:
    if not written.balance or not written.by:
        position = next((text.position for text in (*written.balance, *written.by)), support.position)
        raise invalid("margin", "`balance` needs at least one covariate, and one variable under `by`", position)
    space, position = support.space, written.balance[0].position
    if not isinstance(support, Rows):
        raise invalid("unsupported", "`balance` weights the rows of a table, and this `support` is not one", position)
    names, keys = space.scope.names, keys_named(written.by, support)
    groups = _in_order(keys, support, written.by[0].position)
    if len(groups) < 2 and written.to is None:
        raise invalid(
            "margin", f"every row has {groups.name(0)}, so there is nothing to balance", written.by[0].position
        )
    if to := names.parse(written.to) if written.to else None:
        require_event(to, space.scope)
    if not (count := support.count(to)) and to:
        raise to.span.error("no-data", "no row meets `to`")
    covariates = tuple(dict.fromkeys(each for text in written.balance for each in _covariates(text, support)))
    within = names.amount(written.within, "`within`") if written.within else 0.0
    return Balance(covariates, groups, to, count, within, position)


def _in_order(keys: tuple[Levels, ...], support: Support, position: Position) -> Cells:
    """The combinations of levels that have some weight, sorted by their values."""
    space = support.around(*(key.tree for key in keys), with_prior=True)
    codes = [key.codes(space.scope, learn=True) for key in keys]
    refuse_look_alikes(keys, support, position)
    cells = cells_numbered(keys, held_cells(keys, codes, space, position))
    weighted = np.flatnonzero(cells.features(space.scope).moments(space.normalised_prior.p) > 0).tolist()
    order = sorted(weighted, key=cells.levels)
    return Cells(keys, tuple(own[order] for own in cells.codes))


def _covariates(text: Text, support: Support) -> Iterator[Named]:
    tree = tree_named(text, support)
    if not _holds_labels(values_at(tree, support.space.scope)):
        yield Named(text.text, tree)
        return
    levels = _in_order((Levels(tree),), support, text.position)
    for at, name in enumerate(levels.names(slice(None))):
        event = is_in(levels, at, slice(None), span_of(name, text.position))
        assert event is not None
        yield Named(name, event)


def _holds_labels(values: object) -> bool:
    """Not if it is mostly numbers: the rest are then bad cells, or values with a label, such as `85 or older`."""
    if not isinstance(values, Labels):
        return False
    if values.readings is None:
        return True
    share_of_numbers = np.isfinite(values.readings[values.codes]).mean()
    if share_of_numbers == 1:
        share_of_numbers = np.mean([numeral(level) is not None for level in values.levels])
    return not 0.5 < share_of_numbers < 1

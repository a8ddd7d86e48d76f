"""Moments of the support's own rows under the prior. They are `observed` in all but where they look."""

from collections.abc import Callable

from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.measures import MomentScope
from maxent_cli.model.support.kinds import Support

# No problem file can write this.
_MARK = ("prior",)


def under_prior(moment: Node) -> Node:
    return Node("call", moment.span, (moment,), "observed", operators=_MARK)


def is_under_prior(call: Node) -> bool:
    return call.operators == _MARK


def observing_too(support: Support, in_data: Callable[[Node], float]) -> Callable[[Node], float]:
    """What `Names.observed` should be, once there is a support."""
    known: dict[Node, float] = {}

    def observed(call: Node) -> float:
        if not is_under_prior(call):
            return in_data(call)
        if call not in known or not support.is_listed:  # a stream keeps its own answers, and may have guessed
            prior = MomentScope(support.space.scope.names, support.prior_measure)
            known[call] = float(numbers(call.args[0], prior))
        return known[call]

    return observed

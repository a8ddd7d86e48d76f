"""The scope of queries and expectations, and a rehearsal of it that finds their mistakes before any solving."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from maxent_cli.language.evaluate import evaluate, numbers
from maxent_cli.language.functions import FUNCTIONS
from maxent_cli.language.tree import Node
from maxent_cli.language.values import Value
from maxent_cli.model.evaluation.judging import require_event
from maxent_cli.model.evaluation.measures import Measure, MomentScope
from maxent_cli.model.evaluation.names import Names, PointScope

SUMMARIES = ("entropy", "kl", "ess", "min_ratio", "max_ratio", "chi2")
_KNOWN = f"the names here are params, earlier queries, {', '.join(SUMMARIES)}"


class ResultScope(MomentScope):
    """`queries` fills up as they are answered, with NaN for one that is undefined."""

    def __init__(self, names: Names, measure: Measure, summaries: Mapping[str, float | None]) -> None:
        super().__init__(names, measure)
        self.queries: dict[str, float] = {}
        self._summaries = summaries

    def under(self, measure: Measure) -> "ResultScope":
        """With the same summaries, and no queries answered yet."""
        return ResultScope(self.names, measure, self._summaries)

    def own(self, name: str) -> Value | None:
        if name in self.queries:
            return np.array(self.queries[name])
        if name in SUMMARIES and name not in self.names.params and not (name == "chi2" and self.names.varies(name)):
            value = self._summaries.get(name)
            return np.array(np.nan if value is None else value)
        return None

    def is_figure(self, node: Node) -> bool:
        """Whether its value comes straight from the answer, rather than from arithmetic on its arguments."""
        if node.kind == "call":
            return node.word not in FUNCTIONS and not node.is_call("observed", "log", "bin", "len", "missing")
        return node.kind == "moment" or (node.kind == "name" and self.own(node.word) is not None)

    def _hint_for(self, word: str, others: Iterable[str] = ()) -> str | None:
        return super()._hint_for(word, [*self.queries, *SUMMARIES]) or _KNOWN


class Rehearsal(Measure):
    """Evaluates every expression on a few outcomes, for the errors, and answers ½."""

    def __init__(self, scope: PointScope) -> None:
        self._scope = scope

    def mean(self, tree: Node) -> float:
        numbers(tree, self._scope)
        return 0.5

    def quantile(self, tree: Node, level: float) -> float:
        return self.mean(tree)

    def entropy(self, trees: Sequence[Node], names: Names) -> float:
        for tree in trees:
            evaluate(tree, self._scope)
            names.possible_values(tree)
        return 0.5

    def effective_size(self, condition: Node) -> float:
        return self.mean(condition)

    def check_event(self, tree: Node) -> None:
        require_event(tree, self._scope)

"""Temporary: what is left of `Names`, for the callers that have not moved to `uses`, `nodes_of` and `Env` yet."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from maxent_cli.language.tree import Node
from maxent_cli.language.uses import nodes_of, uses
from maxent_cli.model.evaluation.points import Points, constant_of
from maxent_cli.model.evaluation.points import PointScope as PointScope


class Names:
    def __init__(self, model: Any = None) -> None:
        self._model = model
        self.params: dict[str, Node] = {}

    @cached_property
    def features(self) -> dict[str, Node]:
        symbols, env = self._model.symbols, self._model.env
        own = {name: found for (name, in_data), found in symbols.definitions.items() if not in_data}
        return {name: env.bind(found.tree) for name, found in own.items() if name in symbols.features}

    def definition(self, name: str) -> Node | None:
        return self.features.get(name)

    def nodes(self, *trees: Node) -> Iterator[Node]:
        return nodes_of(*trees)

    def variables_in(self, points: Points, *trees: Node) -> list[str]:
        return [name for name in uses(*trees).columns if points.locate(name)]

    def number(self, tree: Node, may_be_infinite: bool = False) -> float:
        return float(
            self._model.env.number(tree, may_be_infinite=may_be_infinite) if self._model else constant_of(tree)
        )

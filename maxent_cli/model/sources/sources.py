"""What a problem's statements speak of: its tables, its support, its data and its total."""

import math
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from maxent_cli.diagnostics import Findings, ProblemError, invalid
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.parser import parse_expression
from maxent_cli.language.tree import Node
from maxent_cli.model.binding import Binding
from maxent_cli.model.combinations import refuse_clashing_names
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.sources.data import Data
from maxent_cli.model.sources.table_cache import TableSpec, mentioned_names
from maxent_cli.model.support.building import reweighted_table_support, variable_support
from maxent_cli.model.support.kinds import Support
from maxent_cli.problem import schema
from maxent_cli.problem.nodes import Text
from maxent_cli.tables.table import Table, loose


def tree_of(text: Text | None) -> Node | None:
    return parse_expression(text.source) if text else None


class Sources:
    def __init__(self, binding: Binding, names: Names) -> None:
        self._file, self._problem, self._tables, self._names = binding.file, binding.file.problem, binding.tables, names
        self._support_path, self._data_path, self._base_weights = binding.support, binding.data, binding.base_weights

    @property
    def is_data_named(self) -> bool:
        return self._problem.data is not None or self._data_path is not None

    def open_table(self, spec: TableSpec, wanted: Sequence[str]) -> Table:
        """One of targets, or for a `for`. With `each`, only this row's part of it."""
        table, zone = self._tables.open(spec, self._file, wanted), self._names.zone
        return zone.narrowed(table, wanted) if zone else table

    def read(self, where: Text | None, prior: Text | None, findings: Findings) -> tuple[Support, Data | None]:
        """Also teaches `names` the variables, `total` and `observed`."""
        problem, names, table = self._problem, self._names, self._support_table()
        where_tree, prior_tree = tree_of(where), tree_of(prior)
        data = self._data(table, prior_tree)
        if data:
            names.observed = data.observed
        self._learn_variables(table, findings)
        if problem.total:
            self._learn_total(problem.total, findings)
        if table is None:
            written, given = self._file.document["support"], problem.given or []
            return variable_support(written, given, data, names, where_tree, prior_tree, findings), data
        if data and data.table is not table:
            data.counterpart = lambda name: table.column(found) if (found := table.find(name)) else None
        position = self._file.position("support")
        if self._base_weights is None:
            support = self._tables.supports.of(table, names, where_tree, prior_tree, position)
        else:
            support = reweighted_table_support(table, names, where_tree, self._base_weights, position)
        if not problem.total:
            names.total = cache(lambda: _prior_sum(support))
        return support, data

    @cached_property
    def _mentioned(self) -> list[str]:
        return mentioned_names(self._file)

    def _main_table(self, spec: TableSpec, replacement: str | None) -> Table:
        table = self._tables.open(spec, self._file, self._mentioned, replacement)
        table.preload(self._mentioned)
        return table

    def _support_table(self) -> Table | None:
        if not isinstance(self._problem.support, dict):
            return self._main_table(self._problem.support, self._support_path)
        if self._support_path:
            message = "`--support` replaces a table, but this support is made of variables"
            raise invalid("usage", message, self._file.position("support"))
        return None

    def _data(self, support: Table | None, prior: Node | None) -> Data | None:
        written, position = self._problem.data, self._file.position("data")
        section = written if isinstance(written, schema.Data) else schema.Data.model_construct(table=written)
        where, weight = tree_of(section.where), tree_of(section.weight)
        if section.table is not None or self._data_path:
            base = None if support else self._base_weights
            return Data(self._main_table(section, self._data_path), where, weight, self._names, position, base)
        if support is None and written is not None:
            raise invalid("missing-key", "`data` needs a `table`, since the support is not one", position)
        if unused := section.sheet or section.encoding:
            raise invalid("ignored-key", "`sheet` and `encoding` go with a `table`", unused.position)
        base = None if weight else self._base_weights
        return Data(support, where, weight or prior, self._names, position, base) if support else None

    def _learn_variables(self, table: Table | None, findings: Findings) -> None:
        given = [text.text for text in self._problem.given or ()]
        variables = [*(table.names if table else self._file.document["support"]), *given]
        refuse_clashing_names(self._file, variables, self._names, findings)
        self._names.variables = frozenset(variables).__contains__
        columns = frozenset(map(loose, table.names if table else given))
        self._names.finds_column = lambda name: loose(name) in columns

    def _learn_total(self, written: Text, findings: Findings) -> None:
        self._names.total = lambda: None
        try:
            total = self._names.amount(written, "`total`", may_be_zero=False)
        except ProblemError as error:
            findings.add(*error.diagnostics)
            fault = error

            def repeat_fault() -> float:
                raise fault

            self._names.total = repeat_fault
        else:
            self._names.total = lambda: total


def _prior_sum(support: Support) -> float | None:
    if support.prior is None:
        return float(support.space.size)
    total = float(np.sum(support.space.points.flat(numbers(support.prior, support.space.scope))))
    return total if 0 < total < math.inf else None

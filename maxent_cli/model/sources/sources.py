"""What a problem's statements speak of: its tables, its support, its data and its total."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property

from maxent_cli.diagnostics import Findings, ProblemError, invalid
from maxent_cli.language.families import spellings
from maxent_cli.language.labels import Column
from maxent_cli.language.parser import parse_expression
from maxent_cli.language.tree import Node
from maxent_cli.model.binding import Binding
from maxent_cli.model.combinations import refuse_clashing_names
from maxent_cli.model.design.columns import design_columns
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.expansion.expansion import Expansion
from maxent_cli.model.expansion.iterables import Iterables
from maxent_cli.model.sources.data import Data
from maxent_cli.model.sources.table_cache import TableSpec, mentioned_names, refuse_options
from maxent_cli.model.sources.under_prior import observing_too
from maxent_cli.model.support.building import name_node, variable_support
from maxent_cli.model.support.declarations import declared_variables, observed_variables
from maxent_cli.model.support.kinds import Support
from maxent_cli.model.support.ties import with_ties
from maxent_cli.problem import schema
from maxent_cli.problem.nodes import Entries, NamedFrame, Text
from maxent_cli.tables.table import Table, loose


def tree_of(text: Text | None) -> Node | None:
    return parse_expression(text.source) if text else None


class Sources:
    def __init__(self, binding: Binding, names: Names) -> None:
        self._file, self._problem, self._tables, self._names = binding.file, binding.file.problem, binding.tables, names
        self.binding, self._support_path, self._data_path = binding, binding.support, binding.data
        self._findings = Findings()
        frames = {name: text.frame for name, text in self._problem.params.items() if isinstance(text, NamedFrame)}
        self.iterables = Iterables(names, self.open_table, frames)
        names.expand = lambda tree: Expansion(self.iterables).one(tree)

    def tree(self, text: Text | None) -> Node | None:
        return self._names.parse(text) if text else None

    @property
    def is_data_named(self) -> bool:
        return self._problem.data is not None or self._data_path is not None

    def open_table(self, spec: TableSpec, wanted: Sequence[str]) -> Table:
        """One for a `for`. With `each`, only this row's part of it."""
        table, zone = self._tables.open(spec, self._file, wanted), self._names.zone
        self._findings.add(*table.notes)
        return zone.narrowed(table, wanted) if zone else table

    def open_targets(self, spec: TableSpec, wanted: Sequence[str]) -> Table:
        """A margin's table, whole and with any totals that it has."""
        table = self._tables.open(spec, self._file, wanted, may_be_crosstab=True)
        self._findings.add(*table.notes)
        return table

    def read(self, where: Text | None, prior: Text | None, findings: Findings) -> tuple[Support, Data | None]:
        """Also teaches `names` the variables, `total` and `observed`."""
        self._findings = findings
        problem, names, table = self._problem, self._names, self._support_table()
        data_table = self._data_table(table)
        variables = table or self._declared(data_table)
        self._learn_variables(variables, findings)
        self.iterables.support = lambda: self._unfiltered(variables, data_table, findings)
        names.is_total_free = problem.is_total_free
        if problem.total and not problem.is_total_free:
            self._learn_total(problem.total, findings)
        names.expand_features(findings)
        where_tree, prior_tree = self.tree(where), self.tree(prior)
        data = self._data(data_table, table, prior_tree)
        if data:
            names.observed = data.observed
        support = self._support(variables, data, where_tree, prior_tree, findings)
        support = with_ties(support, problem.same_ratio) if problem.same_ratio else support
        self.iterables.support = lambda: support
        names.observed = observing_too(support, names.observed)
        if (table and not problem.total) or problem.is_total_free:
            names.total = cache(support.prior_sum)
        return support, data

    def _support(
        self, variables: Table | Entries, data: Data | None, where: Node | None, prior: Node | None, findings: Findings
    ) -> Support:
        if isinstance(variables, Entries):
            return variable_support(variables, self._problem.given or [], data, self._names, where, prior, findings)
        separate = data if data and data.table is not variables else None
        if separate:
            separate.counterpart = _column_in(variables)
        position = self._file.position("support")
        if variables.is_streamed:
            from maxent_cli.model.stream.support import streamed_support

            support = streamed_support(variables, self._problem, self._mentioned, self._names, where, prior, position)
            if separate:  # its sample has labels that its first rows lack
                separate.counterpart = _column_in(support.table)
            return support
        return self._tables.supports.of(variables, self._names, where, prior, position)

    def _unfiltered(self, variables: Table | Entries, table: Table | None, findings: Findings) -> Support:
        """Whatever helps to define the support takes its `levels` from before any `where`."""
        data = self._data_in(table, None, None) if table else None
        self.iterables.support = None
        support = self._support(variables, data, None, None, findings)
        self.iterables.support = lambda: support
        return support

    def _declared(self, data: Table | None) -> Entries:
        written = self._file.document["support"]
        if isinstance(written, Entries):
            return declared_variables(written, self._names)
        weight = tree_of(self._data_section.weight)
        set_aside = [node.word for node in self._names.nodes(weight) if node.kind == "name"] if weight else []
        set_aside += [name_node(text).word for text in self._problem.given or ()]
        set_aside += design_columns(self._problem.design, data) if data else ()
        return observed_variables(written, data, set_aside)

    @cached_property
    def _mentioned(self) -> list[str]:
        return mentioned_names(self._file)

    def _main_table(self, spec: TableSpec, replacement: str | None) -> Table:
        is_support = spec is self._problem.support
        if self._problem.has_table_support and (head := self._tables.stream(spec, self._file, replacement, is_support)):
            return head
        table = self._tables.observations(spec, self._file, self._mentioned, replacement, self._names)
        self._findings.add(*table.notes)
        table.preload(self._mentioned)
        return table

    def _support_table(self) -> Table | None:
        if self._problem.has_table_support and not isinstance(self._problem.support, dict):
            return self._main_table(self._problem.support, self._support_path)
        if self._support_path:
            message = "`--support` replaces a table, but this support is made of variables"
            raise invalid("usage", message, self._file.position("support"))
        return None

    @cached_property
    def _data_section(self) -> schema.Data:
        written = self._problem.data
        return written if isinstance(written, schema.Data) else schema.Data.model_construct(table=written)

    def _data_table(self, support: Table | None) -> Table | None:
        """None unless the data has a table of its own."""
        section = self._data_section
        if section.table is not None or self._data_path:
            return self._main_table(section, self._data_path)
        if support is None and self._problem.data is not None:
            message = "`data` needs a `table`, since the support is not one"
            raise invalid("missing-key", message, self._file.position("data"))
        refuse_options(section, "go with a `table`")
        return None

    def _data(self, own: Table | None, support: Table | None, prior: Node | None) -> Data | None:
        where, weight = self.tree(self._data_section.where), self.tree(self._data_section.weight)
        if own:
            return self._data_in(own, where, weight)
        return self._data_in(support, where, weight or prior) if support else None

    def _data_in(self, table: Table, where: Node | None, weight: Node | None) -> Data:
        if not table.is_streamed:
            return Data(table, where, weight, self._names, self._file.position("data"))
        from maxent_cli.model.stream.support import StreamedData

        data = StreamedData(table, where, weight, self._names, self._file.position("data"))
        data.mentioned = self._mentioned
        return data

    def _learn_variables(self, declared: Table | Entries, findings: Findings) -> None:
        given = [text.text for text in self._problem.given or ()]
        own = declared.names if isinstance(declared, Table) else tuple(declared)
        refuse_clashing_names(self._file, [*own, *given], self._names, findings)
        self.iterables.variables, self.iterables.given = (
            declared.variables if isinstance(declared, Table) else own,
            given,
        )
        self._names.variables = frozenset([*own, *given]).__contains__
        columns = frozenset(map(loose, own if isinstance(declared, Table) else given))
        self._names.finds_column = lambda name: any(loose(each) in columns for each in (name, *spellings(name)))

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


def _column_in(table: Table) -> Callable[[str], Column | None]:
    return lambda name: table.column(found) if (found := table.find(name)) else None

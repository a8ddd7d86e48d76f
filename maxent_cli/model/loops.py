"""The `for` clauses of statements, spelt out."""

from collections.abc import Callable, Iterator
from functools import partial

from maxent_cli.language.statements import Statement
from maxent_cli.language.tree import Node, Span
from maxent_cli.limits import require_memory
from maxent_cli.model.expansion.bindings import UNBOUND, Bindings
from maxent_cli.model.expansion.expansion import Expansion
from maxent_cli.model.expansion.iterables import Iterables
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats

MAX_CONSTRAINTS = 5_000_000
# A margin's cell is an entry in an array, but each copy is a tree of its own: this many take a minute and 3 GB.
MAX_STATEMENTS = 1_000_000
_BYTES_A_COPY = 2000


def require_few_enough(count: float, span: Span) -> None:
    if count > MAX_CONSTRAINTS:
        raise span.error("limit", f"this makes {count:,.0f} constraints, past the limit of {MAX_CONSTRAINTS:,}")


@frozen
class Copies:
    """Counted, but not made until they are asked for. They can be run through once."""

    written: Statement
    bindings: Bindings
    statements: Iterator[Statement]
    # A constant's value in each copy.
    constants: Callable[[Node], Floats]

    def with_values(self) -> Iterator[tuple[Statement, tuple[str, ...]]]:
        """With the text of each loop variable's value, in the order of `bindings.columns`."""
        return zip(self.statements, self.bindings.shown(), strict=True)

    def with_suffixes(self) -> Iterator[tuple[Statement, str]]:
        form = f" ({', '.join(name.replace('%', '%%') + ' = %s' for name in self.bindings.columns)})"
        suffixes = map(form.__mod__, self.bindings.shown()) if self.bindings.columns else [""]
        return zip(self.statements, suffixes, strict=True)


class Loops:
    """The statements that go through one of these count towards one limit."""

    def __init__(self, iterables: Iterables) -> None:
        self._iterables, self._expansion = iterables, Expansion(iterables)
        self._count = 0

    def copies(self, statement: Statement) -> Copies:
        bindings = self._expansion.bind(statement.loops)[0] if statement.loops else UNBOUND
        self._count += bindings.size
        if statement.loops:
            span = statement.loops[0].span
            if not bindings.size:
                raise span.error("ignored-key", "this `for` has nothing to run over")
            if self._count > MAX_STATEMENTS:
                message = f"this makes {self._count:,} statements in all, past the limit of {MAX_STATEMENTS:,}"
                raise span.error("limit", message, "narrow the range; for the cells of a table, use a `margin`")
            require_memory(self._count * _BYTES_A_COPY, f"{self._count:,} statements", span.position)
        trees = [self._expansion.copies(tree, bindings) for tree in statement.trees]
        statements = map(statement.with_trees, zip(*trees, strict=True))
        return Copies(statement, bindings, statements, partial(self._constants, bindings))

    def _constants(self, bindings: Bindings, tree: Node) -> Floats:
        """By an expansion of its own, so that terms are not counted twice."""
        return Expansion(self._iterables).constants(tree, bindings)

"""The `for` clauses of statements, spelt out."""

from collections.abc import Callable, Iterator
from functools import partial

from maxent_cli.language.statements import Statement
from maxent_cli.language.tree import Node, Span
from maxent_cli.limits import require_memory
from maxent_cli.model.expansion.bindings import Bindings
from maxent_cli.model.expansion.expansion import Expansion
from maxent_cli.model.expansion.iterables import Iterables
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats

MAX_CONSTRAINTS = 5_000_000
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
        bindings, _ = self._expansion.bind(statement.loops)
        self._count += bindings.size
        if statement.loops:
            span = statement.loops[0].span
            if not bindings.size:
                raise span.error("ignored-key", "this `for` has nothing to run over")
            require_few_enough(self._count, span)
            require_memory(self._count * _BYTES_A_COPY, f"{self._count:,} statements", span.position)
        trees = [self._expansion.copies(tree, bindings) for tree in statement.trees]
        statements = map(statement.with_trees, zip(*trees, strict=True))
        return Copies(statement, bindings, statements, partial(Expansion(self._iterables).constants, bindings=bindings))

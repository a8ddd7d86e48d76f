"""Labels in a table that a comparison would pass over, because of their letter case or a stray full stop."""

from collections.abc import Iterable

from maxent_cli.diagnostics import Findings
from maxent_cli.language.labels import Labels
from maxent_cli.language.tree import Node
from maxent_cli.language.uses import nodes_of
from maxent_cli.tables.levels import likeness
from maxent_cli.tables.table import Table


def warn_of_look_alikes(trees: Iterable[Node], table: Table, findings: Findings) -> None:
    """Warns of labels that differ only in form. That is no error, since "Co" and "CO" may well differ."""
    asked: dict[str, set[str]] = {}
    for node in nodes_of(*trees):
        if node.kind in ("compare", "in") and (labels := {arg.word for arg in node.args if arg.kind == "label"}):
            for arg in node.args:
                if arg.kind == "name" and not arg.definition:
                    asked.setdefault(arg.word, set()).update(labels)
    for name, labels in asked.items():
        if (column := table.find(name)) is None or not isinstance(cells := table.unjudged(column), Labels):
            continue
        label_like = {likeness(label): label for label in sorted(labels)}
        for code, level in enumerate(cells.levels):
            if level not in labels and (label := label_like.get(likeness(level))):
                holds = cells.codes == code  # of a stream, it may be at none of these rows
                position = table.position(int(holds.argmax()), column) if holds.any() else table.header_position()
                message = f'`{name}` holds "{level}", which does not count as "{label}"'
                findings.warn("look-alike", message, position, "if they are the same, spell them alike")

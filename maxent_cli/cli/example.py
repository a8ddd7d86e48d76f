"""`maxent example`."""

import sys
from typing import Annotated

import typer

from maxent_cli.cli import gallery


def _names(incomplete: str) -> list[str]:
    return [name for name in gallery.entries() if name.startswith(incomplete)]


def example(
    name: Annotated[
        str | None,
        typer.Argument(metavar="NAME", help="A problem, or a table that one reads.", autocompletion=_names),
    ] = None,
) -> int:
    """List the bundled problems, or print one.

    \b
    Examples:
      maxent example
      maxent example die > die.yaml
      maxent example kangaroos | maxent solve -
    """
    if name is None:
        titles = gallery.titles()
        width = max(map(len, titles))
        print("\n".join(f"{each:{width}}  {title}".rstrip() for each, title in titles.items()))
        return 0
    path = gallery.find(name)
    sys.stdout.buffer.write(path.read_bytes())
    sys.stdout.buffer.flush()
    for table in gallery.tables_named_in(path):
        print(f"note: this problem uses {table}; to get it, run: maxent example {table} > {table}", file=sys.stderr)
    return 0

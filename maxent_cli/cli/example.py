"""`maxent example` and `maxent schema`: what the package ships with."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from maxent_cli.cli.session import Session
from maxent_cli.diagnostics import invalid, suggestion


def _gallery() -> dict[str, Path]:
    """The bundled files. A problem goes by its name alone, a table by its name and suffix."""
    package = Path(__file__).parent.parent
    # A wheel holds the folder inside the package, a checkout beside it.
    folder = package / "problems" if (package / "problems").is_dir() else package.parent / "problems"
    paths = (path for path in folder.iterdir() if path.suffix in (".yaml", ".csv"))
    return dict(sorted((path.name.removesuffix(".yaml"), path) for path in paths))


def _names(incomplete: str) -> list[str]:
    return [name for name in _gallery() if name.startswith(incomplete)]


def example(
    session: Session,
    name: Annotated[
        str | None, Argument(metavar="NAME", help="A problem, or a table that one reads.", autocompletion=_names)
    ] = None,
) -> int:
    """List the bundled problems, or print one.

    \b
    Examples:
      maxent example
      maxent example die > die.yaml
      maxent example kangaroos | maxent solve -
    """
    gallery = _gallery()
    problems = [each for each in gallery if not each.endswith(".csv")]
    if name is None:
        import yaml

        for problem in problems:
            title = next(yaml.load_all(gallery[problem].read_bytes(), yaml.BaseLoader)).get("title", "")
            print(f"{problem:{max(map(len, problems))}}  {title}".rstrip())
        return 0
    if (path := gallery.get(name.removesuffix(".yaml"))) is None:
        hint = suggestion(name, gallery) or "`maxent example` lists them"
        raise invalid("unknown-example", f"there is no example called `{name}`", hint=hint)
    session.print_bytes(content := path.read_bytes())
    for table in gallery:
        if table not in problems and table.encode() in content:
            print(f"note: this problem uses {table}; to get it, run: maxent example {table} > {table}", file=sys.stderr)
    return 0


def schema(session: Session) -> int:
    """Print the JSON Schema of problem files, for editors.

    \b
    Example:
      maxent schema > maxent.schema.json

    \b
    Then start a problem file with this line, for help and checks as you type:
      # yaml-language-server: $schema=maxent.schema.json
    """
    import json

    from maxent_cli.problem.schema import json_schema

    print(json.dumps(json_schema(), indent=2, ensure_ascii=False))
    return 0

"""The bundled problems, and the tables beside them."""

from pathlib import Path

from maxent_cli.diagnostics import invalid, suggestion

PROBLEM_SUFFIX = ".yaml"
TABLE_SUFFIX = ".csv"


def entries() -> dict[str, Path]:
    """A problem goes by its name alone, a table by its name and suffix."""
    package = Path(__file__).parent.parent
    # A wheel holds the folder inside the package, a checkout beside it.
    folder = package / "problems" if (package / "problems").is_dir() else package.parent / "problems"
    paths = (path for path in folder.iterdir() if path.suffix in (PROBLEM_SUFFIX, TABLE_SUFFIX))
    return dict(sorted((path.name.removesuffix(PROBLEM_SUFFIX), path) for path in paths))


def find(name: str) -> Path:
    known = entries()
    if path := known.get(name.removesuffix(PROBLEM_SUFFIX)):
        return path
    hint = suggestion(name, known) or "`maxent example` lists them"
    raise invalid("unknown-example", f"there is no example called `{name}`", hint=hint)


def titles() -> dict[str, str]:
    import yaml

    texts = {name: path.read_text("utf-8") for name, path in entries().items() if path.suffix == PROBLEM_SUFFIX}
    return {name: next(yaml.load_all(text, yaml.BaseLoader)).get("title", "") for name, text in texts.items()}


def tables_named_in(problem: Path) -> list[str]:
    text = problem.read_text("utf-8")
    return [name for name in entries() if name.endswith(TABLE_SUFFIX) and name in text]

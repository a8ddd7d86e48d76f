"""The options that several commands share, and their checks."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Any, TypeVar

import typer

from maxent_cli.workflows.options import Options, checked_tolerance

STDIN = "-"

Format = TypeVar("Format", bound=StrEnum)


class Method(StrEnum):
    newton = "newton"
    scaling = "scaling"


SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Override one of the file's params. May be repeated."),
]
SweepOption = Annotated[
    list[str] | None,
    typer.Option("--sweep", metavar="NAME=VALUES", help="Solve at each value of a param: 'mean=2..5 step 0.5'."),
]
SupportOption = Annotated[
    str | None, typer.Option("--support", metavar="TABLE", help="Use this table as the support; - is standard input.")
]
DataOption = Annotated[
    str | None, typer.Option("--data", metavar="TABLE", help="Use this table as the data; - is standard input.")
]
MethodOption = Annotated[Method, typer.Option("--method", help="Newton's method, or improved iterative scaling.")]
SeedOption = Annotated[
    int | None,
    typer.Option(
        "--seed", metavar="S", min=0, help="Pick another rounding for `integer`, or other chains for sampling."
    ),
]
BackendOption = Annotated[
    str | None,
    typer.Option("--backend", metavar="NAME", help="Use only this back end, such as elimination or sampling."),
]
MemoryOption = Annotated[
    str | None,
    typer.Option("--memory", metavar="SIZE", help="Stream a Parquet table that would take more than this: 700MB."),
]
ClusterOption = Annotated[
    str | None,
    typer.Option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler; local starts one here."),
]
ToleranceOption = Annotated[
    float, typer.Option("--tol", metavar="NUMBER", help="The largest relative residual that counts as solved.")
]


def engine_options(
    sources: Sequence[str],
    *,
    assignments: Sequence[str] | None,
    support: str | None,
    data: str | None,
    method: Method,
    tolerance: float,
    sweeps: Sequence[str] | None = None,
    backend: str | None = None,
    memory: str | None = None,
    **others: Any,
) -> Options:
    """`others` are the fields of `Options` that need no checking."""
    if [*sources, support, data].count(STDIN) > 1:
        raise typer.BadParameter("standard input can be read only once, but - is given more than once")
    if sweeps and len(sweeps) > 1:
        raise typer.BadParameter("only one param can be swept at a time", param_hint="--sweep")
    try:
        checked_tolerance(tolerance)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--tol") from None
    if backend is not None:
        _require_known(backend)
    return Options(
        params=dict(map(_assignment, assignments or ())),
        support=support,
        data=data,
        sweep=sweeps[0] if sweeps else None,
        method=method.value,
        tolerance=tolerance,
        backend=backend,
        memory=None if memory is None else _size(memory),
        **others,
    )


def _size(text: str) -> int:
    from maxent_cli.limits import parse_size

    try:
        return parse_size(text)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--memory") from None


def _require_known(backend: str) -> None:
    from maxent_cli.backends.choice import NAMES

    if backend not in NAMES:
        raise typer.BadParameter(f"{backend!r} is not one of {', '.join(NAMES)}", param_hint="--backend")


def chosen_format(named: Format | None, json: Format | None, default: Format) -> Format:
    """`--json` is short for `--format json`."""
    if named and json and named != json:
        raise typer.BadParameter(f"it contradicts --format {named}", param_hint="--json")
    return named or json or default


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise typer.BadParameter(f"expected NAME=VALUE, as in mean=4.5, but got {text!r}", param_hint="--set")
    return name, value

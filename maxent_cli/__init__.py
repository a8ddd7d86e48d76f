"""Maximum-entropy distributions from problem files."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, get_args

if TYPE_CHECKING:
    from maxent_cli.results.solution import Solution

__version__ = "0.1.0"
__all__ = ["__version__", "solve"]


def solve(
    path_or_mapping: str | os.PathLike[str] | Mapping[str, Any],
    *,
    params: Mapping[str, float | str | bool] | None = None,
    bounds: bool = False,
    method: Literal["newton", "scaling"] = "newton",
    tol: float = 1e-10,
    backend: str | None = None,
) -> Solution:
    """Solve one problem, given as the path of its file or as a mapping with the file's keys.

    The answer comes back whatever its `status`; where that is not "solved", `diagnostics` says why.
    The other arguments are those of `maxent solve`. As with `--set`, text in `params` is an expression.

    Raises ValueError for a bad `method`, `tol` or `backend`, and for a file that holds several problems.

    >>> die = solve({"support": {"x": "1..6"}, "constraints": ["E[x] = 4.8"]})
    >>> die.status, round(die.entropy.bits, 4)
    ('solved', 2.1373)
    """
    from itertools import islice
    from pathlib import Path

    from maxent_cli.backends.choice import NAMES
    from maxent_cli.cli.tolerance import checked_tolerance
    from maxent_cli.solver.threads import one_blas_thread
    from maxent_cli.workflows.options import Method, Options
    from maxent_cli.workflows.run import solve_all

    if method not in get_args(Method):
        raise ValueError(f"the method must be one of {get_args(Method)}, not {method!r}")
    if backend not in (None, *NAMES):
        raise ValueError(f"the back end must be one of {NAMES}, not {backend!r}")
    texts = {name: _as_expression(value) for name, value in (params or {}).items()}
    options = Options(params=texts, bounds=bounds, method=method, tolerance=checked_tolerance(tol), backend=backend)
    source = path_or_mapping if isinstance(path_or_mapping, Mapping) else Path(path_or_mapping)
    with one_blas_thread():
        first, *others = islice(solve_all(source, options), 2)
    if others:
        raise ValueError(f"{source} holds several problems, and solve() takes one: give each its own file or mapping")
    return first


def _as_expression(value: float | str | bool) -> str:
    # `str` of a float, NumPy's too, keeps every digit; lower case turns True into true.
    return value if isinstance(value, str) else str(value).lower()

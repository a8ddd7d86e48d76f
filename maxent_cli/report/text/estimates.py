"""Queries as tables of estimates: the plain ones together, and each `for` as a table or a crosstab of its own."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby

from rich.text import Text

from maxent_cli.diagnostics import counted
from maxent_cli.report.text.layout import ACCENT, HEADING, INDENT, QUIET, Cell, asides, grid, line, styled
from maxent_cli.report.wording import ABSENT, number, precise, with_error
from maxent_cli.results.solution import Query, Solution

MOST_ROWS = 60
# Two `for` names make a crosstab if their copies fill this share of it. Those from a table's rows fill a diagonal.
LEAST_FILLED = 0.4
# An estimate is shown to the place of this many digits of its standard error.
ERROR_DIGITS = 3
MOST_PLACES = 8

Copies = Sequence[tuple[Mapping[str, str], Query]]
Writer = Callable[[float | None], str]


def estimate_tables(solution: Solution, has_errors: bool, width: int) -> Iterator[list[Text]]:
    made = solution.query_copies
    for family, names in groupby(solution.queries, lambda name: made[name].family if name in made else None):
        own = {name: solution.queries[name] for name in names}
        if family is None:
            rows = [[name, *_cells(query, _writer([query]), has_errors)] for name, query in own.items()]
            yield _table(["query"], "value", rows, has_errors, width)
        else:
            copies = [(made[name].values, query) for name, query in own.items()]
            yield _crosstab(family, copies, has_errors, width) or _by_group(family, copies, has_errors, width)


def design_lines(solution: Solution, width: int) -> list[Text]:
    if (design := solution.design) is None:
        return []
    method = {"jackknife": "by the jackknife, ", "linearised": "by linearisation, "}.get(design.method, "")
    source = f"{method}from {design.source}"
    return asides(
        f"Standard errors {source}; intervals by Student's t on {counted(design.df, 'degree')} of freedom.", width
    )


def value_cell(query: Query, write: Writer = precise) -> Text:
    if query.value is None:
        return styled("undefined", QUIET)
    return styled(with_error(query.value, query.mc_error) if query.mc_error else write(query.value), ACCENT)


def _writer(queries: Sequence[Query]) -> Writer:
    """To one decimal place for them all, which the smallest error sets."""
    errors = [query.se for query in queries if query.se]
    places = ERROR_DIGITS - 1 - math.floor(math.log10(min(errors))) if errors else MOST_PLACES + 1
    if places > MOST_PLACES or max(abs(query.value or 0) for query in queries) >= 1e12:
        return precise
    return lambda value: ABSENT if value is None else f"{value:z.{max(places, 0)}f}"


def _error_text(query: Query, write: Writer) -> str:
    return number(query.se, ERROR_DIGITS) if write is precise else write(query.se)


def _cells(query: Query, write: Writer, has_errors: bool) -> list[Cell]:
    if not has_errors:
        return [value_cell(query)]
    interval = f"{write(query.ci[0])} to {write(query.ci[1])}" if query.ci else ABSENT
    return [value_cell(query, write), _error_text(query, write), interval]


def _table(keys: list[str], title: str, rows: list[list[Cell]], has_errors: bool, width: int) -> list[Text]:
    header = [*keys, title, *(("se", "95% interval") if has_errors else ())]
    return grid(header, rows, ("<" * len(keys)).ljust(len(header), ">"), width)


def _by_group(family: str, copies: Copies, has_errors: bool, width: int) -> list[Text]:
    write = _writer([query for _, query in copies])
    rows: list[list[Cell]] = [
        [*values.values(), *_cells(query, write, has_errors)] for values, query in copies[:MOST_ROWS]
    ]
    lines = _table(list(copies[0][0]), family, rows, has_errors, width)
    if len(copies) > MOST_ROWS:
        lines += asides(f"The first {MOST_ROWS} of {len(copies):,}; --table queries -o FILE writes them all.", width)
    return lines


def _crosstab(family: str, copies: Copies, has_errors: bool, width: int) -> list[Text] | None:
    """None if the copies do not make one, or it is too large for the page."""
    if len(names := list(copies[0][0])) != 2:
        return None
    cells = {tuple(values.values()): query for values, query in copies}
    down, across = (list(dict.fromkeys(levels)) for levels in zip(*cells, strict=True))
    if len(cells) < LEAST_FILLED * len(down) * len(across) or len(down) > MOST_ROWS:
        return None
    write = _writer(list(cells.values()))

    def cell(query: Query | None) -> Cell:
        if query is None or query.value is None:
            return "" if query is None else ABSENT
        value = value_cell(query, write)
        return line(value, f" ({_error_text(query, write)})") if has_errors else value

    rows = [[level, *(cell(cells.get((level, other))) for other in across)] for level in down]
    lines = grid([" \\ ".join(names), *across], rows, "<" + ">" * len(across), width)
    if max(each.cell_len for each in lines) > width:
        return None
    return [line(INDENT, styled(family, HEADING), styled(" (se)" if has_errors else "", QUIET)), *lines]

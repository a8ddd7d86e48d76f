"""A table of targets with the id column, read for all the zones at once.

It knows the long layouts, of a row a cell, and the wide one, of a row a zone. Any other is left to the ordinary reader.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from maxent_cli.language.labels import MISSING, Labels
from maxent_cli.language.writing import write_value
from maxent_cli.model.evaluation.levels import Levels
from maxent_cli.model.margins.building import Margin
from maxent_cli.model.margins.target_columns import amounts_in, column_name
from maxent_cli.model.margins.target_specs import is_table, table_spec
from maxent_cli.model.model import Model
from maxent_cli.model.sources.zones import Zones
from maxent_cli.problem.nodes import Entries
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.tables.table import Table, loose
from maxent_cli.workflows.batches.scopes import Unbatchable


def amounts_by_zone(model: Model, written: Sequence[Entries]) -> dict[Margin, Floats]:
    """For each margin whose table has the id: the amounts and their last digits, each as zones × cells."""
    if (zone := model.names.zone) is None:
        return {}
    zones, binding, found, used = zone.zones, model.binding, dict[Margin, Floats](), set[Table]()
    for item, (margin, _) in product(written, list(model.constraints.margins())):
        is_one_of_many = "margins" in item
        target = item["margins" if is_one_of_many else "target"]
        if not (is_table(target) and (is_one_of_many or is_written_as(margin, item))):
            continue
        wanted = [] if is_one_of_many else [*map(column_name, margin.cells.keys)]
        table = binding.tables.open(table_spec(target), binding.file, wanted, keep_totals=True)
        if table in zones.rows_by_zone and (not is_one_of_many or margin.position.file == table.source):
            if margin in found:
                raise Unbatchable
            found[margin] = _gathered(zones, table, margin)
            used.add(table)
    if zones.rows_by_zone.keys() - used:
        raise Unbatchable
    return found


def is_written_as(margin: Margin, item: Entries) -> bool:
    names = item.get("margin", [])
    texts = names if isinstance(names, list) else [names]
    return [key.tree.span.source for key in margin.cells.keys] == [text.source for text in texts]


def _gathered(zones: Zones, table: Table, margin: Margin) -> Floats:
    """NaN for a zone that does not have each cell once, and no other."""
    id_column, count = table.find(zones.id_column), len(margin.cells)
    assert id_column is not None
    zone_of_row = zones.zone_of_rows(table, id_column)
    found, times = np.zeros((2, len(zones) + 1, count + 1)), np.zeros((len(zones) + 1, count + 1))
    for rows, cells, column in _entries(table, [name for name in table.names if name != id_column], margin):
        typed, places = amounts_in(table, column), (zone_of_row[rows], cells)
        if typed.are_percents and not margin.is_in_shares:
            raise Unbatchable
        found[:, *places] = np.where(typed.suppressed, np.nan, typed.amounts)[rows], typed.last_digits[rows]
        np.add.at(times, places, 1)
    is_complete = (times[:, :-1] == 1).all(axis=1) & (times[:, -1] == 0)
    return np.where(is_complete[:, None], found[:, :, :-1], np.nan)


def _entries(table: Table, columns: list[str], margin: Margin) -> Iterator[tuple[Indices, Indices, str]]:
    """Some rows, their cells, and the column that holds their amounts."""
    cells, rows = margin.cells, np.arange(table.size)
    titles = [*map(column_name, cells.keys)]
    keys = [table.find(title) for title in titles]
    others = [name for name in columns if name not in keys]
    if len(others) == 1 and None not in keys:
        codes = [_codes(key, table.labels(str(column))) for key, column in zip(cells.keys, keys, strict=True)]
        yield rows, cells.cell_of(codes), others[0]
    elif len(keys) > 1:
        raise Unbatchable
    elif len(columns) == 3 and len(own := _rows_saying(table.labels(columns[0]), titles[0])):
        yield own, cells.cell_of([_codes(cells.keys[0], table.labels(columns[1]))[own]]), columns[2]
    else:
        headers = Labels(np.arange(len(columns)), tuple(columns))
        for column, cell in zip(columns, cells.cell_of([_codes(cells.keys[0], headers)]), strict=True):
            yield rows, np.full(table.size, cell), column


def _rows_saying(labels: Labels, title: str) -> Indices:
    return np.flatnonzero(
        np.isin(labels.codes, [at for at, text in enumerate(labels.levels) if loose(text) == loose(title)])
    )


def _codes(key: Levels, cells: Labels) -> Indices:
    code_of = {write_value(level): code for code, level in enumerate(key.values)}
    return np.array([*(code_of.get(text, MISSING) for text in cells.levels), MISSING], np.intp)[cells.codes]

"""Small tables on a large grid, by matrix products. The grid is a matrix: its leading axes × the rest."""

import math
from collections.abc import Mapping
from typing import Final

import numpy as np

from maxent_cli.solver.arrays import Floats

# A product with this many columns takes about as long as summing the axes out one by one.
MOST_CROSSING: Final = 200

Axes = tuple[int, ...]


class _Half:
    def __init__(self, shape: tuple[int, ...], own: range, tables: list[Axes]) -> None:
        """A table's *part* is its axes in this half. The parts' cells are numbered in order, after the empty one's."""
        self._shape, self._own, self.size = shape, own, math.prod(shape[axis] for axis in own)
        self.cells: dict[Axes, range] = {(): range(1)}
        self.count = 1
        for part in map(self.part, tables):
            if part not in self.cells:
                self.cells[part] = range(self.count, self.count + math.prod(shape[axis] for axis in part))
                self.count = self.cells[part].stop

    def part(self, axes: Axes) -> Axes:
        return tuple(axis for axis in axes if axis in self._own)

    def indicators(self) -> Floats:
        """The half's points × cells."""
        points, matrix = np.arange(self.size), np.zeros((self.size, self.count))
        levels = dict(zip(self._own, np.unravel_index(points, [self._shape[axis] for axis in self._own]), strict=True))
        for part, cells in self.cells.items():
            cell = np.zeros(self.size, np.intp)
            for axis in part:
                cell = cell * self._shape[axis] + levels[axis]
            matrix[points, cells.start + cell] = 1
        return matrix


class Halves:
    """Only the tables that span both halves cost a column of the large product: 26 for all pairs of 25 spins."""

    def __init__(self, left: _Half, right: _Half, crossing: int, tables: Mapping[Axes, slice]) -> None:
        self._left, self._right, self._crossing = left.indicators(), right.indicators(), crossing
        rows, columns = [], []
        for axes in tables:
            own = np.meshgrid(left.cells[left.part(axes)], right.cells[right.part(axes)], indexing="ij")
            rows.append(own[0].ravel())
            columns.append(own[1].ravel())
        # Where each table's cells stand in a matrix of the left half's cells × the right's.
        self._places = np.concatenate(rows), np.concatenate(columns)

    @staticmethod
    def of(shape: tuple[int, ...], tables: Mapping[Axes, slice]) -> "Halves | None":
        """`tables` gives each one's cells, in order. None if this way would be no faster."""
        size = math.prod(shape)
        middle = min(range(1, len(shape)), key=lambda axis: abs(math.log(math.prod(shape[:axis]) ** 2 / size)))
        reaching_left = [axes for axes in tables if axes[0] < middle]
        left, rest = _Half(shape, range(middle), reaching_left), range(middle, len(shape))
        crossing, right = _Half(shape, rest, reaching_left).count, _Half(shape, rest, [*reaching_left, *tables])
        largest = max(left.size * left.count, right.size * right.count, left.count * right.count)
        return Halves(left, right, crossing, tables) if crossing <= MOST_CROSSING and largest <= size else None

    def collect(self, weights: Floats) -> Floats:
        grid, crossing = weights.reshape(len(self._left), -1), self._crossing
        by_pair = np.zeros((self._left.shape[1], self._right.shape[1]))
        by_pair[:, :crossing] = self._left.T @ (grid @ self._right[:, :crossing])
        by_pair[0, crossing:] = (self._left[:, 0] @ grid) @ self._right[:, crossing:]
        return np.asarray(by_pair[self._places])

    def spread(self, by_cell: Floats) -> Floats:
        crossing, by_pair = self._crossing, np.zeros((self._left.shape[1], self._right.shape[1]))
        by_pair[self._places] = by_cell
        left = np.column_stack([self._left @ by_pair[:, :crossing], self._left[:, 0]])
        right = np.column_stack([self._right[:, :crossing], self._right[:, crossing:] @ by_pair[0, crossing:]])
        return np.asarray(left @ right.T).ravel()

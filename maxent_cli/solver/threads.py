"""Passes over cache-sized blocks of rows, shared among threads. NumPy releases the interpreter's lock."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np

from maxent_cli.solver.arrays import Floats

Item = TypeVar("Item")
R = TypeVar("R")

# On fewer values than the first, handing out the work takes as long as doing it. A task on fewer than the second holds
# the interpreter's lock nearly throughout, so threads would only wait for each other.
_WORTH_THREADS = 2_000_000
_LEAST_CELLS_A_TASK = 4096
# Waking a thread takes about as long as making this many values, if nobody has to wait for them.
_WORTH_MAKING_AHEAD = 100_000
# Fixed, so that sums do not depend on the machine's number of cores.
_THREAD_SHARES = 8
# A block of a pass fits the cache, but has enough rows for Python's overhead not to show.
_BLOCK_CELLS = 2**16
_LEAST_BLOCK_ROWS = 512
# `bincount` adds in sequence. Over this many rows, its rounding stays far below the tolerance.
COUNTED_RUN = 4096


def block_rows(width: int) -> int:
    """How many rows of this many values to take at a time."""
    return max(_LEAST_BLOCK_ROWS, _BLOCK_CELLS // max(width, 1))


def map_in_threads(work: Callable[[Item], R], items: Sequence[Item], cells: int) -> list[R]:
    """The work on each item, in order. It goes to threads if the items hold enough values, `cells` in all."""
    if cells < max(_WORTH_THREADS, _LEAST_CELLS_A_TASK * len(items)):
        return [work(item) for item in items]
    with one_blas_thread():
        return list(_pool(os.getpid()).map(partial(_quietly, work), items))


def sum_over_blocks(statistic: Callable[[slice], Floats], rows: int, width: int, step: int | None = None) -> Floats:
    """The sum of a statistic over blocks of `step` rows, each of `width` values. Its order of addition is fixed."""
    step = step or block_rows(width)
    if rows <= step:
        return statistic(slice(None))
    starts = range(0, rows, step)
    shares = [starts[first::_THREAD_SHARES] for first in range(min(_THREAD_SHARES, len(starts)))]

    def of_share(share: range) -> Any:
        return sum(statistic(slice(start, start + step)) for start in share)

    return np.asarray(sum(map_in_threads(of_share, shares, rows * width)))


def made_ahead(make: Callable[[], R], cells: int) -> Iterator[R]:
    """Results of `make` without end. If each has enough `cells`, another thread makes it while the last is in use.

    That begins with the third, so that a caller who wants only one pays for only one.
    """
    yield make()
    while cells < _WORTH_MAKING_AHEAD:
        yield make()
    ready = make()
    while True:
        coming = _pool(os.getpid()).submit(_quietly, make)
        yield ready
        ready = coming.result()


def _quietly(work: Callable[..., R], *arguments: Any) -> R:
    with np.errstate(all="ignore"):  # a new thread does not inherit this
        return work(*arguments)


def one_blas_thread() -> Any:
    """A context in which BLAS keeps to its caller's thread. Its own would spin, and crawl on a busy machine."""
    return _blas().limit(limits=1)


@cache
def _pool(process: int) -> Any:
    """One for each process, since threads do not survive a fork."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(min(_THREAD_SHARES, os.cpu_count() or 1))


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()

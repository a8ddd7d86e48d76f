"""Passes over cache-sized blocks of rows, shared among threads. NumPy releases the interpreter's lock."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np

from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_in_threads(work: Callable[[Item], Result], items: Sequence[Item], cells: int) -> list[Result]:
    if cells < max(settings.WORTH_THREADS, settings.LEAST_CELLS_A_TASK * len(items)):
        return [work(item) for item in items]

    def quietly(item: Item) -> Result:
        with np.errstate(all="ignore"):  # a new thread does not inherit this
            return work(item)

    with one_blas_thread():
        return list(_pool(os.getpid()).map(quietly, items))


def sum_over_blocks(statistic: Callable[[slice], Floats], rows: int, width: int, step: int | None = None) -> Floats:
    step = step or max(settings.LEAST_BLOCK_ROWS, settings.BLOCK_CELLS // max(width, 1))
    if rows <= step:
        return statistic(slice(None))
    starts = range(0, rows, step)
    shares = [starts[first :: settings.THREAD_SHARES] for first in range(min(settings.THREAD_SHARES, len(starts)))]

    def of_share(share: range) -> Any:
        return sum(statistic(slice(start, start + step)) for start in share)

    return np.asarray(sum(map_in_threads(of_share, shares, rows * width)))


def one_blas_thread() -> Any:
    """A context in which BLAS keeps to its caller's thread. Its own would spin, and crawl on a busy machine."""
    return _blas().limit(limits=1)


@cache
def _pool(process: int) -> Any:
    """One for each process, since threads do not survive a fork."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(min(settings.THREAD_SHARES, os.cpu_count() or 1))


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()

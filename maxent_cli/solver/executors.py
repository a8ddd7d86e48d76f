"""Where the pieces of a pass over a table are worked on. A cluster's executor is in `workflows/cluster.py`."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

Item = TypeVar("Item")
R = TypeVar("R")

# Reading and summing are bound by memory well before this many.
_MOST_THREADS = 16


class Executor:
    """Maps work over items, on the threads of this process."""

    is_remote = False
    # Whether any work has gone to other processes.
    was_used = False

    def __init__(self) -> None:
        self.workers = min(os.cpu_count() or 1, _MOST_THREADS)

    def map(
        self, work: Callable[[Item], R], items: Iterable[Item], at_once: int, files: Iterable[Path] = ()
    ) -> Iterator[R]:
        """`work` on each item, in order, so that sums do not depend on who did the work.

        This process has room for `at_once` items. `files` are those that `work` reads whole, of which a worker on
        another machine must have the same.
        """
        from concurrent.futures import Future, ThreadPoolExecutor

        pool = ThreadPoolExecutor(at_once)
        try:
            yield from in_order((pool.submit(work, item) for item in items), at_once + 1, Future.result)
        finally:
            pool.shutdown(cancel_futures=True)


def in_order(futures: Iterator[Any], ahead: int, result: Callable[[Any], Any]) -> Iterator[Any]:
    """The `result` of each future, with no more than `ahead` of them started and not yet handed on."""
    running: deque[Any] = deque()
    for future in futures:
        running.append(future)
        if len(running) >= ahead:
            yield result(running.popleft())
    while running:
        yield result(running.popleft())


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each made in another thread while the one before it is in use. None may be None."""
    from concurrent.futures import ThreadPoolExecutor
    from contextvars import copy_context

    context = copy_context()

    def make() -> Item | None:
        return context.run(lambda: next(items, None))

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(make)
        while (item := coming.result()) is not None:
            coming = pool.submit(make)
            yield item

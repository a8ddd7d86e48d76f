"""A Dask cluster as an executor. Dask schedules the tasks, and runs again those of a worker that is lost."""

import logging
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from maxent_cli.diagnostics import ProblemError, invalid
from maxent_cli.limits import memory_capped
from maxent_cli.records import frozen
from maxent_cli.solver.executors import Executor, Item, Result, in_order

LOCAL = "local"
_LOOPBACK = "127.0.0.1"
_CONNECTING_SECONDS = 8
# A cluster that grows on demand needs a while to start its first worker.
_SECONDS_WITHOUT_WORKERS = 300
# Enough that no worker waits for the client, and few enough that finished results do not pile up.
_TASKS_A_THREAD = 4


@contextmanager
def cluster_at(address: str, memory: int | None) -> Iterator[Executor]:
    try:
        import distributed
    except ImportError:
        hint = "add the extra `cluster`: run `pip install 'dask[distributed]'` in the environment that holds maxent"
        raise invalid("cluster", "`--cluster` needs Dask, which is not installed", hint=hint) from None
    with ExitStack() as stack:
        stack.enter_context(_quiet_logs())
        try:
            target = stack.enter_context(_local_cluster(distributed)) if address == LOCAL else address
            client = stack.enter_context(distributed.Client(target, timeout=_CONNECTING_SECONDS, set_as_default=False))
        except (OSError, ValueError, RuntimeError) as error:
            action = "start a local Dask cluster" if address == LOCAL else f"reach a Dask scheduler at {address}"
            hint = f"give the address that `dask scheduler` prints, or `{LOCAL}`"
            raise invalid("cluster", f"cannot {action}: {error}", hint=None if address == LOCAL else hint) from None
        executor = _Cluster(client, address, memory)
        stack.callback(setattr, executor, "is_remote", False)
        yield executor


@contextmanager
def _local_cluster(distributed: Any) -> Iterator[Any]:
    """Whoever can connect to a scheduler can run code as its owner, so nothing listens beyond this machine."""
    import dask.config

    with (
        # Dask has malloc hand every freed block back to the system, which doubles the time of a pass.
        dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}),
        distributed.LocalCluster(
            n_workers=os.cpu_count() or 1,
            threads_per_worker=1,
            host=_LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


@contextmanager
def _quiet_logs() -> Iterator[None]:
    """Dask logs a traceback for what it goes on to mend, and for what is reported here as an error."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


class _Cluster(Executor):
    """Once it is closed, an answer that is asked for more falls back on this process's threads."""

    def __init__(self, client: Any, address: str, memory: int | None) -> None:
        super().__init__()
        self._client, self._address, self._memory, self.is_remote = client, address, memory, True

    def map(self, work: Callable[[Item], Result], items: Iterable[Item], at_once: int) -> Iterator[Result]:
        if not self.is_remote:
            yield from super().map(work, items, at_once)
            return
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        self.was_used, client, task = True, self._client, pickle.dumps(work)
        try:
            ahead = _TASKS_A_THREAD * max(sum(client.nthreads().values()), self.workers)
            # As bytes, which Dask does not look into.
            futures = (client.submit(_run, task, pickle.dumps(item), self._memory, pure=False) for item in items)
            for found in map(pickle.loads, in_order((_Patient(future, client) for future in futures), ahead)):
                if isinstance(found, _Raised):
                    raise found.error
                yield found
        except KilledWorker:
            hint = "its workers may have too little memory: lower `--memory` to what each has"
            raise invalid("cluster", "one task was lost with several workers in turn", hint=hint) from None
        except (OSError, CancelledError, RuntimeError, ImportError) as error:
            hint = "every worker needs this version of maxent-cli, and the files at the same paths"
            raise invalid("cluster", f"the cluster at {self._address} failed: {error}", hint=hint) from None


@frozen
class _Patient:
    """A future that waits for as long as there is anyone to do its work."""

    future: Any
    client: Any

    def result(self) -> Any:
        while True:
            try:
                return self.future.result(_SECONDS_WITHOUT_WORKERS)
            except TimeoutError:
                if not self.client.nthreads():
                    raise OSError("it has no workers") from None


@frozen
class _Raised:
    error: ProblemError


def _run(task: bytes, item: bytes, memory: int | None) -> bytes:
    try:
        with memory_capped(memory):
            return pickle.dumps(pickle.loads(task)(pickle.loads(item)))
    except ProblemError as error:
        return pickle.dumps(_Raised(error))

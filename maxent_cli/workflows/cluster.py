"""A Dask cluster as an executor. Dask schedules the tasks, and runs again those of a worker that is lost."""

import asyncio
import hashlib
import logging
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

from maxent_cli.diagnostics import Position, ProblemError, invalid
from maxent_cli.limits import memory_capped
from maxent_cli.solver.executors import Executor, Item, R, in_order

LOCAL = "local"
_VERSION = metadata.version("maxent-cli")
_LOOPBACK = "127.0.0.1"
_CONNECTING_SECONDS = 8
# A cluster that grows on demand needs a while to start its first worker.
_SECONDS_WITHOUT_WORKERS = 300
# Enough that no worker waits for the client, and few enough that finished results do not pile up.
_TASKS_A_THREAD = 4

# Files, each with a hash of its contents.
_Digests = tuple[tuple[str, bytes], ...]


@contextmanager
def cluster_at(address: str, memory: int | None) -> Iterator[Executor]:
    """An executor on the scheduler at this address, or on a cluster of its own. `memory` caps each worker's."""
    try:
        import distributed
    except ImportError:
        hint = "add the extra `cluster`: run `pip install 'dask[distributed]'` in the environment that holds maxent"
        raise invalid("cluster", "`--cluster` needs Dask, which is not installed", hint=hint) from None
    with ExitStack() as stack:
        stack.enter_context(_quiet_logs())
        try:
            target = stack.enter_context(_local_cluster(distributed)) if address == LOCAL else _scheduler_at(address)
            client = stack.enter_context(distributed.Client(target, timeout=_CONNECTING_SECONDS, set_as_default=False))
        except (OSError, ValueError, RuntimeError) as error:
            action = "start a local Dask cluster" if address == LOCAL else f"reach a Dask scheduler at {address}"
            hint = f"give the address that `dask scheduler` prints, or `{LOCAL}`"
            raise invalid("cluster", f"cannot {action}: {error}", hint=None if address == LOCAL else hint) from None
        executor = _Cluster(client, address, memory)
        stack.callback(setattr, executor, "is_remote", False)
        yield executor


def _scheduler_at(address: str) -> str:
    """The address, once a scheduler has answered there. Dask's client would wait for ever on any other open port."""
    from distributed import Security, rpc

    async def identity() -> Any:
        security = Security().get_connection_args("client")
        async with rpc(address, timeout=_CONNECTING_SECONDS, connection_args=security) as peer:
            return await asyncio.wait_for(peer.identity(), _CONNECTING_SECONDS)

    # In a thread, since this one may be running an event loop already, as a notebook's is.
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(asyncio.run, identity())
    if isinstance(asked.exception(), ValueError):  # the address is malformed
        asked.result()
    if asked.exception() or asked.result().get("type") != "Scheduler":
        raise OSError("no scheduler answers there")
    return address


@contextmanager
def _local_cluster(distributed: Any) -> Iterator[Any]:
    """A worker for each core, and a scheduler, on the loopback address alone.

    Whoever can connect to a scheduler can run code as its owner, so nothing listens beyond this machine.
    """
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
    """Silences Dask, which logs a traceback for what it goes on to mend, and for what is reported here."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


class _Cluster(Executor):
    """An executor on a Dask client. Once that is closed, it works on this process's threads."""

    def __init__(self, client: Any, address: str, memory: int | None) -> None:
        super().__init__()
        self._client, self._address, self._memory, self.is_remote = client, address, memory, True

    def map(
        self, work: Callable[[Item], R], items: Iterable[Item], at_once: int, files: Iterable[Path] = ()
    ) -> Iterator[R]:
        if not self.is_remote:
            yield from super().map(work, items, at_once)
            return
        self.was_used = True
        digests = tuple((path, _digest(path)) for path in map(os.path.abspath, files))
        # As bytes, which Dask does not look into, and which a worker unpickles only if it has this version.
        job = _VERSION, os.urandom(16), digests, self._memory, pickle.dumps(work)
        futures = (self._client.submit(_run, *job, pickle.dumps(item), pure=False) for item in items)
        try:
            ahead = _TASKS_A_THREAD * max(sum(self._client.nthreads().values()), self.workers)
            yield from in_order(futures, ahead, self._result)
        except (OSError, RuntimeError) as error:
            raise self._failure(error) from None

    def _result(self, future: Any) -> Any:
        """What a task gave. It waits for as long as there is any worker to run it."""
        from distributed import KilledWorker

        while True:
            try:
                found = pickle.loads(future.result(_SECONDS_WITHOUT_WORKERS))
                break
            except TimeoutError:
                if not self._client.nthreads():
                    raise self._failure("it has no workers") from None
            except KilledWorker:
                hint = "its workers may have too little memory: lower `--memory` to what each has"
                raise invalid("cluster", "one task was lost with several workers in turn", hint=hint) from None
            except Exception as error:  # a worker with other code, or none, can fail in any way
                raise self._failure(error) from None
        if isinstance(found, ProblemError):
            raise found
        return found

    def _failure(self, cause: object) -> ProblemError:
        hint = f"every worker needs maxent-cli {_VERSION}, and the same files at the same paths"
        return invalid("cluster", f"the cluster at {self._address} failed: {cause}", hint=hint)


def _run(version: str, job: bytes, digests: _Digests, memory: int | None, work: bytes, item: bytes) -> bytes:
    """One task, on a worker: the pickle of `work(item)`, or of the `ProblemError` that it raised."""
    if version != _VERSION:
        raise RuntimeError(f"a worker has maxent-cli {_VERSION}, and this is {version}")
    try:
        _require_same_files(job, digests)
        with memory_capped(memory):
            return pickle.dumps(pickle.loads(work)(pickle.loads(item)))
    except ProblemError as error:
        return pickle.dumps(error)


@lru_cache(1)
def _require_same_files(job: bytes, digests: _Digests) -> None:
    """Raises unless this worker's copies are the client's. `job` names a call of `map`, which checks them once."""
    for path, digest in digests:
        if _digest(path) != digest:
            hint = "every worker must see the same file at the same path"
            raise invalid("table-changed", f"a worker's copy of {path} differs from this one", Position(path), hint)


def _digest(path: str) -> bytes:
    """A hash of a file's contents, or of those of all the files in a folder."""
    digest = hashlib.sha256()
    for file in filter(Path.is_file, [Path(path), *sorted(Path(path).rglob("*"))]):
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.digest()

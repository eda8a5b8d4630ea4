"""The one parallel map. Results never depend on the number of workers."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeVar
from uuid import uuid4

from firearmstats.core import progress
from firearmstats.core.errors import InputError, optional_module
from firearmstats.core.storage.writing import scratch

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)
_client: ContextVar[Any] = ContextVar("client", default=None)
_shared: ContextVar[Path | None] = ContextVar("shared", default=None)


def checkpoint() -> None:
    """Call this often in a long task, so that its thread ends once the map was interrupted or cancelled."""
    progress.stop_if_cancelled()
    if (abandoned := _abandoned.get()) is not None and abandoned.is_set():
        raise CancelledError


def worker_count(workers: int | None) -> int:
    """`None` is every core that this process may use."""
    if workers is None:
        from joblib import cpu_count

        return int(cpu_count())
    if workers < 1:
        raise InputError(f"workers must be 1 or more, not {workers}.", setting="workers")
    return workers


@cache
def _thread_pools() -> Any:
    # SciPy has a linear algebra library of its own, which must be loaded in order to be found.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Do linear algebra on one thread, as a cluster's workers do.

    On small matrices further threads only spin, and their number changes the last digits of a sum.
    """
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


def _as_task(
    function: Callable[[Item], Answer], abandoned: threading.Event | None, display: progress.Display | None, item: Item
) -> Answer:
    token = _abandoned.set(abandoned or threading.Event())
    try:
        with progress.reporting_to(display):
            return function(item)
    finally:
        _abandoned.reset(token)


def _answers(
    function: Callable[[Item], Answer], items: Sequence[Item], workers: int | None, prefer: str
) -> Iterator[Answer]:
    abandoned = threading.Event()
    here = partial(_as_task, function, abandoned, progress.current.get())
    try:
        if _abandoned.get() is not None:
            yield from map(function, items)
        elif (count := min(worker_count(workers), len(items))) < 2:
            yield from map(here if len(items) > 1 else function, items)
        elif prefer == "threads":
            # After an error, this waits for the tasks that are running. One left running at exit aborts the process.
            with ThreadPoolExecutor(count) as pool:
                try:
                    yield from pool.map(here, items)
                finally:
                    abandoned.set()
        else:
            from joblib import Parallel, delayed

            task = delayed(partial(_as_task, function, None, None))
            yield from Parallel(n_jobs=count, prefer=prefer, return_as="generator")(map(task, items))
    finally:
        abandoned.set()


@contextmanager
def cluster(scheduler: Any, shared: str | PathLike[str] = ".") -> Iterator[None]:
    """Send the work done inside this block to a Dask cluster, given as a client or a scheduler's address.

    Args:
        scheduler: A Dask client, or a scheduler's address. With None, the work stays on this machine.
        shared: The folder for files in progress, which every worker must see under the same path.

    Returns:
        A context manager.

    Example:
        >>> import firearmstats as fs
        >>> scheduler = None  # Or an address, such as "tcp://head-node:8786".
        >>> with fs.cluster(scheduler):
        ...     result = fs.find_changes()
    """
    with ExitStack() as stack:
        stack.callback(_shared.reset, _shared.set(None if scheduler is None else Path(shared)))
        if isinstance(scheduler, str):
            distributed = optional_module("distributed", "cluster")
            try:
                scheduler = stack.enter_context(distributed.Client(scheduler, timeout=10, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(f"Cannot use the Dask scheduler at {scheduler}: {error}") from error
        stack.callback(_client.reset, _client.set(scheduler))
        yield


@contextmanager
def workroom(beside: Path | None = None) -> Iterator[Path]:
    """A folder for files in progress that every worker can reach. It is removed afterwards."""
    with scratch(_shared.get() or beside) as room:
        if (client := _client.get()) is not None and not all(client.run(room.is_dir).values()):
            raise InputError(f"Some workers cannot see {room.parent}. Run this from a folder that the cluster shares.")
        yield room


def _on_cluster(client: Any, function: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[Answer]:
    if not client.nthreads():
        progress.say("Waiting for a worker to join the cluster.")
    # Bound in a partial, an item is not searched for Dask's own kinds of task.
    tasks = [partial(_as_task, function, None, None, item) for item in items]
    futures = [client.submit(task, key=f"firearmstats-{uuid4()}") for task in tasks]
    try:
        for future in futures:
            yield future.result()
    finally:
        client.cancel(futures)


def parallel_map(
    function: Callable[[Item], Answer],
    items: Sequence[Item],
    workers: int | None = None,
    prefer: Literal["processes", "threads"] = "processes",
    label: str | None = None,
    portable: bool = False,
) -> list[Answer]:
    """Apply `function` to each item, keeping their order. A map inside another runs in its caller's thread.

    `portable` tasks go to a cluster, if one is in use. They must be safe to run twice.
    """
    answers, client = [], _client.get() if portable and _abandoned.get() is None else None
    with progress.step(None if _abandoned.get() else label, len(items)) as advance:
        for answer in _on_cluster(client, function, items) if client else _answers(function, items, workers, prefer):
            answers.append(answer)
            advance(1)
    return answers

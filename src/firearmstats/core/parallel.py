"""The one parallel map. Results never depend on the number of workers."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextvars import ContextVar
from functools import partial
from typing import Literal, TypeVar

from firearmstats.core import progress
from firearmstats.core.errors import InputError

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


def checkpoint() -> None:
    """Call this often in a long task, so that its thread ends once the map was interrupted."""
    if (abandoned := _abandoned.get()) is not None and abandoned.is_set():
        raise CancelledError


def worker_count(workers: int | None) -> int:
    """`None` is every core that this process may use."""
    if workers is None:
        from joblib import cpu_count

        return int(cpu_count())
    if workers < 1:
        raise InputError(f"workers must be 1 or more, not {workers}.")
    return workers


def _as_task(function: Callable[[Item], Answer], abandoned: threading.Event | None, item: Item) -> Answer:
    token = _abandoned.set(abandoned or threading.Event())
    try:
        return function(item)
    finally:
        _abandoned.reset(token)


def _answers(
    function: Callable[[Item], Answer], items: Sequence[Item], workers: int | None, prefer: str
) -> Iterator[Answer]:
    abandoned = threading.Event()
    try:
        if _abandoned.get() is not None:
            yield from map(function, items)
        elif (count := min(worker_count(workers), len(items))) < 2:
            yield from map(partial(_as_task, function, abandoned) if len(items) > 1 else function, items)
        else:
            from joblib import Parallel, delayed

            task = delayed(partial(_as_task, function, abandoned if prefer == "threads" else None))
            yield from Parallel(n_jobs=count, prefer=prefer, return_as="generator")(map(task, items))
    finally:
        abandoned.set()


def parallel_map(
    function: Callable[[Item], Answer],
    items: Sequence[Item],
    workers: int | None = None,
    prefer: Literal["processes", "threads"] = "processes",
    label: str | None = None,
) -> list[Answer]:
    """Apply `function` to each item, keeping their order. A map inside another runs in its caller's thread."""
    answers = []
    with progress.step(None if _abandoned.get() else label, len(items)) as advance:
        for answer in _answers(function, items, workers, prefer):
            answers.append(answer)
            advance(1)
    return answers

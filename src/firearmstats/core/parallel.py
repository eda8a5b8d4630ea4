"""The one parallel map. Results never depend on the number of workers."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

from firearmstats.core.errors import InputError

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def parallel_map(
    function: Callable[[Item], Answer],
    items: Sequence[Item],
    workers: int | None = None,
    prefer: Literal["processes", "threads"] = "processes",
) -> list[Answer]:
    """Apply `function` to each item, keeping their order. `workers=None` uses every core."""
    if workers is not None and workers < 1:
        raise InputError(f"workers must be 1 or more, not {workers}.")
    if workers == 1 or len(items) < 2:
        return [function(item) for item in items]
    from joblib import Parallel, cpu_count, delayed

    pool = Parallel(n_jobs=min(workers or cpu_count(), len(items)), prefer=prefer)
    return list(pool(delayed(function)(item) for item in items))

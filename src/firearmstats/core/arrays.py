"""Array types, and the few operations on weights that every engine needs."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

TAILS = (0.025, 0.975)
NORMAL_95 = 1.959963984540054


def ratio(top: ArrayLike, bottom: NDArray[Any]) -> Floats:
    """NaN where there is nothing to divide by."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))


def floored_exp(logs: Floats) -> Floats:
    """exp, in place, of logs at most near zero. The floor keeps clear of slow subnormal numbers."""
    return np.exp(np.maximum(logs, -230.0, out=logs), out=logs)


def log_sum(logs: Floats, axis: int | None = None) -> Floats:
    """log(sum(exp(logs))). SciPy's takes ten times as long on the small arrays used here."""
    top = logs.max(axis=axis, keepdims=True)
    total: Floats = np.log(floored_exp(logs - top).sum(axis=axis)) + top.squeeze(axis)
    return total


def normalise(logs: Floats) -> Floats:
    """Turn log weights into probabilities that sum to one."""
    weights = np.exp(logs - logs.max())
    shares: Floats = weights / weights.sum()
    return shares


def weighted_quantiles(values: Floats, weights: Floats, levels: ArrayLike = TAILS) -> Floats:
    """Quantiles of a smooth distribution that is known by its mass near each value."""
    order = np.argsort(values, axis=None)
    mass = weights.ravel()[order]
    below = (np.cumsum(mass) - mass / 2) / mass.sum()
    return np.asarray(np.interp(np.asarray(levels, dtype=float), below, values.ravel()[order]))


def runs_of(flags: Flags) -> Integers:
    """Return a row for each run of true values, with its first position and the one after its last."""
    return np.flatnonzero(np.diff(np.r_[False, flags, False])).reshape(-1, 2)


def credible_set(probabilities: Floats, level: float = 0.95) -> Integers:
    """The fewest positions that together hold `level` of the probability, in order."""
    order = np.argsort(-probabilities, kind="stable")
    size = int(np.searchsorted(np.cumsum(probabilities[order]), level * probabilities.sum())) + 1
    return np.sort(order[:size])


def truncated_poisson(mean: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """For each cell, the counts from `low` up, and their probabilities given that the count is at most `high`."""
    support = low[:, None] + np.arange(int((high - low).max()) + 1)
    log_factorials = np.log(np.arange(int(support.max()) + 1).clip(1)).cumsum()
    logs = support * np.log(mean)[:, None] - log_factorials[support.astype(np.int64)]
    logs[support > high[:, None]] = -np.inf
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    return support, weights / weights.sum(axis=1, keepdims=True)

"""Which states are near each other, and whether those that changed a law form a regional bloc."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import polars as pl
from scipy.special import chdtrc

from firearmstats.core.arrays import Flags, Floats
from firearmstats.geography.counties import distances_km, zip_centres
from firearmstats.geography.divisions import DIVISIONS
from firearmstats.policy.laws.units import home_states

_LEVEL = 0.05
_FEWEST = 3
_REACH_KM = 1500.0
"""The length scale of the Gaussian kernel by which near states move together."""
_NEARNESS_FEATURES = 5


@cache
def _centres() -> dict[str, tuple[float, float]]:
    points = zip_centres().with_columns(state=home_states(zip_centres()["county"]))
    medians = points.group_by("state").agg(pl.median("latitude", "longitude"))
    return {state: (latitude, longitude) for state, latitude, longitude in medians.rows()}


def state_distances(states: Sequence[str]) -> Floats:
    """Give the kilometres between the centres of each pair of states."""
    points = np.array([_centres()[state] for state in states])
    return np.array([distances_km(points, np.tile(point, (len(points), 1))) for point in points])


def nearness(states: Sequence[str | None]) -> Floats:
    """Give features, by unit, whose products approximate a Gaussian kernel in the distance between the units' states.

    The kernel is centred, since what all states share is the period's effect. A unit with no state has no share.
    """
    placed = sorted({state for state in states if state in DIVISIONS})
    if len(placed) < _FEWEST:
        return np.empty((len(states), 0))
    centring = np.eye(len(placed)) - 1 / len(placed)
    kernel = np.exp(-((state_distances(placed) / _REACH_KM) ** 2) / 2)
    values, vectors = np.linalg.eigh(centring @ kernel @ centring)
    kept = np.flatnonzero(values > 1e-6)[-_NEARNESS_FEATURES:]
    members = np.array(states, dtype=object)[:, None] == np.array(placed, dtype=object)
    return np.asarray(members @ vectors[:, kept] * np.sqrt(values[kept]))


def bloc_distances(states: Sequence[str], adopting: Flags) -> Floats | None:
    """Give the distances between states if, by Pearson's chi-square, the adopters gather in some Census divisions.

    A territory is infinitely far from everywhere else.
    """
    placed = np.array([state in DIVISIONS for state in states])
    states, adopting = [state for state in states if state in DIVISIONS], adopting[placed]
    if min(adopting.sum(), (~adopting).sum()) < _FEWEST:
        return None
    division = np.unique([DIVISIONS[state] for state in states], return_inverse=True)[1]
    expected = np.bincount(division) * adopting.mean()
    statistic = ((np.bincount(division, adopting) - expected) ** 2 / expected).sum() / (1 - adopting.mean())
    if len(expected) == 1 or chdtrc(len(expected) - 1, statistic) >= _LEVEL:
        return None
    distances = np.where(np.eye(len(placed)), 0, np.inf)
    distances[np.ix_(placed, placed)] = state_distances(states)
    return distances

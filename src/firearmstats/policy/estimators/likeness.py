"""Ways in which the real adopters are unlike a random draw, so that placebo adopters can be chosen to be like them."""

from dataclasses import dataclass

import numpy as np

from firearmstats.core.arrays import Floats, Integers
from firearmstats.policy.estimators.untreated import Untreated

_RUN_UPS = ((1, 4), (3, 6))
"""A run-up is the mean log rate of this many last years, less that of the years before them back to this many."""
_UNUSUAL = 2.24
"""Random adopters' mean rank in either run-up is this many standard errors from the middle 5% of the time."""
_RUN_UP_WIDTH = 0.15
_DISTANCE_WIDTH = 0.05
"""The standard deviations of the Gaussian kernels, in ranks that run from 0 to 1."""
_MOST_CANDIDATES = 60
_SWING_YEARS = 10


def _ranks(values: Floats) -> Floats:
    """Rank along the last axis, from 0 to 1. Ties go by position."""
    return np.asarray((values.argsort(kind="stable").argsort() + 0.5) / values.shape[-1])


def _running_logs(untreated: Untreated) -> Floats:
    """Give the running sums, from zero, of each cluster's log rate. Touched and unknown cells are predicted."""
    fit, timing = untreated.fit, untreated.design.timing
    size = untreated.expected.mean(axis=1, keepdims=True)
    logs = np.zeros((len(timing.start), timing.periods))
    np.add.at(logs, timing.cluster, size * np.where(fit.weight > 0, fit.response, fit.log_rate - fit.offset))
    return np.pad((logs / timing.by_cluster(size)[:, None]).cumsum(axis=1), ((0, 0), (1, 0))).T


def prior_swing(untreated: Untreated, weights: Floats) -> float:
    """Give the range of the adopters' weighted mean log rate, less all clusters', over the years before the change.

    An adopter with fewer years is held at its first.
    """
    timing = untreated.design.timing
    adopters = timing.adopters
    sums = _running_logs(untreated)
    sums = sums - sums.mean(axis=1, keepdims=True)
    year = round(timing.per_year)
    touched = timing.start[adopters] - (timing.share[adopters] > 0)
    ends = np.maximum(touched - year * np.arange(_SWING_YEARS)[:, None], np.minimum(touched, year))
    starts = np.maximum(ends - year, 0)
    path = (sums[ends, adopters] - sums[starts, adopters]) / np.maximum(ends - starts, 1)
    return float(np.ptp(path @ weights))


def _run_ups(untreated: Untreated) -> Floats:
    """Rank the clusters by their run-ups before each period. The answer is by period, cluster and run-up.

    A run-up that would start before the data has the middle rank.
    """
    timing = untreated.design.timing
    sums = _running_logs(untreated)
    ends = np.arange(timing.periods + 1)
    ranks = []
    for years in _RUN_UPS:
        middles, starts = (np.maximum(ends - round(own * timing.per_year), 0) for own in years)
        later = (sums - sums[middles]) / np.maximum(ends - middles, 1)[:, None]
        earlier = (sums[middles] - sums[starts]) / np.maximum(middles - starts, 1)[:, None]
        ranks.append(np.where((middles > starts)[:, None], _ranks(later - earlier), 0.5))
    return np.stack(ranks, axis=2)


@dataclass(frozen=True)
class Likeness:
    """Ranks that a placebo's adopters should share with the real ones, each in units of its kernel's width."""

    run_ups: Floats | None
    """By period, cluster and run-up. It is None if the real adopters' run-ups are ordinary."""
    distances: Floats | None
    """By central cluster and cluster. It is None if the real adopters form no bloc."""
    wanted: Floats
    """The real adopters' own ranks, by adopter: both run-ups, and the distance from the centre of their bloc."""
    partial: Integers
    """For each real adopter, 1 if the period before its first whole one is touched, and otherwise 0."""

    @classmethod
    def of(cls, untreated: Untreated) -> "Likeness | None":
        """Give None if the adopters look like a random draw."""
        timing, bloc = untreated.design.timing, untreated.design.bloc
        adopters = timing.adopters
        partial = (timing.share[adopters] > 0).astype(int)
        ranks = _run_ups(untreated)
        own = ranks[timing.start[adopters] - partial, adopters]
        unusual = (np.abs(own.mean(axis=0) - 0.5) * np.sqrt(12 * len(own)) > _UNUSUAL).any()
        if not unusual and bloc is None:
            return None
        wanted = np.column_stack([own / _RUN_UP_WIDTH, np.zeros(len(own))])
        distances = None if bloc is None else _ranks(bloc) / _DISTANCE_WIDTH
        if distances is not None:
            wanted[:, -1] = distances[distances[:, adopters].sum(axis=1).argmin(), adopters]
        return cls(ranks / _RUN_UP_WIDTH if unusual else None, distances, wanted, partial)

    def choose(self, clusters: int, dates: Integers, rng: np.random.Generator) -> Integers:
        """Give a cluster in place of each adopter, with a chance that goes by the kernels (the Gumbel-max draw)."""
        centre = rng.integers(clusters)
        chosen = np.empty(len(dates), dtype=int)
        free = np.ones(clusters, dtype=bool)
        for adopter in rng.permutation(len(dates)):
            candidates = np.flatnonzero(free)
            if len(candidates) > _MOST_CANDIDATES:
                candidates = rng.choice(candidates, _MOST_CANDIDATES)
            score = rng.gumbel(size=len(candidates))
            if self.run_ups is not None:
                gaps = self.run_ups[dates[adopter] - self.partial[adopter], candidates] - self.wanted[adopter, :-1]
                score -= (gaps**2).sum(axis=1) / 2
            if self.distances is not None:
                score -= (self.distances[centre, candidates] - self.wanted[adopter, -1]) ** 2 / 2
            chosen[adopter] = candidates[score.argmax()]
            free[chosen[adopter]] = False
        return chosen

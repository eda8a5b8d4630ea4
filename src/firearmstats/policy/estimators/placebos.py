"""Placebo laws: the real law's dates, given to other clusters, in a panel from which the real law is removed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import stdtrit

from firearmstats.core.arrays import NORMAL_95, Floats
from firearmstats.core.parallel import checkpoint, parallel_map
from firearmstats.core.seeds import stream
from firearmstats.policy.estimators.comparisons import COMPARISONS, LogRates
from firearmstats.policy.estimators.design import Design, Timing
from firearmstats.policy.estimators.event_study import RunningSums
from firearmstats.policy.estimators.likeness import Likeness
from firearmstats.policy.estimators.untreated import Untreated

SHIFT_YEARS = 3
"""A placebo's dates are all moved by up to this many years, so that one adopter gives more than a few laws."""
ENOUGH_CLUSTERS = 20
"""With fewer, the placebos cannot place the 95th percentile, and the interval is at least Student's."""
ENOUGH_LAWS = 40
_DIVISIONS = 9
"""A regional bloc is in effect a few of the Census's divisions set against the others."""
_BATCH = 50
"""This many laws share one draw of the cells that the real law touched."""


def invent_laws(design: Design, laws: int, rng: np.random.Generator, like: Likeness | None = None) -> list[Timing]:
    """Give up to this many different laws. Each keeps the real one's number of adopters and spacing of dates."""
    real = design.timing
    start = real.start[real.adopters]
    reach = round(SHIFT_YEARS * real.per_year)
    earliest = np.minimum(start, reach + 1)
    latest = np.maximum(start, real.periods - real.horizon)
    seen = np.zeros((len(real.start), real.periods), dtype=bool)
    np.logical_or.at(seen, real.cluster, design.known)
    first = seen.argmax(axis=1)
    last = real.periods - 1 - seen[:, ::-1].argmax(axis=1)
    found: dict[bytes, Timing] = {}
    for _ in range(5 * laws):
        chosen = rng.permutation(len(real.start))[: len(start)]
        dates = np.minimum(np.maximum(start + rng.integers(-reach, reach + 1), earliest), latest)
        if like:
            chosen = like.choose(len(real.start), dates, rng)
        if 2 * np.count_nonzero((first[chosen] < dates - 1) & (dates <= last[chosen])) < len(start):
            continue
        law = replace(real, start=np.full(len(real.start), real.periods), share=np.zeros(len(real.start)))
        law.start[chosen] = dates
        law.share[chosen] = real.share[real.adopters]
        found.setdefault(law.start.tobytes(), law)
        if len(found) == laws:
            break
    return list(found.values())


def _batch(untreated: Untreated, sums: RunningSums, seed: int, task: tuple[int, Sequence[Timing], bool]) -> Floats:
    number, laws, compared = task
    response, count = untreated.draw(stream(seed, "panel", number))
    residual_sums = sums.residual_sums(response)
    outcome = LogRates.of(count, untreated.design.cells.exposure, untreated.fit.offset)
    estimates = np.full((len(laws), 1 + len(COMPARISONS), 2), np.nan)
    # A copy of each law takes its cached arrays with it when it goes.
    for row, law in zip(estimates, map(replace, laws), strict=True):
        checkpoint()
        row[0] = sums.estimate(residual_sums, law)
        if compared:
            row[1:] = [estimator(outcome, law) for estimator in COMPARISONS.values()]
    return estimates


def percentile_95(statistics: Floats) -> float:
    """Give the size that one more draw would exceed with a chance of 5%."""
    return float(np.quantile(np.abs(statistics), 0.95, method="weibull"))


@dataclass(frozen=True)
class Placebos:
    """What each estimator found where there was nothing to find. The default estimator is the first."""

    values: Floats
    """Log rate ratios, by law and estimator. They are NaN where an estimator was not run."""
    errors: Floats
    """Each estimator's own standard errors."""
    clusters: int
    like: Likeness | None = None
    """How their adopters resemble the real ones, if they are not drawn at random."""

    @classmethod
    def run(cls, untreated: Untreated, laws: int, compared: int, seed: int, workers: int | None) -> "Placebos":
        """Estimate `laws` placebos by the default estimator, and the first `compared` by the others too."""
        like = Likeness.of(untreated)
        invented = invent_laws(untreated.design, laws, stream(seed, "laws"), like)
        tasks = [(at, invented[at : at + _BATCH], at < compared) for at in range(0, len(invented), _BATCH)]
        work = partial(_batch, untreated, RunningSums.of(untreated.complete_projection()), seed)
        batches = parallel_map(work, tasks, workers, "threads", "Trying placebo laws", portable=True)
        estimates = np.concatenate([np.empty((0, 1 + len(COMPARISONS), 2)), *batches])
        estimates = estimates[~np.isnan(estimates[:, 0, 0])]
        return cls(estimates[:, :, 0], estimates[:, :, 1], len(untreated.design.timing.start), like)

    @property
    def statistics(self) -> Floats:
        """The default estimator's values over their standard errors."""
        return np.asarray(self.values[:, 0] / self.errors[:, 0])

    @property
    def enough(self) -> bool:
        return self.clusters >= ENOUGH_CLUSTERS and len(self.values) >= ENOUGH_LAWS

    def critical(self, laws: slice = slice(None)) -> float:
        """Give the number of standard errors in half of a 95% interval, as these laws calibrate it.

        They may only widen the model's own interval. Their cells helped to fit the variances, and the real law's did
        not; and their percentile is itself noisy. Placebo blocs all reuse the same few regions, so a bloc's
        interval is at least Student's for that many clusters.
        """
        found = percentile_95(self.statistics[laws]) if len(self.statistics[laws]) else 0.0
        if self.like and self.like.distances is not None:
            return max(found, float(stdtrit(min(self.clusters, _DIVISIONS) - 1, 0.975)))
        return max(found, NORMAL_95 if self.enough else float(stdtrit(self.clusters - 1, 0.975)))

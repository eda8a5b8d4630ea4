"""What all six explanations share: the likelihood of the counts and the prior for a level.

Given the period before, a count is negative binomial. If the explanation expects `mu`, its mean is

    mu * (1 - correlation + correlation * previous count / previous mu)

so `mu` stays the long-run mean and `correlation` is the lag-one correlation. The first period of
the series, or after a step, leans on nothing and has the long-run variance instead.

Chance alone gives a variance of `clustering * mu`. The `dispersion` is whatever noise there is beyond that.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from firearmstats.core.arrays import Floats, Integers
from firearmstats.counts.periods import Calendar
from firearmstats.counts.seasons import NO_SEASON, Season
from firearmstats.counts.series import Series
from firearmstats.trend.inference.binary_segmentation import Pilot, binary_segmentation


class Estimate(NamedTuple):
    value: float
    lower: float
    upper: float

    def covering(self, other: "Estimate") -> "Estimate":
        """This estimate, with an interval that also holds the other's."""
        return Estimate(self.value, min(self.lower, other.lower), max(self.upper, other.upper))


class NoiseSample(NamedTuple):
    """The lag-one correlation and the relative variance of other groups' rates."""

    correlation: Floats
    variance: Floats
    weight: float
    """The share of the prior for noise beyond chance that these decide."""


@dataclass(frozen=True)
class Context:
    """What a series takes from the groups beside it."""

    season: Season = NO_SEASON
    by_length: bool | None = None
    """Whether counts follow the lengths of the months. If None, the series decides for itself."""
    noise: NoiseSample | None = None
    quick: bool = False
    """Whether there are so many that the sums over noises and bends are cut short."""


ALONE = Context()


@dataclass(frozen=True)
class Problem:
    count: Floats
    exposure: Floats
    """With the season in it."""
    time: Floats
    """From 0 at the first period to 1 at the last."""
    gap: Floats
    """Periods since the one before: more than one after missing data, and infinite at the start."""
    trust: Floats
    """Below one where the period before was only partly observed."""
    centre: float
    width: float
    """Every level, and the curve at every bend and end, has a normal prior on the log scale."""
    pilot: Pilot
    season: Season
    """The series' own, beyond any that it shares with other groups."""
    seasonal: Floats
    """The whole seasonal factor of each period."""
    clustering: float
    context: Context

    @property
    def size(self) -> int:
        return len(self.count)

    @cached_property
    def typical(self) -> Floats:
        """The count expected in each period at the overall rate."""
        return np.asarray(np.exp(self.centre) * self.exposure)

    def pearson(self, rate: Floats) -> float:
        """The counts' variance over their mean, about this rate."""
        mean = rate * self.exposure
        return float(((self.count - mean) ** 2 / mean).sum() / (self.size - 1))

    @cached_property
    def previous_rate(self) -> Floats:
        return np.r_[0.0, self.count[:-1] / self.exposure[:-1]]  # type: ignore[no-any-return]

    def carried(self, correlation: Floats) -> Floats:
        """How far each period (columns) leans on the one before, for each correlation (rows)."""
        return np.asarray(correlation[:, None] ** self.gap * self.trust)

    def dispersion(self, correlation: Floats, dispersion: Floats, carried: Floats) -> Floats:
        """Each period's dispersion: the less it leans on the past, the nearer the long-run variance."""
        inflation = (1 - carried**2) / (1 - correlation[:, None] ** 2)
        excess = np.maximum(self.clustering * inflation - 1, 0)
        return np.asarray(dispersion[:, None] * inflation + excess / self.typical)


@dataclass(frozen=True)
class Curve:
    """A rate in each period, with the season taken out, and its 95% band."""

    mean: Floats
    lower: Floats
    upper: Floats

    def covering(self, other: "Curve") -> "Curve":
        """This curve, with a band that also holds the other's."""
        return Curve(self.mean, np.minimum(self.lower, other.lower), np.maximum(self.upper, other.upper))


def _prior_width(scatter: float) -> float:
    """Four times the scatter of the log counts, so that a change must stand out from the noise, but no
    wider than one (a factor of e) unless the data themselves are."""
    return max(min(4 * scatter, 1.0), scatter)


def month_lengths(index: Integers) -> Floats:
    """Each month's length over the mean length."""
    return Calendar("month").days_in(index) / (365.25 / 12)


def follows_month_lengths(index: Integers, count: Floats, exposure: Floats, period: str) -> bool:
    """Whether the second differences of the log rate have over half the slope on those of the log lengths.

    Real events do, and figures that were already adjusted for the calendar do not.
    """
    if period != "month":
        return False
    jumps = np.diff(np.log(month_lengths(index)), 2)
    return bool(np.diff(np.log((count + 0.5) / exposure), 2) @ jumps > jumps @ jumps / 2)


def pose(series: Series, season: Season, known: Floats | float = 1.0, context: Context = ALONE) -> Problem:
    """`known` is the part of the seasonal factor that `season` was fitted on top of."""
    count = series.count
    seasonal = known * season.factor(series.index)
    exposure = series.exposure * seasonal
    rate = (count.sum() + 0.5) / exposure.sum()
    pilot = binary_segmentation(count, exposure)
    scatter = np.sqrt(np.mean(np.log((count + 0.5) / (rate * exposure + 0.5)) ** 2))
    chance = 1 / np.sqrt(count.mean() / series.clustering + 3)
    farthest = np.max(np.abs(pilot.levels - np.log(rate)) - 2 * pilot.errors)
    return Problem(
        count,
        exposure,
        time=(series.index - series.index[0]) / (series.index[-1] - series.index[0]),
        gap=np.r_[np.inf, np.diff(series.index)],
        trust=np.r_[1.0, np.sqrt(np.minimum(1, series.coverage[:-1] / series.coverage[1:]))],
        centre=float(np.log(rate)),
        width=float(max(_prior_width(max(scatter, chance)), farthest)),
        pilot=pilot,
        season=season,
        seasonal=seasonal,
        clustering=series.clustering,
        context=context,
    )

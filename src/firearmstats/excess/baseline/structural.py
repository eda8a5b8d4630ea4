"""The default baseline: a rate that drifts and wanders, times the calendar's effects, with negative binomial noise.

It is the model of `counts/dglm.py`, with a prior stated in years, so that days, weeks and months of the same events
get the same baseline. The parameters are integrated out over Sobol points. docs/methods/excess.md has the formulas.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from firearmstats.core.arrays import Flags, Floats, Integers
from firearmstats.counts.dglm import excess_volatility, normal_points
from firearmstats.counts.history import History
from firearmstats.counts.periods import PER_YEAR, Calendar
from firearmstats.counts.seasons import Season
from firearmstats.excess.baseline import kernels
from firearmstats.excess.baseline.calendar_effects import CalendarEffects
from firearmstats.excess.baseline.jumps import exposed_periods, with_jumps
from firearmstats.excess.baseline.kernels import CENTRE, GROWTH, NOISE, VARIANCE
from firearmstats.excess.baseline.mixture import Mixture

LEVEL_SD, SLOPE_SD, CYCLE_SD = 0.1, 0.03, 0.05
"""Prior medians for the log rate: its random change in a year, its drift a year, and its passing swings."""
SLOPE_YEARS = 10.0
"""The prior median of the time that a drift lasts."""
GUARD_YEARS = 0.25
"""A period is judged against a baseline that ends this long before it, so that a rise cannot hide itself at once."""
_MOST_SD = 0.6
_MOST_VARIANCE = 1.5
"""Of a log mean. Beyond it, the interval already runs from a tenth to ten times the expected count."""
_NEGLIGIBLE = 1e-4


@dataclass(frozen=True)
class Prediction:
    """The count that was expected of each period or total, and its distribution."""

    expected: Floats
    distribution: Mixture
    """If the level does not jump. Alerts and departures are judged by it, since a jump is what they look for."""
    jumping: Mixture
    """If it may jump too. The intervals of totals come from it."""

    @classmethod
    def of(cls, moments: Floats, weight: Floats, season_variance: Floats) -> Prediction:
        """Give each point the negative binomial with the moments of its Poisson-lognormal count, and mix them."""
        variance = np.minimum(moments[VARIANCE] + season_variance[:, None], _MOST_VARIANCE)
        mean = moments[CENTRE] * np.exp(np.clip(moments[GROWTH], 0, _MOST_VARIANCE) / 2)
        weights = np.broadcast_to(weight / weight.sum(axis=-1, keepdims=True), mean.shape)
        steady = Mixture(weights, mean, np.exp(variance) * (1 + moments[NOISE]) - 1).reduced()
        return cls(np.exp((weights * np.log(moments[CENTRE])).sum(axis=1)), steady, steady)

    def chances(self, least: Floats, most: Floats) -> dict[int, Floats]:
        """Give the chance of a count as high (under 1) and as low (under -1), if the level has not jumped."""
        return {1: self.distribution.at_least(least), -1: self.distribution.at_most(most)}

    def __getitem__(self, rows: Integers | slice) -> Prediction:
        return Prediction(self.expected[rows], self.distribution[rows], self.jumping[rows])


def _prior_points(history: History, clustering: float, size: int) -> Floats:
    """Give points of the prior, which is normal in the log of each standard deviation and time scale."""
    per_year = PER_YEAR[history.period]
    normal = normal_points(size).T
    level_sd = np.minimum(LEVEL_SD * np.exp(0.8 * normal[0]), _MOST_SD) / np.sqrt(per_year)
    slope_sd = SLOPE_SD * np.exp(0.6 * normal[1]) / per_year
    damping = np.exp(-1 / (SLOPE_YEARS * per_year * np.exp(0.7 * normal[2])))
    cycle_sd = np.minimum(CYCLE_SD * np.exp(1.1 * normal[3]), _MOST_SD)
    persistence = np.exp(-1 / (max(per_year / 6, 1) * np.exp(normal[4])))
    volatility = excess_volatility(history, np.ones(len(history.index)))
    # Events that come several at a time have at least the variance of a compound Poisson total.
    least = (clustering - 1) / (np.nanmean(history.count) + 0.1)
    dispersion = np.hypot((0.5 * volatility * np.exp(0.8 * normal[5])) ** 2, least)
    return np.column_stack([level_sd, slope_sd, damping, cycle_sd, persistence, dispersion])


def _first_level(history: History) -> tuple[float, float]:
    """Give a mean and a variance from the first year. A diffuse start would bias the filter's first step."""
    first = history.known[: round(PER_YEAR[history.period])]
    events = history.count[first].sum() + 0.5
    return float(np.log(events / history.exposure[first].sum())), CYCLE_SD**2 + 1 / (events + 1)


def _season_variance(season: Season, waves: Floats) -> Floats:
    return np.asarray(((waves @ season.covariance) * waves).sum(axis=1))


def _probabilities(logs: Floats) -> Floats:
    weight = np.exp(np.nan_to_num(logs - np.nanmax(logs, axis=-1, keepdims=True), nan=-np.inf))
    return np.asarray(weight / weight.sum(axis=-1, keepdims=True))


def _likely(probability: Floats) -> Flags:
    """Mark the points that matter in any row."""
    return np.asarray((probability > _NEGLIGIBLE * probability.max(axis=1, keepdims=True)).any(axis=0))


@dataclass(frozen=True)
class FixedBaseline:
    """What was known just before the position `origin`. Its arrays of periods start there."""

    origin: int
    per_year: float
    parameters: Floats
    probability: Floats
    mean: Floats
    covariance: Floats
    data: Floats
    """Has the columns count, exposure and coverage."""
    season: Season
    waves: Floats

    def totals(self, counted: Flags, starts: Flags, ends: Integers | slice = slice(None)) -> Prediction:
        """Predict, for each of the `ends`, the total of the `counted` periods since the last of the `starts`."""
        data = self.data.copy()
        data[:, 1] *= counted
        moments = kernels.running_moments(self.mean, self.covariance, self.parameters, data, starts)
        since = np.maximum.accumulate(np.where(starts, np.arange(len(data)), 0))
        running = np.pad(np.column_stack([data[:, 1], self.waves * data[:, [1]]]).cumsum(axis=0), ((1, 0), (0, 0)))
        sums = (running[1:] - running[since])[ends]
        waves = sums[:, 1:] / np.maximum(sums[:, :1], 1e-9)
        prediction = Prediction.of(moments[:, ends], self.probability, _season_variance(self.season, waves))
        level_sd = float(np.average(self.parameters[:, 0], weights=self.probability) * np.sqrt(self.per_year))
        years = np.arange(1, len(data) + 1)[ends] / self.per_year
        exposed = exposed_periods(data[:, 1], since)[ends] / self.per_year
        return replace(prediction, jumping=with_jumps(prediction.distribution, level_sd, years, exposed))

    def periods(self) -> Prediction:
        """Predict each period."""
        every = np.ones(len(self.data), bool)
        return self.totals(every, every)

    def total(self, counted: Flags) -> Prediction:
        """Predict one total."""
        return self.totals(counted, np.zeros(len(counted), bool), slice(-1, None))


def guard_periods(period: str) -> int:
    """The number of periods between a judged period and the end of its baseline."""
    return round(GUARD_YEARS * PER_YEAR[period]) if period != "quarter" else 0


class Filter:
    """One pass through a history, which predicts the periods from each of the `origins` from earlier ones alone.

    Args:
        history: The baseline, and the periods after it.
        calendar: Its calendar.
        origins: Rising positions. The calendar's effects are fitted again at each.
        clustering: The variance over the mean of a count whose incidents are independent.
        rolling: Whether `rolling` will be asked for, which needs the states of every period.
    """

    def __init__(
        self, history: History, calendar: Calendar, origins: Sequence[int], clustering: float, rolling: bool
    ) -> None:
        self._history = history
        self._lead = guard_periods(calendar.period) + 1
        self._effects = {at: CalendarEffects.fit(history, calendar, at) for at in origins}
        self._data = np.column_stack([history.count, self._effects[origins[0]].exposure, history.coverage])
        for at, effects in self._effects.items():
            self._data[at:, 1] = effects.exposure[at:]
        before = History(history.period, history.index[: origins[0]], *self._data[: origins[0]].T)
        self._parameters = _prior_points(before, clustering, 512 if rolling or len(origins) > 1 else 4096)
        self._judged = np.arange(origins[0], len(history.index) if rolling else 0)
        self._kept = np.union1d(self._judged - self._lead, np.array(origins) - 1)
        self._logs, self._means, self._covariances = kernels.filter_states(
            self._data, self._parameters, *_first_level(before), self._kept
        )

    def fixed(self, origin: int) -> FixedBaseline:
        """The baseline that ends just before one of the origins."""
        slot = np.searchsorted(self._kept, origin - 1)
        probability = _probabilities(self._logs[slot])
        likely = _likely(probability[None])
        effects = self._effects[origin]
        return FixedBaseline(
            origin,
            PER_YEAR[self._history.period],
            self._parameters[likely],
            probability[likely],
            self._means[slot, likely],
            self._covariances[slot, likely],
            np.column_stack([self._history.count, effects.exposure, self._history.coverage])[origin:],
            effects.season,
            effects.season.waves(self._history.index[origin:]),
        )

    def rolling(self) -> Prediction:
        """Predict each period from the first origin on, from a baseline that ends a guard band before it."""
        slots = slice(len(self._judged))
        probability = _probabilities(self._logs[slots])
        likely = _likely(probability)
        means, covariances = (own[slots].compress(likely, axis=1) for own in (self._means, self._covariances))
        moments = kernels.leading_moments(
            means, covariances, self._parameters[likely], self._data[self._judged], self._lead
        )
        variance = np.zeros(len(self._data))
        for at, effects in self._effects.items():
            variance[at:] = _season_variance(effects.season, effects.season.waves(self._history.index[at:]))
        return Prediction.of(moments, probability[:, likely], variance[self._judged])

"""A series on an unbroken calendar, and what is known of it at an origin."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from firearmstats.core.arrays import Floats, Integers
from firearmstats.counts.periods import PER_YEAR
from firearmstats.counts.seasons import Season, fit_season
from firearmstats.counts.series import Series

NEARLY_WHOLE = 0.9
"""A period with this much coverage can be scaled up and differenced, or scored in a backtest."""
WINDOW = 500
"""Models see this many of the latest periods."""
SEASON_YEARS = 16
"""Seasons change, so only this many of the latest years shape the one that is forecast."""


@dataclass(frozen=True)
class History:
    period: str
    index: Integers
    count: Floats
    """NaN where unknown, but never at either end."""
    exposure: Floats
    coverage: Floats
    """The share of each period that was observed. That of a partial one is its share of the season, if known."""
    hidden: frozenset[int] = frozenset()
    """The periods whose count holds a stand-in for a suppressed part. They are never drawn."""

    @classmethod
    def of(cls, series: Series, period: str) -> History:
        index = np.arange(series.index[0], series.index[-1] + 1)
        count = np.full(len(index), np.nan)
        count[series.index - index[0]] = series.count
        exposure = np.interp(index, series.index, series.by_share().exposure)
        coverage = np.interp(index, series.index, series.coverage if series.share is None else series.share)
        if series.coverage.max() > 1:
            # The user's own exposure, such as person-years. Only a sharp drop at the end marks a partial period.
            share = coverage[-1] / coverage[-2]
            coverage = np.r_[np.ones(len(index) - 1), share if share < NEARLY_WHOLE else 1.0]
        hidden = frozenset(np.extract(series.hidden & np.ones(len(series.index), bool), series.index).tolist())
        return cls(period, index, count, exposure, coverage, hidden)

    def __getitem__(self, part: slice) -> History:
        arrays = (self.count[part], self.exposure[part], self.coverage[part])
        return History(self.period, self.index[part], *arrays, self.hidden)

    @cached_property
    def shown(self) -> Floats:
        """The counts that may be drawn or printed, with NaN for the others."""
        return np.where(np.isin(self.index, list(self.hidden)), np.nan, self.count)

    @cached_property
    def known(self) -> Integers:
        return np.flatnonzero(~np.isnan(self.count))

    @cached_property
    def whole(self) -> Integers:
        """Positions of the known periods that are not partial."""
        return self.known[self.coverage[self.known] >= min(NEARLY_WHOLE, np.median(self.coverage))]

    @property
    def unseen_share(self) -> float:
        """The share of the last period that is still to come. It is zero if periods are usually partial."""
        return float(1 - self.coverage[-1]) if self.coverage[-1] < 1 - 1e-9 < np.median(self.coverage) else 0.0

    @cached_property
    def season(self) -> Season:
        used = self.known[-round(SEASON_YEARS * PER_YEAR[self.period]) :]
        return fit_season(self.index[used], self.count[used], self.exposure[used], self.period)

    def recent(self) -> History:
        """The periods that models see, with the season in their exposure."""
        seasonal = self.exposure * self.season.factor(self.index)
        return replace(self, exposure=seasonal)[self.known[-WINDOW:][0] :]

    def future_exposure(self, horizon: int) -> Floats:
        """Of whole periods. A population goes on growing as it did in the last year, by at most 5% a year."""
        full = self.exposure / self.coverage
        year = PER_YEAR[self.period]
        back = min(round(year), len(full) - 1)
        growth = np.clip(np.log(full[-1] / full[-1 - back]) / back, -0.05 / year, 0.05 / year)
        return np.asarray(full[-1] * np.exp(growth * np.arange(1, horizon + 1)))

    def exposure_after(self, seen: int, steps: int) -> Floats:
        """Give the exposure of the periods after the first `seen`: those in the data, or else those of the future."""
        return self.exposure[seen:][:steps] if seen < len(self.index) else self.future_exposure(steps)

"""One series with its weighing, and what can be said of it with confidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from firearmstats.core.arrays import Flags, Floats
from firearmstats.core.errors import InputError
from firearmstats.counts.periods import PER_YEAR, Calendar
from firearmstats.counts.series import Counts, Series
from firearmstats.incidents.counting.selection import named_days
from firearmstats.trend.inference.likelihood import ALONE, Estimate
from firearmstats.trend.inference.local_level import FIRST_AND_LAST, Ends
from firearmstats.trend.inference.model_comparison import SURE, Weighing
from firearmstats.trend.inference.turning_points import Swing, onset, swings
from firearmstats.trend.suppression import least_changed, weigh_versions

PLAUSIBLE = 0.2
"""The probability from which one step is worth describing."""
_LONG = 10
_COMMON = 1.0
"""Large incidents kill far fewer than this in 100,000 people a year."""
WHOLE_ENOUGH = 0.97
"""A period with this share of its time covered, and of its count shown, can be compared with the others."""

Span = tuple[float, float]
"""The indexes of a first and a last period. An open end is infinite."""
WHOLE: Span = (-np.inf, np.inf)


def parse_span(text: str | None, calendar: Calendar) -> Span:
    """Read `2006:2024`, `2006:` or `:2020-06`."""
    if text is None:
        return WHOLE
    ends = [end.strip() for end in str(text).split(":")]
    if len(ends) != 2:
        raise InputError(f"span cannot be {text!r}. Give a first and a last period, as in --span 2006:2024.")
    first, last = (named_days("span", end or None, calendar) for end in ends)
    return (
        WHOLE[0] if first is None else int(calendar.index(first[0])),
        WHOLE[1] if last is None else int(calendar.index(last[1])),
    )


def is_covered(series: Series) -> Flags:
    """Whether each period is whole. A file's own exposures may all be below one."""
    return np.asarray(series.coverage >= WHOLE_ENOUGH * min(1.0, np.median(series.coverage)))


def span_positions(series: Series, span: Span) -> tuple[int, int] | None:
    """The first and last whole period within a span, if it holds two."""
    inside = np.flatnonzero((series.index >= span[0]) & (series.index <= span[1]) & is_covered(series))
    return (int(inside[0]), int(inside[-1])) if len(inside) > 1 else None


def span_ends(series: Series, span: Span, period: str) -> Ends:
    """A span of two years or more is judged by its first and last year, so that no single month decides."""
    if (positions := span_positions(series, span)) is None:
        return FIRST_AND_LAST
    first, last = positions
    year = round(PER_YEAR[period])
    width = year if last - first + 1 >= 2 * year else 1
    return Ends(range(first, first + width), range(last - width + 1, last + 1))


def annual_percent(log_ratio: Floats, years: float) -> Floats:
    """The constant yearly change, in percent, that makes this ratio in so many years."""
    return np.asarray(100 * np.expm1(np.minimum(log_ratio / years, 200)))


@dataclass(frozen=True)
class Finding:
    counts: Counts
    series: Series
    weighing: Weighing
    span: tuple[int, int] | None
    """The positions between which the average change is taken. None if the series has no two periods there."""
    ends: Ends
    """The periods at each end of that span that are compared."""
    at_a_bound: bool
    """Whether suppressed counts were put at an end of their range, because a change vanishes there."""
    as_clustered: bool
    """Whether victims were taken to come in clusters, because they scatter and the file does not say."""

    @classmethod
    def of(cls, counts: Counts, series: Series, weighings: Sequence[Weighing], span: Span) -> "Finding":
        weighing = least_changed(weighings)
        ends = span_ends(series, span, counts.calendar.period)
        as_clustered = weighing.problem.clustering > series.clustering
        at_a_bound = weighing is not weighings[0]
        return cls(counts, series, weighing, span_positions(series, span), ends, at_a_bound, as_clustered)

    @cached_property
    def labels(self) -> list[str]:
        return self.counts.calendar.labels(self.series.index)

    def years_between(self, first: int, last: int) -> float:
        return float(self.series.index[last] - self.series.index[first]) / PER_YEAR[self.counts.calendar.period]

    @cached_property
    def annual_change(self) -> Estimate:
        """The average annual percent change of the flexible estimate over the span."""
        if self.span is None:
            return Estimate(np.nan, np.nan, np.nan)
        years = float(np.mean([self.years_between(*pair) for pair in zip(*self.ends, strict=True)]))
        return Estimate(*annual_percent(np.array(self.weighing.smoothed.log_ratio), years))

    @property
    def beyond_chance(self) -> bool:
        return self.weighing.change >= SURE

    @property
    def step_is_plausible(self) -> bool:
        return self.beyond_chance and self.weighing.probability["step"] >= PLAUSIBLE

    @property
    def _stop(self) -> int:
        """The number of periods less a partial last one, so that no turn depends on how much of it was covered."""
        return len(self.labels) - (not is_covered(self.series)[-1])

    @cached_property
    def swings(self) -> list[Swing]:
        """The clear rises and falls of the flexible estimate. There are none unless chance is ruled out."""
        return swings(self.weighing.smoothed.curve, self._stop) if self.beyond_chance else []

    @cached_property
    def verdict(self) -> str:
        """`rise`, `fall`, `change` (in both directions, or in neither clearly) or `unclear`."""
        if not self.beyond_chance:
            return "unclear"
        rises = {swing.log_ratio > 0 for swing in self.swings}
        if not rises and self.weighing.lasting >= SURE:
            _, lower, upper = self.weighing.trend.slopes[0]
            rises = {lower > 0, upper > 0}
        return "change" if len(rises) != 1 else "rise" if rises.pop() else "fall"

    @property
    def ended(self) -> str:
        """`higher` or `lower`, if the line's ends lie apart by more than their bands and a tenth; else nothing."""
        curve, last = self.weighing.smoothed.curve, self._stop - 1
        for word, low, high in (("higher", 0, last), ("lower", last, 0)):
            if curve.lower[high] > curve.upper[low] and curve.mean[high] > 1.1 * curve.mean[low]:
                return word
        return ""

    @property
    def is_recent(self) -> bool:
        """Whether most of the only move lies in the last two periods of a longer series, too late to show it lasts."""
        if len(self.swings) != 1 or len(self.labels) < _LONG:
            return False
        return len(self.labels) - 1 - onset(self.weighing.smoothed.curve, self.swings[0], 0.5) <= 2

    @property
    def rests_on(self) -> str | None:
        """The period without which the finding would not stand."""
        return None if (position := self.weighing.rests_on) is None else self.labels[position]


def _may_cluster(counts: Counts, series: Series) -> bool:
    """Whether a table's victims may come from large incidents. All of a place's suicides or homicides do not."""
    if not counts.victims_alone or counts.origin.about_suicide or "homicide" in counts.measure.lower():
        return False
    yearly = series.count.sum() * PER_YEAR[counts.calendar.period]
    return not counts.per_head or bool(yearly < _COMMON * series.exposure.sum())


def versions_of(counts: Counts) -> list[Series]:
    """The series, and then, if any count is suppressed, the series with those at each end of their range."""
    usual = counts.series()
    if _may_cluster(counts, usual):
        usual = replace(usual, may_cluster=True)
    return [series.by_share() for series in (usual, *counts.at_bounds())]


def find(counts: Counts, span: Span, every_curve: bool) -> Finding:
    """Weigh the explanations of one series."""
    versions = versions_of(counts)
    ends = span_ends(versions[0], span, counts.calendar.period)
    weighings = weigh_versions(versions, ends, counts.calendar.period, every_curve, ALONE)
    return Finding.of(counts, versions[0], weighings, span)

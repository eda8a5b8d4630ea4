"""Judge each recent period against those before it, and watch for a change that the baseline has taken in."""

import numpy as np
import polars as pl

from firearmstats.core.arrays import TAILS, Flags
from firearmstats.excess.baseline import farrington
from firearmstats.excess.baseline.one_offs import one_offs
from firearmstats.excess.baseline.structural import Filter, FixedBaseline
from firearmstats.excess.observed import Observed
from firearmstats.excess.settings import STRUCTURAL, Settings
from firearmstats.excess.tables import one_offs_table, periods_table, span_total, sums

YEARS_JUDGED = 5
_STILL_AWAY = 0.1
"""A rise or a fall has lasted if a half year as far out as the latest has less than this chance."""


def _origins(observed: Observed) -> list[int]:
    """Give the starts of the latest years. In short data, add the first period that can be judged."""
    calendar = observed.calendar
    year = calendar.at("year").index(calendar.middle_day(observed.history.index))
    starts = (np.flatnonzero(np.diff(year)) + 1).tolist()
    earliest = observed.first_judged()
    return [earliest, *(start for start in starts if start > earliest)][-YEARS_JUDGED:]


def _year_to_date(observed: Observed, baseline: FixedBaseline) -> pl.DataFrame:
    """Give the total since the last origin, and that of the same periods a year earlier if both are whole."""
    year = observed.periods_in(1)
    earlier = observed[baseline.origin - year : len(observed) - year]
    both = (earlier, observed[baseline.origin :])
    whole = all((one.least == one.most).all() and (one.history.coverage > 0.999).all() for one in both)
    previous = pl.lit(earlier.least.sum() if whole else None, pl.Float64)
    return span_total(observed, baseline, baseline.origin).with_columns(a_year_earlier=previous)


def _has_lasted(observed: Observed, baseline: FixedBaseline, year: Flags, sign: int) -> bool:
    """Whether the periods of `year` are far above (1) or below (-1) the baseline, and the latest half year still is."""
    half = year & (np.arange(len(observed)) >= len(observed) - observed.periods_in(0.5))
    if half.sum() > 2:
        half[np.where(half, sign * observed.least, -np.inf).argmax()] = False

    def chance(counted: Flags) -> float:
        return float(baseline.total(counted[baseline.origin :]).chances(*sums(observed, counted))[sign][0])

    return chance(half) < _STILL_AWAY and chance(year) < TAILS[0]


def _against_earlier(observed: Observed, baseline: FixedBaseline, alone: Flags) -> pl.DataFrame:
    """Compare the latest twelve months with a baseline that ends before them. No one period makes a lasting change."""
    first = max(len(observed) - observed.periods_in(1), baseline.origin)
    year = observed.known & ~alone & (np.arange(len(observed)) >= first)
    total = span_total(observed, baseline, first)
    return total.with_columns(
        risen=total["lower"][0] > 0 and _has_lasted(observed, baseline, year, 1),
        fallen=total["upper"][0] < 0 and _has_lasted(observed, baseline, year, -1),
    )


def _classic_table(observed: Observed, settings: Settings) -> pl.DataFrame:
    history = observed.history
    found = farrington.thresholds(history.count, history.exposure, settings.method, settings.years, settings.window)
    return periods_table(observed[-len(found.expected) :], found, settings)


def monitor(observed: Observed, settings: Settings) -> dict[str, pl.DataFrame]:
    """Give the tables `excess`, `total` (the year to date), `baselines` and `one_offs`."""
    origins = _origins(observed)
    cut = observed.baseline_start(origins[0], settings.years)
    recent = observed[cut:]
    origins = [origin - cut for origin in origins]
    rolling = settings.method == STRUCTURAL
    alone = one_offs(recent.history, origins[0], recent.clustering)
    filtered = Filter(recent.without(alone), recent.calendar, origins, recent.clustering, rolling)
    if rolling:
        periods = periods_table(recent[origins[0] :], filtered.rolling(), settings)
    else:
        periods = _classic_table(observed, settings)
    earlier = [origin for origin in origins if origin <= len(recent) - recent.periods_in(1)] or origins[:1]
    return {
        "excess": periods,
        "total": _year_to_date(recent, filtered.fixed(origins[-1])),
        "baselines": pl.concat(
            [_against_earlier(recent, filtered.fixed(at), alone) for at in earlier], how="vertical_relaxed"
        ),
        "one_offs": one_offs_table(recent, alone),
    }

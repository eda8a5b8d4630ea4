"""Observed against expected, for periods and for totals."""

from typing import Any

import numpy as np
import polars as pl

from firearmstats.core.arrays import TAILS, Flags, Floats
from firearmstats.excess.baseline.farrington import Thresholds
from firearmstats.excess.baseline.structural import FixedBaseline, Prediction
from firearmstats.excess.observed import Observed
from firearmstats.excess.settings import Settings


def _exact(least: Floats, most: Floats) -> pl.Series:
    """Give the counts that are known exactly, as whole numbers if they all are."""
    counts = pl.Series(np.where(least == most, least, np.nan), nan_to_null=True)
    return counts.cast(pl.Int64) if (counts % 1 == 0).all() else counts


def periods_table(observed: Observed, prediction: Prediction | Thresholds, settings: Settings) -> pl.DataFrame:
    """Judge each period. The groups share `alpha` (Bonferroni). A suppressed count is taken at its least."""
    distribution = prediction.distribution
    alpha = settings.alpha
    upper = distribution.quantile(1 - alpha)
    threshold = upper if settings.groups == 1 else distribution.quantile(1 - alpha / settings.groups)
    judged = prediction.judged if isinstance(prediction, Thresholds) else np.ones(len(upper), bool)
    least = np.nan_to_num(observed.least)
    predicted = {
        "expected": prediction.expected,
        "lower": distribution.quantile(alpha),
        "upper": upper,
        "threshold": threshold,
        "chance": np.where(observed.least == observed.most, distribution.at_least(least), np.nan),
    }
    table = pl.DataFrame(
        {name: np.where(judged, values, np.nan) for name, values in predicted.items()}, nan_to_null=True
    )
    undecided = ~observed.known | ((least <= threshold) & (observed.most > threshold))
    return table.select(
        pl.Series("period", observed.calendar.labels(observed.history.index)),
        _exact(observed.least, observed.most).alias("observed"),
        "expected",
        "lower",
        "upper",
        pl.when(pl.Series(~undecided)).then(pl.Series(judged & (least > threshold))).alias("alert"),
        "threshold",
        "chance",
        pl.Series("observed_least", observed.least, nan_to_null=True),
        pl.Series("observed_most", observed.most, nan_to_null=True),
        pl.Series("date", observed.calendar.first_day(observed.history.index)).cast(pl.Date),
    ).with_columns(excess=pl.col("observed") - pl.col("expected"))


def latest_table(periods: pl.DataFrame, grouped: bool) -> pl.DataFrame:
    """Give the last twelve periods or, of groups, each one's last, with the most unusual first."""
    if not grouped:
        return periods.tail(12)
    return periods.unique("group", keep="last", maintain_order=True).sort(
        "chance", nulls_last=True, maintain_order=True
    )


def totals_table(least: Floats, most: Floats, prediction: Prediction) -> pl.DataFrame:
    """Give each total's excess, which is observed less expected, with its 95% interval.

    With suppressed counts, the estimate is that at the middle of their range, and the interval holds both its ends.
    """
    fewest, highest = (prediction.jumping.quantile(level) for level in TAILS)
    middle = (least + most) / 2
    expected = prediction.expected
    columns = {
        "observed": _exact(least, most),
        "expected": expected,
        "excess": middle - expected,
        "lower": least - highest,
        "upper": most - fewest,
        "change": middle / expected - 1,
        "change_lower": least / np.where(highest > 0, highest, np.nan) - 1,
        "change_upper": most / np.where(fewest > 0, fewest, np.nan) - 1,
        "observed_least": least,
        "observed_most": most,
    }
    return pl.DataFrame(columns, nan_to_null=True)


def one_offs_table(observed: Observed, alone: Flags) -> pl.DataFrame:
    """List the periods that stand alone."""
    labels = pl.Series(observed.calendar.labels(observed.history.index[alone]), dtype=pl.String)
    return pl.DataFrame({"period": labels, "observed": _exact(observed.least[alone], observed.most[alone])})


def span_total(observed: Observed, baseline: FixedBaseline, first: int) -> pl.DataFrame:
    """Give the total of the known periods from the position `first` on, as one row."""
    counted = observed.known & (np.arange(len(observed)) >= first)
    total = totals_table(*sums(observed, counted), baseline.total(counted[baseline.origin :]))
    return with_span(total, observed, baseline.origin, first)


def with_span(total: pl.DataFrame, observed: Observed, origin: int, first: int) -> pl.DataFrame:
    """Say which periods a total from the position `first` covers, and which its baseline does."""
    span: dict[str, Any] = {
        "first": observed.label(first),
        "last": observed.label(-1),
        "unknown_periods": int((~observed.known[first:]).sum()),
        "baseline_first": observed.label(0),
        "baseline_last": observed.label(origin - 1),
    }
    return total.with_columns(pl.lit(value).alias(name) for name, value in span.items())


def sums(observed: Observed, counted: Flags) -> tuple[Floats, Floats]:
    """Give the least and the most that the counted periods can add up to, each as an array of one."""
    return observed.least[counted].sum(keepdims=True), observed.most[counted].sum(keepdims=True)

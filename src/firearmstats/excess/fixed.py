"""The excess since a date, against a baseline that ends there."""

import numpy as np
import polars as pl

from firearmstats.excess.baseline.one_offs import one_offs
from firearmstats.excess.baseline.structural import Filter
from firearmstats.excess.course import course_table
from firearmstats.excess.observed import Observed
from firearmstats.excess.settings import Settings
from firearmstats.excess.tables import one_offs_table, periods_table, totals_table, with_span


def excess_since(observed: Observed, start: int, settings: Settings) -> dict[str, pl.DataFrame]:
    """Give the tables `excess`, `total`, `course` and `one_offs`. `start` is the first index after the baseline."""
    observed = observed[observed.baseline_start(start - int(observed.history.index[0]), settings.years) :]
    origin = start - int(observed.history.index[0])
    alone = one_offs(observed.history, origin, observed.clustering)
    baseline = Filter(observed.without(alone), observed.calendar, [origin], observed.clustering, rolling=False).fixed(
        origin
    )
    after = observed[origin:]
    periods = baseline.periods()
    running = totals_table(
        np.nancumsum(after.least), np.nancumsum(after.most), baseline.totals(after.known, np.zeros(len(after), bool))
    )
    total = with_span(running.tail(1), observed, origin, origin)
    cumulative = running.select(cumulative="excess", cumulative_lower="lower", cumulative_upper="upper")
    return {
        "excess": periods_table(after, periods, settings).hstack(cumulative),
        "total": total,
        "course": course_table(after, baseline, periods, total),
        "one_offs": one_offs_table(observed, alone),
    }

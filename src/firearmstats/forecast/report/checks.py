"""Checks on a forecast. One fails only if the forecast itself is in doubt."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from scipy.special import bdtr

from firearmstats.core.result import Check
from firearmstats.core.wording import listing
from firearmstats.counts.history import WINDOW, History
from firearmstats.counts.seasons import has_yearly_cycle
from firearmstats.forecast.backtest import HELD, Settings
from firearmstats.forecast.linear_pool import CEILING, COMBINED, POOLED
from firearmstats.forecast.members import often_unchanged

_LEVEL = 0.05
_NEAR_ENOUGH = 0.92


def _chance_of_so_few(coverage: float, origins: int) -> float:
    """Give a binomial p-value. Forecasts from neighbouring origins share outcomes, so an origin is one trial."""
    return float(bdtr(np.ceil(coverage * origins - 1e-9), origins, 0.95))


def backtest_check(cases: pl.DataFrame) -> Check:
    """Test the coverage of all groups together, and of each with Bonferroni's correction."""
    cases = cases.filter(model=COMBINED)
    if cases.is_empty():
        return Check("backtest", False, "There was no backtest. It needs origins, and nine whole periods.")
    record = (HELD.mean().alias("coverage"), pl.col("origin").n_unique())
    coverage, origins = cases.select(record).row(0)
    held = f"95% intervals held {coverage:.0%} of earlier outcomes"
    if _chance_of_so_few(coverage, origins) <= _LEVEL:
        return Check(
            "backtest", False, f"{held}, so the data have lately surprised these models. Read them as too narrow."
        )
    groups = cases.group_by("group", maintain_order=True).agg(record).rows()
    if missed := [name for name, *own in groups if _chance_of_so_few(*own) <= _LEVEL / len(groups)]:
        return Check("backtest", False, f"{held}, but far fewer for {listing(missed, 20)}. Read those as too narrow.")
    if coverage < _NEAR_ENOUGH:
        return Check("backtest", None, f"{held}. They may be too narrow, but there are too few origins to be sure.")
    return Check("backtest", True, f"{held}.")


def length_checks(history: History, horizon: int) -> list[Check]:
    """Check that a series is long enough for its season and for the horizon."""
    checks = []
    size = len(history.known)
    if history.period != "year" and not has_yearly_cycle(history.period, size):
        checks.append(Check("season", False, "With under two years of data, no yearly season is allowed for."))
    if horizon > size / 2:
        checks.append(Check("horizon", False, "The forecast reaches further than half the data's length. Shorten it."))
    return checks


def member_checks(history: History, fitted: Sequence[str], kept: Sequence[str], settings: Settings) -> list[Check]:
    """Say what the models of a series alone did not use, and which were left out."""
    checks = []
    if len(history.known) > WINDOW:
        checks.append(Check("window", None, f"Models were fitted to the last {WINDOW} periods."))
    if often_unchanged(history.recent()):
        fate = "Do not interpret its fit or its futures" if settings.as_published else "It was left out"
        message = f"Counts repeat too often for stochastic volatility. {fate}."
        passed = False if settings.as_published else None
        checks.append(Check("repeats", passed, message, quiet=not settings.as_published))
    if exploded := [name for name in fitted if name not in kept]:
        message = f"The futures of {listing(exploded)} exploded, and were left out."
        checks.append(Check("mixture", None, message, quiet=True))
    return checks


def future_checks(tables: Mapping[str, pl.DataFrame], settings: Settings) -> list[Check]:
    """Check the futures that the forecast rests on."""
    checks = []
    if cut := tables["facts"].filter("at_ceiling")["group"].to_list():
        whose = f" for {listing(cut, 20)}" if cut[0] else ""
        message = (
            f"An interval{whose} was cut off at {CEILING} times the highest rate so far. Do not quote its upper end."
        )
        checks.append(Check("ceiling", False, message))
    if tables["unconverged"].height:
        checks.append(Check("panel", False, "The pooled model did not converge. Check it with --stacking."))
    pooled = set(tables["weights"].filter(model=POOLED)["group"])
    if settings.pool and (alone := [name for name in tables["facts"]["group"] if name not in pooled]):
        message = f"Too few other groups have a count in the last period of {listing(alone, 20)}, so it was not pooled."
        checks.append(Check("pooling", None, message))
    return checks

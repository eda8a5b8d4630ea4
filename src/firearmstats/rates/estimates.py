"""Crude and age-adjusted rates, for each period or pooled over several."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from firearmstats.core.parallel import parallel_map
from firearmstats.counts.ages import CELL, Ages
from firearmstats.counts.periods import PER_YEAR
from firearmstats.counts.series import PEOPLE, Counts
from firearmstats.counts.standardisation import covered_bounds, weighted_sums, with_limits

CRUDE = ""
ADJUSTED = "age_adjusted_"
"""The prefixes of each kind of rate's columns."""
ANNUALISED = "annualised_rate"
FEWEST_EVENTS = 10
WIDEST_INTERVAL = 1.6
"""NCHS calls a rate reliable if it has the fewest events, and an interval no wider than this many times itself."""
CLUSTERED = 1.5
"""Intervals are Poisson's unless events that come together make the variance this many times as large."""
_BATCH = 50_000
"""A task holds whole groups, with about this many strata."""


@dataclass(frozen=True)
class Rates:
    """Counts, with the strata from which each kind of rate is made."""

    counts: Counts
    ages: Ages
    strata: dict[str, pl.DataFrame]
    workers: int | None = None

    @property
    def headline(self) -> str:
        """The kind of rate to quote first: the adjusted one, unless fewer than half the crude ones have one."""
        cells = {kind: strata.select(CELL).n_unique() for kind, strata in self.strata.items()}
        return ADJUSTED if 2 * cells.get(ADJUSTED, 0) >= cells[CRUDE] else CRUDE

    @property
    def clustering(self) -> float:
        """The largest factor by which a variance exceeds Poisson's."""
        return float(self.strata[CRUDE]["clustering"].to_numpy().max(initial=1))


def rates_of(counts: Counts, workers: int | None = None) -> Rates:
    """Gather the strata. A cell with no population or no time observed has none."""
    ages = counts.ages()
    crude = counts.cells.select(
        *CELL,
        *covered_bounds("count", "lower", "upper"),
        band=0,
        share=1.0,
        clustering="@clustering",
        at_risk=pl.col("population") * pl.col("exposure") / PEOPLE,
    )
    strata = {CRUDE: crude.filter(pl.col("at_risk") > 0)}
    if ages.adjustment:
        strata[ADJUSTED] = ages.adjustment.strata.filter(~pl.col("withheld"))
    clustering = pl.when(pl.col("clustering") >= CLUSTERED).then("clustering").otherwise(1.0)
    sampled = counts.cells.select(*CELL, "@sampling")
    for kind in strata:
        own = strata[kind].join(sampled, on=CELL, maintain_order="left")
        strata[kind] = own.with_columns(clustering=pl.max_horizontal(clustering, "@sampling"))
    if ages.adjustment and ages.adjustment.rounding:
        strata[ADJUSTED] = _with_rounding(strata[ADJUSTED], ages.adjustment.rounding)
    return Rates(counts, ages, strata, workers)


def _with_rounding(published: pl.DataFrame, step: float) -> pl.DataFrame:
    """A rate that its source rounded to a step h has h**2 / 12 more variance."""
    added = pl.when(pl.col("count") > 0).then(step**2 / 12 * pl.col("at_risk") ** 2 / pl.col("count")).otherwise(0)
    return published.with_columns(pl.col("clustering") + added)


def _sums(keys: Sequence[str], strata: pl.DataFrame) -> pl.DataFrame:
    return with_limits(weighted_sums(strata, keys))


def _sums_in_batches(rates: Rates, strata: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Work out the rates a batch of groups at a time, unless the groups are pooled with each other."""
    if not rates.counts.keys or "@group" not in keys:
        return _sums(keys, strata)
    batches = [strata]
    if strata.height > _BATCH:
        first_row = pl.col("@batch").min().over("@group")
        numbered = strata.with_row_index("@batch").with_columns(first_row // _BATCH)
        batches = numbered.partition_by("@batch", include_key=False)
    workers = rates.workers if len(batches) > 1 else 1
    return pl.concat(parallel_map(partial(_sums, keys), batches, workers, "threads", portable=True))


def sums_by(rates: Rates, kind: str, cells: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """One kind of rate with its interval, pooled over the `cells` that have the same `keys`.

    Periods that are wholly unknown are left out of a pool. If any other lacks this kind of rate, so does the pool.
    """
    cells = cells.join(rates.strata[CRUDE], on=CELL, how="semi")
    lacking = cells.join(rates.strata[kind], on=CELL, how="anti")
    cells = cells.join(lacking, on=keys, how="anti")
    sums = _sums_in_batches(rates, rates.strata[kind].join(cells, on=CELL, maintain_order="left"), keys)
    stated = rates.ages.adjustment.limits if kind == ADJUSTED and rates.ages.adjustment else None
    if stated is None:
        return sums
    single = cells.filter(pl.len().over(keys) == 1).join(stated, on=CELL)
    return sums.update(single.select(*keys, "lower", "upper"), on=keys)


def _columns(sums: pl.DataFrame, kind: str, keys: Sequence[str]) -> pl.DataFrame:
    hidden = pl.col("rate").is_null()
    columns = pl.col("rate", "lower", "upper").name.prefix(kind)
    stem = kind or "rate_"
    bounds = (pl.when(hidden).then(end).alias(f"{stem}at_{end}") for end in ("least", "most"))
    return sums.select(*keys, columns, *bounds)


def _reliable(kind: str) -> pl.Expr:
    width = pl.col(f"{kind}upper") - pl.col(f"{kind}lower")
    enough = (pl.col("count") >= FEWEST_EVENTS) & (width <= WIDEST_INTERVAL * pl.col(f"{kind}rate"))
    return enough.fill_null(False).alias(f"{kind}reliable")


def with_rates(table: pl.DataFrame, rates: Rates, cells: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Add each kind of rate to a table that has a `count` for each of the `keys`."""
    for kind in rates.strata:
        columns = _columns(sums_by(rates, kind, cells, keys), kind, keys)
        table = table.join(columns, on=keys, how="left", maintain_order="left").with_columns(_reliable(kind))
    return table


def _with_annualised(table: pl.DataFrame, rates: Rates) -> pl.DataFrame:
    """For periods shorter than a year: each rate as it would be over a year, going by the period's own days."""
    calendar = rates.counts.calendar
    if calendar.period == "year":
        return table
    times = pl.Series(PER_YEAR["day"] / calendar.days_in(table["index"].to_numpy()))
    return table.with_columns((table[f"{kind}rate"] * times).alias(f"{kind}{ANNUALISED}") for kind in rates.strata)


def period_rates(rates: Rates) -> pl.DataFrame:
    """A row for each cell of the counts."""
    cells = rates.counts.cells
    hidden = pl.col("lower").ne_missing(pl.col("upper")) & (pl.col("exposure") >= 1)
    bounds = [
        pl.when(hidden).then(own).alias(f"count_at_{end}") for own, end in (("lower", "least"), ("upper", "most"))
    ]
    table = cells.select(*CELL, "period", "count", *bounds, "population", "exposure")
    return _with_annualised(with_rates(table, rates, cells.select(CELL), CELL), rates)


def pooled_rates(rates: Rates) -> pl.DataFrame:
    """A row for each group, over all its known periods."""
    cells = rates.counts.cells.join(rates.strata[CRUDE], on=CELL, how="semi", maintain_order="left")
    table = cells.group_by("@group", maintain_order=True).agg(
        first=pl.first("period"),
        last=pl.last("period"),
        periods=pl.len(),
        count=pl.when(pl.col("count").count() > 0).then(pl.sum("count")),
        count_is_whole=pl.col("count").eq_missing(pl.col("upper")).all(),
    )
    return with_rates(table, rates, cells.select(CELL), ["@group"])

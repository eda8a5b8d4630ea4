"""What the rows show that their totals by period do not: how events cluster, and what a partial period is worth."""

import numpy as np
import polars as pl

from firearmstats.core.arrays import Floats, Integers
from firearmstats.counts.periods import is_finer
from firearmstats.incidents.counting.chosen import Chosen
from firearmstats.incidents.outcomes import kept_rows, own_columns
from firearmstats.tables.names import find_column
from firearmstats.tables.numbers import to_numbers

_NEAREST_DATES = 20
_FEWEST_PERIODS = 4
_VICTIMS = ("@killed", "@injured", "@victims")


def _by_incident(rows: pl.DataFrame, quantity: str) -> pl.DataFrame:
    """A compound Poisson total has variance / mean = sum(size**2) / sum(size)."""
    sizes = rows.select("^@(group|incident)$", size=pl.col(quantity).cast(pl.Float64))
    if "@incident" in sizes.columns:
        sizes = sizes.group_by("@group", "@incident").agg(pl.sum("size"))
    return sizes.group_by("@group").agg(ratio=(pl.col("size") ** 2).sum() / pl.sum("size"))


def _by_day(rows: pl.DataFrame, quantity: str) -> pl.DataFrame:
    """For people with no incident's id: pairs on the same day, less the pairs a week apart that chance makes."""
    days = rows.group_by("@group", "@day").agg(size=pl.col(quantity).cast(pl.Float64).sum())
    later = days.select("@group", pl.col("@day") + 7, earlier="size")
    pairs = pl.col("size") * (pl.col("size") - pl.col("earlier").fill_null(0))
    days = days.join(later, on=["@group", "@day"], how="left")
    return days.group_by("@group").agg(ratio=pairs.sum() / pl.sum("size"))


def _by_totals(rows: pl.DataFrame, quantity: str) -> pl.DataFrame:
    """For a table of incidents and their victims: given n incidents, a total has variance n * var(size)."""
    total = pl.col(quantity).cast(pl.Float64)
    mean = total.sum() / pl.sum("@count")
    variance = ((total - mean * pl.col("@count")) ** 2 / pl.col("@count")).sum() / (pl.len() - 1)
    rows = rows.filter(pl.col("@count") > 0, total.is_not_null())
    return rows.group_by("@group").agg(ratio=pl.when(pl.len() >= _FEWEST_PERIODS).then(mean + variance / mean))


def shows_no_sizes(chosen: Chosen, quantity: str, has_incidents: bool) -> bool:
    """Whether a table has totals of victims, and nothing on how many came from one incident."""
    return chosen.data.reading.is_table and quantity in _VICTIMS and not has_incidents


def clustering(chosen: Chosen, rows: pl.DataFrame, quantity: str, has_incidents: bool) -> pl.Expr:
    """For each group, the variance over the mean of a count whose incidents are independent."""
    reading = chosen.data.reading
    if reading.is_table:
        if not has_incidents or quantity not in _VICTIMS:
            return pl.lit(1.0)
        ratios = _by_totals(rows, quantity)
    elif quantity == "@count":
        return pl.lit(1.0)
    elif reading.row == "incident":
        ratios = _by_incident(rows.select("@group", quantity), quantity)
    elif "@incident" in rows.columns:
        ratios = _by_incident(rows, quantity)
    else:
        ratios = _by_day(rows.filter(pl.col("@precision") == "day"), quantity)
    ratio = pl.col("@group").replace_strict(ratios["@group"], ratios["ratio"], default=None, return_dtype=pl.Float64)
    return ratio.fill_nan(None).fill_null(1.0).clip(1.0)


def sampling(chosen: Chosen, rows: pl.DataFrame, quantity: str, grid: pl.DataFrame) -> pl.Series:
    """For estimates from a sample, each cell's variance over its mean. Parts share a sample, so errors add."""
    column = find_column(own_columns(rows), "standard error")
    if column is None or not chosen.data.reading.sampled or quantity != chosen.data.main:
        return pl.repeat(None, grid.height, dtype=pl.Float64, eager=True)
    errors = to_numbers(rows[column].str.strip_chars_end("*"), whole=True)
    parts = rows.select(
        "@group", index=chosen.period_of(rows["@day"].to_numpy()), error=errors, size=quantity
    ).drop_nulls()
    ratios = parts.group_by("@group", "index").agg(ratio=pl.sum("error") ** 2 / pl.sum("size").replace(0, None))
    return grid.join(ratios, on=["@group", "index"], how="left", maintain_order="left")["ratio"]


def _seasonal_weight(chosen: Chosen, rows: pl.DataFrame, quantity: str, index: Integers) -> Floats:
    """The mean seasonal factor of each period's covered days, over that of all its days."""
    data = chosen.data
    grain = data.calendar if data.reading.is_table else chosen.calendar.at("month")
    if not is_finer(grain.period, chosen.calendar.period) or chosen.calendar.period not in ("year", "quarter"):
        return np.ones(len(index))
    from firearmstats.counts.seasons import fit_season

    if not data.reading.is_table:
        rows = rows.filter(~pl.col("@precision").is_in(["year", "quarter"]))
    parts = grain.between(int(chosen.calendar.first_day(index[0])) - 7, int(chosen.calendar.last_day(index[-1])) + 7)
    days = grain.days_in(parts)
    covered = days * chosen.window.exposure(grain, parts)
    positions = grain.index(rows["@day"].to_numpy()) - parts[0]
    count = np.bincount(positions, rows[f"{quantity} low"].fill_null(0).to_numpy(), len(parts))[: len(parts)]
    known = covered > 0
    factor = fit_season(parts[known], count[known].astype(float), covered[known], grain.period).factor(parts)
    inside = chosen.calendar.index(grain.middle_day(parts)) == index[:, None]
    seen = (inside @ (covered * factor) + 1e-9) / (inside @ covered + 1e-9)
    return np.asarray(seen / (inside @ (days * factor) / (inside @ days)))


def _unseen_days(chosen: Chosen) -> float:
    """How long a list with no stated end probably ran on after its last event.

    Seen backwards from any day, the wait for the last event of a Poisson process is as long as any other gap. So
    ending the list on that event's own day would leave out one mean gap.
    """
    if chosen.data.reading.is_table or chosen.selection.through is not None:
        return 0.0
    days = kept_rows(chosen.data.frame.select("@outcome", "@day"))["@day"].unique()
    last = days.filter(days <= chosen.window.last).top_k(_NEAREST_DATES).to_numpy()
    if len(last) < 2 or last.max() < chosen.window.last:
        return 0.0
    return float(np.ptp(last) / (len(last) - 1) - 1)


def expected_shares(chosen: Chosen, rows: pl.DataFrame, quantity: str, table: pl.DataFrame) -> pl.Series:
    """For each row of the tally, the share of a whole period's events that its covered time should hold."""
    calendar = chosen.calendar
    index = np.unique(table["index"].to_numpy())
    coverage = chosen.window.exposure(calendar, index)
    partial = (coverage > 0) & (coverage < 1)
    weight = np.ones(len(index))
    if partial.any() and rows.height:
        weight[partial] = _seasonal_weight(chosen, rows, quantity, index)[partial]
        last = partial & (index == calendar.index(chosen.window.last))
        unseen = np.minimum(_unseen_days(chosen), calendar.last_day(index[last]) - chosen.window.last)
        share = coverage[last] * weight[last] + unseen / calendar.days_in(index[last])
        weight[last] = np.minimum(share, 1) / coverage[last]
    return table["exposure"] * pl.Series(weight[np.searchsorted(index, table["index"].to_numpy())])

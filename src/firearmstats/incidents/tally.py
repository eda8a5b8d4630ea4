"""Add up the selected rows by period and group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from firearmstats.core.errors import InputError
from firearmstats.core.result import Check
from firearmstats.counts.periods import PER_YEAR, Calendar, is_finer
from firearmstats.incidents.coverage import Coverage, count_coverage, event_coverage
from firearmstats.incidents.findings import row_checks, swapped_message
from firearmstats.incidents.outcomes import IS_KEPT, UNKNOWN_DEATHS, VAGUE_DATE, leave_out, row_outcomes
from firearmstats.incidents.records import Records
from firearmstats.incidents.selection import Selection, apply_filters, day_range, with_groups, without_totals
from firearmstats.tables.names import find_column
from firearmstats.tables.numbers import to_numbers

MAX_PERIODS = 100_000
MAX_CELLS = 5_000_000
QUANTITIES = ("count", "killed", "injured", "other")


@dataclass(frozen=True)
class Tally:
    """`table` has `@group`, `index`, `period`, `exposure` and `age`, and for each quantity that the
    data have, its total and a `... gap` column that counts the rows where it is unknown."""

    table: pl.DataFrame
    calendar: Calendar
    coverage: Coverage
    rows: pl.DataFrame
    checks: list[Check]
    kept: pl.DataFrame


def _calendar(files: Sequence[Records], frame: pl.DataFrame, selection: Selection) -> Calendar:
    native = files[0].native
    period = selection.period or (native.period if native else "year")
    calendar = native if native and native.period == period else Calendar(period)
    precisions = [native.period] if native else frame.filter(IS_KEPT)["@precision"].unique().to_list()
    finest = max(precisions, key=PER_YEAR.__getitem__)
    if is_finer(period, finest):
        raise InputError(f"The data are dated by {finest}, so they cannot be counted by {period}.")
    bounds = [day_range(name, when) for name in ("since", "through") if (when := getattr(selection, name)) is not None]
    for records in files:
        if records.swapped_rows and (period != "year" or any(last - first < 364 for first, last in bounds)):
            raise InputError(swapped_message(records))
    return calendar


def _at_least_killed(frame: pl.DataFrame, records: Records, least: int) -> pl.DataFrame:
    if records.native:
        # The bundled totals carry a second set of columns for the fixed definition.
        spellings = {"count": "incidents", "killed": "killed", "injured": "injured"}
        columns = {role: find_column(frame.columns, f"{name} {least} or more") for role, name in spellings.items()}
        if columns["count"] is None:
            raise InputError("These are totals, so they cannot be filtered by number killed. Give a list of incidents.")
        return frame.with_columns(
            (to_numbers(frame[column], whole=True) if column else pl.lit(None)).cast(pl.Int64).alias(f"@{role}")
            for role, column in columns.items()
        )
    if "@killed" not in frame.columns:
        raise InputError(
            f"{records.origin.name} has no column for the number killed, so no threshold can be applied. "
            "Name it with --column killed=NAME, or pass --min-killed 0 to count every row."
        )
    frame = leave_out(frame, pl.col("@killed gap") & (pl.col("@killed").fill_null(0) < least), UNKNOWN_DEATHS)
    return leave_out(frame, pl.col("@killed").fill_null(0) < least, f"fewer than {least} killed")


def _grid(groups: pl.Series, calendar: Calendar, coverage: Coverage) -> pl.DataFrame:
    first, last = int(calendar.index(coverage.first)), int(calendar.index(coverage.last))
    size = last - first + 1
    if size > MAX_PERIODS or size * len(groups) > MAX_CELLS:
        raise InputError(
            f"That is {size:,} periods for each of {len(groups):,} groups; the limits are {MAX_PERIODS:,} periods "
            f"and {MAX_CELLS:,} in all. Use longer periods, or --since and --through."
        )
    index = np.arange(first, last + 1)
    periods = pl.DataFrame(
        {"index": index, "period": calendar.labels(index), "exposure": coverage.exposure(calendar, index)}
    )
    return groups.to_frame().join(periods, how="cross", maintain_order="left_right")


def _observed_share(
    kept: pl.DataFrame, native: Calendar, calendar: Calendar, coverage: Coverage, quantity: str | None
) -> pl.DataFrame:
    """For a table of counts, exposure comes from the rows that are there and have a known count."""
    known = kept.filter(pl.col(quantity).is_not_null()) if quantity else kept
    own = pl.col("@exposure").mean() if "@exposure" in kept.columns else pl.lit(1.0)
    parts = known.group_by("@group", "index", "@day").agg(own.alias("own")).sort("@day")
    index, outer = native.index(parts["@day"].to_numpy()), parts["index"].to_numpy()
    length = (native.last_day(index) - native.first_day(index) + 1) / (
        calendar.last_day(outer) - calendar.first_day(outer) + 1
    )
    covered = 1.0 if "@exposure" in kept.columns else coverage.exposure(native, index)
    shares = parts.with_columns(exposure=pl.col("own") * pl.Series(covered * length))
    return shares.group_by("@group", "index").agg(pl.col("exposure").sum().round(12))


def _totals(kept: pl.DataFrame, grid: pl.DataFrame, events: bool) -> pl.DataFrame:
    present = [name for name in QUANTITIES if f"@{name}" in kept.columns]
    sums = [pl.col("@age").mean().alias("age") if "@age" in kept.columns else pl.lit(None, pl.Float64).alias("age")]
    for name in present:
        value = pl.col(f"@{name}")
        sums.append(pl.when(value.count() > 0).then(value.sum()).alias(name))
        sums.append(pl.col(f"@{name} gap").fill_null(True).sum().cast(pl.Int64).alias(f"{name} gap"))
    totals = kept.group_by("@group", "index").agg(*sums, rows=pl.len())
    table = grid.join(totals, on=["@group", "index"], how="left", maintain_order="left")
    quiet = pl.col("rows").is_null() & (pl.col("exposure") > 0) & events
    return table.with_columns(
        *(pl.when(quiet).then(0).otherwise(name).alias(name) for name in present),
        *(pl.col(f"{name} gap").fill_null(0) for name in present),
    )


def tally(files: Sequence[Records], frame: pl.DataFrame, selection: Selection, quantity: str | None = None) -> Tally:
    """`quantity` names the column whose unknown rows do not count towards a period's exposure."""
    first = files[0]
    calendar = _calendar(files, frame, selection)
    if first.native:
        frame, coverage = count_coverage(frame, first.source, first.native, selection)
        opening = int(first.native.first_day(first.native.index(coverage.first)))
        closing = int(first.native.last_day(first.native.index(coverage.last)))
    else:
        coverage = event_coverage(frame, first.source, calendar, selection)
        opening, closing = coverage.first, coverage.last
        frame = frame.with_columns(pl.lit(1, pl.Int64).alias("@count"), pl.lit(False).alias("@count gap"))
        vague = [period for period in PER_YEAR if is_finer(calendar.period, period)]
        frame = leave_out(frame, pl.col("@precision").is_in(vague), VAGUE_DATE)
    frame, filter_checks = apply_filters(frame, selection.wanted())
    frame = with_groups(without_totals(frame, first.labels), selection.by)
    frame = leave_out(frame, ~pl.col("@day").is_between(opening, closing), "outside the dates asked for")
    groups = frame.filter(IS_KEPT)["@group"].unique().sort() if selection.by else pl.Series("@group", [""])
    if groups.is_empty():
        raise InputError("No rows are left to put in groups. Widen --where, --since or --through.")
    if selection.min_killed:
        frame = _at_least_killed(frame, first, selection.min_killed)
    kept = frame.filter(IS_KEPT)
    kept = kept.select("^@.*$", index=pl.lit(pl.Series(calendar.index(kept["@day"].to_numpy()))))
    grid = _grid(groups, calendar, coverage)
    if first.native:
        shares = _observed_share(kept, first.native, calendar, coverage, quantity)
        grid = grid.drop("exposure").join(shares, on=["@group", "index"], how="left", maintain_order="left")
    table = _totals(kept, grid.with_columns(pl.col("exposure").fill_null(0.0)), events=first.native is None)
    checks = [*coverage.checks, *filter_checks, *row_checks(frame, files)]
    return Tally(table, calendar, coverage, row_outcomes(frame), checks, frame.filter(IS_KEPT))

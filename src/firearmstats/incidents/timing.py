"""When each row happened, from one date column or from separate year, month and day columns."""

from dataclasses import replace

import numpy as np
import polars as pl

from firearmstats.core.errors import InputError
from firearmstats.core.wording import listing
from firearmstats.counts.periods import PER_YEAR, Calendar
from firearmstats.incidents.roles import Roles
from firearmstats.tables.dates import Dates, to_dates
from firearmstats.tables.reading import Table


def _joined_parts(table: Table, roles: Roles) -> pl.Series:
    """`2012`, `2012-Q4`, `2012-12` or `2012-12-14`, as far as the columns go."""

    def part(role: str) -> pl.Expr:
        return pl.col(roles[role][0]).str.replace(r"\.0+$", "")

    finer = []
    if "month" in roles:
        finer = [part("month")]
        if "day" in roles:
            finer.append(pl.when(part("month").is_not_null()).then(part("day").str.extract(r"^(\d+)$")))
    elif "week" in roles:
        finer = ["W" + part("week")]
    elif "quarter" in roles:
        finer = ["Q" + part("quarter").str.strip_prefix("Q").str.strip_prefix("q")]
    joined = pl.concat_str(part("year"), *finer, separator="-", ignore_nulls=True)
    return table.cells.select(pl.when(part("year").is_not_null()).then(joined)).to_series()


def read_dates(table: Table, roles: Roles) -> tuple[Dates, pl.Series]:
    """The dates, and the text that they were read from. A year stands in for a blank date."""

    def read(text: pl.Series, years: bool = False) -> tuple[Dates, pl.Series]:
        return to_dates(text, f"{table.origin.name}, column {text.name!r},", years), text

    if "date" in roles:
        dates, text = read(table.cells[roles["date"][0]])
        if "year" in roles and text.has_nulls():
            years, _ = read(table.cells[roles["year"][0]].set(text.is_not_null(), None), years=True)
            first_day, precision = (
                dates.first_day.fill_null(years.first_day),
                dates.precision.fill_null(years.precision),
            )
            dates = replace(dates, first_day=first_day, precision=precision)
        return dates, text
    for role in ("day", "week", "month", "quarter"):
        if role in roles:
            dates, text = read(table.cells[roles[role][0]])
            if dates.first_day.count() > text.count() / 2:
                return dates, text
    if "year" in roles:
        return read(_joined_parts(table, roles), years=True)
    raise InputError(
        f"{table.origin.name} has no date or year column. Its columns are {listing(table.cells.columns, 20)}. "
        "Name one with --column date=NAME or --column year=NAME."
    )


def native_calendar(days: pl.Series, precision: pl.Series) -> Calendar:
    """The kind of period that these dates would name if each row were a period's total."""
    named = [period for period in PER_YEAR if (precision == period).any()]
    distinct = days.drop_nulls().unique().sort().to_numpy()
    if named != ["day"] or len(distinct) < 3:
        return Calendar(named[-1])
    for period in ("year", "quarter", "month"):
        calendar = Calendar(period)
        index = calendar.index(distinct)
        day_in_period = distinct - calendar.first_day(index)
        regular = np.ptp(day_in_period) <= (period != "month") or (calendar.last_day(index) == distinct).all()
        if regular and np.diff(index).min() > 0:
            return calendar
    if not (np.diff(distinct) % 7).any():
        return Calendar("week", int(distinct[0]) % 7)
    return Calendar("day")


def swapped_dates(days: pl.Series) -> pl.Series:
    """Positions in a sorted list where a spreadsheet seems to have swapped day and month.

    Dates after the 12th cannot be swapped, so they show the list's order. A date is suspect if it
    breaks that order as written and keeps it when swapped. A few suspects can be chance.
    """
    dates = pl.DataFrame({"date": days.cast(pl.Date)}).with_row_index("position").drop_nulls()
    date = pl.col("date")
    sure = pl.when(date.dt.day() > 12).then(date)
    rising = dates.select(sure.drop_nulls().diff().cast(pl.Int64).sign().replace(0, None).mean()).item()
    if rising is None or abs(rising) < 0.7:
        return dates["position"].clear()
    before, after = sure.forward_fill(), sure.backward_fill()
    ends = (before, after) if rising > 0 else (after, before)
    swapped = pl.date(date.dt.year(), date.dt.day().clip(1, 12), date.dt.month())
    judged = dates.select(
        "position",
        fits=date.is_between(*ends),
        fits_swapped=swapped.is_between(*ends),
        unsure=sure.is_null(),
    ).filter(pl.col("unsure"), pl.col("fits") != pl.col("fits_swapped"))
    suspects = judged.filter("fits_swapped")["position"]
    return suspects if len(suspects) >= max(3, 0.1 * judged.height) else suspects.clear()

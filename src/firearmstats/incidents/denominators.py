"""The population at risk in each period and group."""

import os
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from firearmstats.core.errors import InputError
from firearmstats.core.result import Input
from firearmstats.core.wording import listing
from firearmstats.counts.periods import Calendar
from firearmstats.geography.population import census_population
from firearmstats.geography.states import state_name, state_names
from firearmstats.incidents.outcomes import IS_KEPT
from firearmstats.incidents.selection import Selection, apply_filters, without_totals
from firearmstats.tables.names import key
from firearmstats.tables.numbers import to_numbers
from firearmstats.tables.reading import TableLike, read_table

CENSUS = "us"
_SPLITS_PEOPLE = r"(?i)\b(sex|gender|race|ages?|hispanic|ethnicity|county|state|region|division|urbanization|city)\b"
_SHARES_PEOPLE = r"(?i)cause|intent|mechanism|manner|method|weapon|icd|place of death|weekday|autopsy"


def from_column(
    frame: pl.DataFrame, labels: Sequence[str], selection: Selection, calendar: Calendar, grid: pl.DataFrame
) -> pl.Series:
    """Add up the file's own populations. One that repeats, as for each cause of death, counts once."""
    wanted = {name: values for name, values in selection.wanted().items() if not re.search(_SHARES_PEOPLE, name)}
    rows = without_totals(apply_filters(frame, wanted)[0], labels).filter(IS_KEPT)
    on = ["index"] if re.search(_SHARES_PEOPLE, selection.by or "") else ["@group", "index"]
    strata = [name for name in labels if re.search(_SPLITS_PEOPLE, name.replace("_", " "))]
    totals = (
        rows.with_columns(index=calendar.index(rows["@day"].to_numpy()))
        .unique([*on, "@day", "@population", *strata])
        .group_by(*on, "@day")
        .agg(pl.when(pl.col("@population").count() > 0).then(pl.col("@population").sum()))
        .group_by(on)
        .agg(pl.col("@population").mean())
    )
    return grid.join(totals, on=on, how="left", maintain_order="left")["@population"]


def _spread(yearly: pl.DataFrame, calendar: Calendar, grid: pl.DataFrame) -> pl.Series:
    """Yearly figures stand at mid-year, and periods between them are interpolated."""
    known = {group: part.sort("year") for (group,), part in yearly.partition_by("@group", as_dict=True).items()}
    years = Calendar("year")
    pieces = []
    for (group,), part in grid.partition_by("@group", as_dict=True, maintain_order=True).items():
        figures = known.get(group, known.get(""))
        if figures is None:
            pieces.append(np.full(part.height, np.nan))
            continue
        index, year = part["index"].to_numpy(), figures["year"].to_numpy() - 1970
        middle = (calendar.first_day(index) + calendar.last_day(index)) // 2
        people = np.interp(
            middle, (years.first_day(year) + years.last_day(year)) // 2, figures["population"].to_numpy()
        )
        inside = (calendar.last_day(index) >= years.first_day(year[0])) & (
            calendar.first_day(index) <= years.last_day(year[-1])
        )
        pieces.append(np.where(inside, people, np.nan))
    return pl.Series(np.concatenate(pieces)).fill_nan(None)


def _for_selection(table: pl.DataFrame, selection: Selection) -> pl.DataFrame:
    """Filter and group a population table by whichever of the selection's columns it has."""
    columns = {key(name): name for name in table.columns}
    for name, values in selection.wanted().items():
        if key(name) in columns:
            spellings = [(key(name) == "state" and state_name(value)) or value for value in values]
            table = table.filter(pl.col(columns[key(name)]).str.to_lowercase().is_in([s.lower() for s in spellings]))
    by = columns.get(key(selection.by or ""))
    group = pl.col(by).str.to_lowercase() if by else pl.lit("")
    whole = pl.when(~pl.col("population").has_nulls()).then(pl.col("population").sum())
    return table.with_columns(group.alias("@group")).group_by("@group", "year").agg(whole).drop_nulls()


def _joined(yearly: pl.DataFrame, selection: Selection, calendar: Calendar, grid: pl.DataFrame) -> pl.Series:
    return _spread(_for_selection(yearly, selection), calendar, grid.with_columns(pl.col("@group").str.to_lowercase()))


def census_suits(selection: Selection) -> bool:
    """National and state totals are the wrong denominator for a city, a race or an age."""
    names = [*selection.where, selection.by or ""]
    return not any(
        key(name) != "state" and re.search(f"{_SPLITS_PEOPLE}|location", name.replace("_", " ")) for name in names
    )


def from_census(selection: Selection, calendar: Calendar, grid: pl.DataFrame) -> pl.Series:
    by_state = "state" in map(key, [*selection.where, selection.by or ""])
    return _joined(census_population(by_state), selection, calendar, grid)


def from_table(
    source: TableLike, selection: Selection, calendar: Calendar, grid: pl.DataFrame
) -> tuple[pl.Series, Input]:
    """A table of `year` and `population`, with any columns that the selection filters or groups by."""
    if isinstance(source, str) and not os.path.exists(source):  # noqa: PTH110
        raise InputError(f"population cannot be {source!r}: it is not `{CENSUS}`, a column or a file.")
    table = read_table(source, lambda cells: sum(key(cell) in ("year", "population") for cell in cells))
    year, people = table.require("year"), table.require("population")
    labels = [name for name in table.cells.columns if name not in (year, people)]
    rows = table.cells.select(
        *(state_names(table.cells[name]) if key(name) == "state" else pl.col(name) for name in labels),
        pl.lit("kept").alias("@outcome"),
        year=to_numbers(table.cells[year], whole=True).cast(pl.Int64),
        population=to_numbers(table.cells[people], whole=True),
    )
    rows = without_totals(rows.drop_nulls("year").unique(), labels).filter(IS_KEPT).drop("@outcome")
    if selection.by and re.search(_SPLITS_PEOPLE, selection.by):
        table.require(selection.by)
    if rows.select("year", *labels).is_duplicated().any():
        raise InputError(f"{table.origin.name} gives two populations for one year. Keep one.")
    return _joined(rows, selection, calendar, grid), table.origin


def require_complete(table: pl.DataFrame) -> None:
    lacking = table.filter(pl.col("count").is_not_null(), ~(pl.col("population") > 0).fill_null(False))
    if lacking.height:
        where = lacking.select(pl.concat_str("@group", "period", separator=" ").str.strip_chars()).to_series()
        raise InputError(
            f"There is no population for {listing(where.to_list())}. Give a table of year and population "
            "with --population, or narrow the data with --since, --through or --where."
        )

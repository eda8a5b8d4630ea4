"""The user's choice of rows and groups."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from firearmstats.core.errors import InputError
from firearmstats.core.result import Check
from firearmstats.core.wording import listing, printable
from firearmstats.counts.periods import Calendar
from firearmstats.geography.states import state_name
from firearmstats.incidents.outcomes import IS_KEPT, TOTAL, leave_out, own_columns
from firearmstats.tables.dates import to_dates
from firearmstats.tables.names import find_column, key
from firearmstats.tables.reading import TableLike

MAX_GROUPS = 5_000
UNKNOWN_GROUP = "(unknown)"
_ALL = ["total", "totals", "grand total", "all", "all states", "united states", "us", "usa", "national", "both sexes",
        "all races", "all ages", "all causes", "overall"]  # fmt: skip

When: TypeAlias = str | int | date
Where: TypeAlias = Mapping[str, str | int | Sequence[str | int]]


@dataclass(frozen=True)
class Selection:
    """What to count. `Incidents.count` explains each field."""

    measure: str | None = None
    period: str | None = None
    min_killed: int | None = None
    since: When | None = None
    through: When | None = None
    where: Where = field(default_factory=dict)
    by: str | None = None
    population: TableLike | None = None

    def wanted(self) -> dict[str, list[str]]:
        return {
            column: [str(values)] if isinstance(values, str | int) else [str(value) for value in values]
            for column, values in self.where.items()
        }

    def settings(self) -> dict[str, Any]:
        population = self.population
        if population is not None:
            population = Path(population).name if isinstance(population, str | os.PathLike) else "data frame"
        return {
            "min_killed": self.min_killed,
            "since": None if self.since is None else str(self.since),
            "through": None if self.through is None else str(self.through),
            "where": self.wanted(),
            "by": self.by,
            "population": population,
        }


def day_range(setting: str, when: When) -> tuple[int, int]:
    """The first and last day of `2019`, `2019-08` or `2019-08-04`."""
    dates = to_dates(pl.Series([str(when)]), setting, years=True)
    if dates.precision[0] is None:
        raise InputError(f"{setting} cannot be {str(when)!r}. Write it like 2019, 2019-08 or 2019-08-04.")
    first, calendar = dates.first_day.cast(pl.Int64)[0], Calendar(dates.precision[0])
    return first, int(calendar.last_day(calendar.index(first)))


def resolve_column(frame: pl.DataFrame, name: str) -> str:
    """The column that a user means. `state` is the tidied state, wherever the file keeps it."""
    if key(name) == "state" and "@state" in frame.columns:
        return "@state"
    own = own_columns(frame)
    column = find_column(own, name)
    if column is None:
        raise InputError(f"There is no column {name!r}. The columns are {listing(own, 40)}.")
    return column


def _folded(text: pl.Expr) -> pl.Expr:
    return text.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars(" .")


def match(frame: pl.DataFrame, name: str, values: list[str]) -> tuple[pl.Expr, list[str]]:
    """The condition for one filter, and the values that no row has."""
    column = resolve_column(frame, name)
    present = frame.filter(IS_KEPT).select(pl.col(column).drop_nulls().unique().alias("text"))
    present = present.with_columns(folded=_folded(pl.col("text")))
    states = {value: state for value in values if column == "@state" and (state := state_name(value))}
    # A value may itself hold commas, and the command line splits at them.
    spellings = [states.get(value, value) for value in values] + [", ".join(values), ",".join(values)]
    folded = pl.select(_folded(pl.lit(pl.Series(spellings)))).to_series()
    found = folded.is_in(present["folded"].implode())
    absent = [value for value, seen in zip(values, found, strict=False) if not seen and value not in states]
    if found.tail(2).any():
        absent = []
    if len(absent) == len(values):
        raise InputError(
            f"No row has {name} = {listing(values)}. Its values are {listing(present['text'].sort().to_list(), 25)}."
        )
    matching = present.filter(pl.col("folded").is_in(folded.implode()))["text"]
    return pl.col(column).is_in(matching.implode()).fill_null(False), absent


def apply_filters(frame: pl.DataFrame, wanted: Mapping[str, list[str]]) -> tuple[pl.DataFrame, list[Check]]:
    checks = []
    for name, (condition, absent) in {name: match(frame, name, values) for name, values in wanted.items()}.items():
        frame = leave_out(frame, ~condition, f"another {name}")
        if absent:
            checks.append(Check("filter values", False, f"No row has {name} = {listing(absent)}. Check the spelling."))
    return frame, checks


def without_totals(frame: pl.DataFrame, labels: Sequence[str]) -> pl.DataFrame:
    """Leave out rows such as `United States` that add up other rows which are kept."""
    for label in labels:
        is_all = pl.col(label).str.to_lowercase().is_in(_ALL).fill_null(False)
        if frame.select((IS_KEPT & ~is_all).any()).item():
            frame = leave_out(frame, is_all, TOTAL)
    return frame


def with_groups(frame: pl.DataFrame, by: str | None) -> pl.DataFrame:
    """Add `@group`. Spellings that differ only in case or spacing are one group."""
    if by is None:
        return frame.with_columns(pl.lit("").alias("@group"))
    column = resolve_column(frame, by)
    spellings = frame.select(pl.col(column).drop_nulls().value_counts(name="@n").struct.unnest())
    spellings = spellings.sort("@n", column, descending=[True, False])
    names = spellings.select(pl.col(column).first().over(_folded(pl.col(column)))).to_series()
    names = pl.Series(list(map(printable, names)), dtype=pl.String)
    frame = frame.with_columns(
        pl.col(column).replace(spellings[column], names).fill_null(UNKNOWN_GROUP).alias("@group")
    )
    if (groups := frame.filter(IS_KEPT)["@group"].n_unique()) > MAX_GROUPS:
        raise InputError(f"{by!r} has {groups:,} values; the limit is {MAX_GROUPS:,} groups. Narrow it with --where.")
    return frame

"""One table as records: the user's columns, and beside them what each row means.

The added columns start with `@`: `@file`, `@row`, `@day`, `@precision`, `@state`, the quantities
(`@count`, `@killed`, `@injured`, `@population`, `@exposure`, `@age`) and `@outcome`, which is
`kept` or the reason why the row is left out. No row is ever dropped.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

import polars as pl

from firearmstats.core.errors import InputError
from firearmstats.core.result import Input
from firearmstats.core.wording import listing
from firearmstats.counts.periods import Calendar, day_number, day_text
from firearmstats.geography.states import STATES, state_names, states_of_places
from firearmstats.incidents.layout import choose_layout, label_columns
from firearmstats.incidents.outcomes import (
    EMPTY,
    IS_KEPT,
    KEPT,
    NO_DATE,
    NOTE,
    REPEAT,
    SAME_INCIDENT,
    TOTAL,
    leave_out,
)
from firearmstats.incidents.roles import Roles, find_roles
from firearmstats.incidents.sources import MOTHER_JONES, OTHER, Source, recognise
from firearmstats.incidents.timing import native_calendar, read_dates, swapped_dates
from firearmstats.tables.dates import Dates
from firearmstats.tables.numbers import UNKNOWN, to_counts, to_numbers, unreadable
from firearmstats.tables.reading import Table

_TOTAL = r"(?i)^((grand |sub-?)?totals?|sum|all years)\b[^,]{0,20}$"
_DATE_ROLES = ("date", "year", "quarter", "month", "week", "day")


@dataclass(frozen=True)
class Records:
    frame: pl.DataFrame
    table: Table
    source: Source
    roles: Roles
    dates: Dates
    native: Calendar | None
    """What period each row totals, or None for a list of events."""
    labels: list[str]
    """In a table of counts, the columns that tell rows of one period apart."""
    swapped_rows: list[int]

    @property
    def origin(self) -> Input:
        return self.table.origin


def _first_outcomes(table: Table, source: Source, roles: Roles, dates: Dates, text: pl.Series) -> pl.Series:
    """Set aside what is not data. An undated row that is none of these stops the reading."""
    outcome = pl.repeat(KEPT, table.cells.height, eager=True)
    if notes := table.find("notes"):
        outcome = outcome.set(table.cells[notes].str.contains(r"(?i)^totals?$").fill_null(False), TOTAL)
    undated = dates.first_day.is_null().arg_true()
    if len(undated):
        cells = table.cells[undated]
        used = [column for columns in roles.values() for column in columns]
        filled = pl.sum_horizontal(pl.all().is_not_null())
        has_number = pl.any_horizontal(pl.all().str.contains(r"^[\d.,\s]+$")).fill_null(False)
        written = pl.lit(text.gather(undated))
        before_data = pl.lit(undated) < (dates.first_day.is_not_null().arg_max() or 0)
        prose = ~written.str.contains(r"^\d").fill_null(False)
        reasons = cells.select(
            pl.when(filled == 0)
            .then(pl.lit(EMPTY))
            .when(pl.any_horizontal(pl.all().str.contains(_TOTAL)) & prose)
            .then(pl.lit(TOTAL))
            .when(~has_number & prose & ((filled == 1) | before_data | (written == text.name)))
            .then(pl.lit(NOTE))
            .when(pl.all_horizontal(pl.col(used).is_null()) & (len(used) > 3))
            .then(pl.lit(EMPTY))
            .when(written.is_null() | written.str.contains(UNKNOWN))
            .then(pl.lit(NO_DATE))
        ).to_series()
        if reasons.has_nulls():
            position = undated.filter(reasons.is_null())[0]
            raise InputError(
                f"{table.place(position, text.name)}: {text[position]!r} is not a date. "
                "Write it like 2012-12-14, 2012-12 or 2012, or leave it blank if unknown."
            )
        outcome = outcome.scatter(undated, reasons)
    if source.only and (column := table.find(source.only[0])):
        other = (table.cells[column].str.to_lowercase() != source.only[1]).fill_null(True)
        outcome = outcome.set(other & outcome.is_in([KEPT, NO_DATE]), source.only[2])
    return outcome


def read_quantity(table: Table, columns: list[str], used: pl.Series, strict: bool) -> pl.DataFrame:
    """The sum of some count columns as `value`, and as `gap` whether any part of it is unknown."""
    parts = []
    for column in columns:
        text = table.cells[column].set(~used, None)
        parts.append(to_counts(table, text).alias(column))
        if strict and len(bad := unreadable(text, parts[-1])):
            raise InputError(
                f"{table.place(bad[0], column)}: {text[bad[0]]!r} is not a number. "
                "Correct it, or leave it blank if unknown."
            )
    return pl.DataFrame(parts).select(
        value=pl.when(pl.any_horizontal(pl.all().is_not_null())).then(pl.sum_horizontal(pl.all())),
        gap=pl.any_horizontal(pl.all().is_null()),
    )


def _states(table: Table, source: Source, roles: Roles) -> pl.Series | None:
    if "state" in roles:
        states = table.cells[roles["state"][0]]
        if source.numbered_states:
            states = states.str.replace(r"\.0$", "").replace({str(n): code for n, code in enumerate(STATES, 1)})
        return state_names(states)
    # Mother Jones has two columns named location; the one that ends in states is the place.
    places = [table.cells[name] for name in table.cells.columns if name.casefold().startswith(("location", "place"))]
    found = [states_of_places(column) for column in places]
    best = max(found, key=lambda states: states.count(), default=None)
    return best if best is not None and best.count() else None


def _measurements(table: Table, roles: Roles, used: pl.Series, strict: bool) -> dict[str, pl.Series]:
    added = {}
    for role in ("count", "killed", "injured"):
        if role in roles:
            added[f"@{role}"], added[f"@{role} gap"] = read_quantity(table, roles[role], used, strict)
    if "age" in roles:
        ages = pl.DataFrame([to_numbers(table.cells[column]).alias(column) for column in roles["age"]])
        added["@age"] = ages.select(pl.mean_horizontal(pl.when(pl.all().is_between(1, 120)).then(pl.all()))).to_series()
    for role in ("population", "exposure"):
        if role in roles and (strict or role == "population"):
            text = table.cells[roles[role][0]].set(~used, None)
            values = added[f"@{role}"] = to_numbers(text, whole=role == "population")
            wrong = ((values < 0) if role == "population" else (values.is_null() & used) | (values < 0)).arg_true()
            if len(wrong):
                raise InputError(f"{table.place(wrong[0], text.name)}: the {role} must be a number from zero up.")
    return added


def _merge_repeats(frame: pl.DataFrame, source: Source, roles: Roles) -> pl.DataFrame:
    """Count an incident once, though it has a row for each shooter or was pasted in twice."""
    if source is OTHER:
        identity = [pl.exclude("^@.*$")] if "id" in roles else []
    else:
        present = [role for role in source.identity if role in roles]
        identity = [
            pl.col(f"@{role}") if f"@{role}" in frame.columns else pl.col(roles[role][0]).str.to_lowercase()
            for role in present
        ]
    if not identity:
        return frame
    incident = pl.struct("@day", "@outcome", *identity)
    named = pl.col(roles["id"][0]).is_not_null() if source is OTHER else identity[0].is_not_null()
    if source.row_per_shooter and "@age" in frame.columns:
        frame = frame.with_columns(pl.col("@age").mean().over(incident))
    return leave_out(frame, ~incident.is_first_distinct() & named, SAME_INCIDENT if source.row_per_shooter else REPEAT)


def _has_mother_jones_threshold(frame: pl.DataFrame) -> bool:
    """A copy with every column renamed still shows four or more killed until 2013, then three."""
    if "@killed" not in frame.columns:
        return False
    early = pl.col("@day") < day_number(date(2013, 1, 1))
    before, after = (frame.filter(IS_KEPT, side)["@killed"] for side in (early, ~early))
    return 30 <= len(before) <= 100 and before.min() == 4 and after.min() == 3 and (after == 3).sum() >= 3


def _refuse_future(frame: pl.DataFrame, table: Table, column: str) -> None:
    future = frame.filter(IS_KEPT, pl.col("@day") > day_number(date.today()) + 1)
    if future.height:
        place = table.place(future["@row"][0] - table.first_row, column)
        raise InputError(f"{place}: {day_text(future['@day'][0])} is in the future. Correct the date.")


def read_records(table: Table, source: Source | None, chosen: Mapping[str, str], layout: str | None) -> Records:
    declared = source or recognise(table.cells.columns)
    if len(table.sheets) > 1 and declared is OTHER:
        raise InputError(
            f"{table.origin.name} has several sheets that could be the data: {listing(table.sheets)}. "
            "Choose one with --sheet."
        )
    roles = find_roles(table, declared, chosen)
    dates, text = read_dates(table, roles)
    outcome = _first_outcomes(table, declared, roles, dates, text)
    used = outcome == KEPT
    if not used.any():
        raise InputError(f"{table.origin.name} has no dated rows below its header. Export it again.")
    days = dates.first_day.cast(pl.Int64)
    native: Calendar | None = native_calendar(days.filter(used), dates.precision.filter(used))
    assert native is not None
    dated_by = {column for role in _DATE_ROLES for column in roles.get(role, ())}
    layout = (
        layout or declared.layout or choose_layout(table.cells.filter(used), native, days.filter(used), roles, dated_by)
    )
    labels: list[str] = []
    if layout == "counts":
        labels, quantities = label_columns(table.cells.filter(used), roles, dated_by)
        if len(quantities) == 1 and not {"count", "killed", "injured"} & roles.keys():
            roles["count"] = quantities
    else:
        native = None
        roles.pop("count", None)
    added = {"@day": days, "@precision": dates.precision, "@outcome": outcome}
    added |= _measurements(table, roles, used, strict=native is not None)
    if (states := _states(table, declared, roles)) is not None:
        added["@state"] = states
    own = table.cells.rename(lambda name: name.lstrip("@^") or "at")
    frame = own.with_columns(**added, **{"@row": pl.int_range(pl.len()) + table.first_row})
    swapped: list[int] = []
    if native is None:
        frame = _merge_repeats(frame, declared, roles)
        exact = frame.select(pl.when(IS_KEPT, pl.col("@precision") == "day").then("@day")).to_series()
        swapped = (swapped_dates(exact) + table.first_row).to_list()
        if source is None and declared is OTHER and _has_mother_jones_threshold(frame):
            declared = replace(MOTHER_JONES, title="a list that looks like Mother Jones'", credit="")
        if declared is not OTHER:
            _refuse_future(frame, table, text.name)
    return Records(frame, table, declared, roles, dates, native, labels, swapped)

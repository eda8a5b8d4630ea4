"""Tell a list of events from a table of counts, when the source does not say."""

import re

import numpy as np
import polars as pl

from firearmstats.counts.periods import Calendar
from firearmstats.incidents.roles import Roles
from firearmstats.tables.numbers import SUPPRESSED, UNKNOWN, to_numbers

LAYOUTS = ("events", "counts")
_QUANTITY_ROLES = ("count", "killed", "injured", "population", "exposure")
_NUMBERED_LABEL = r"(?i)code|fips|\b(id|age|group|district|region|sex|race|zip|county|state)\b"
_NOT_A_LABEL = r"(?i)^(notes?|comments?|sources?|column \d+|unnamed.*|index|row)$|rate|%|^(year|month|mmwr)"
_SAMPLE = 5_000


def label_columns(cells: pl.DataFrame, roles: Roles, dated_by: set[str]) -> tuple[list[str], list[str]]:
    """Columns that name a group, such as a state; and columns of numbers that have no role yet."""
    spoken_for = dated_by | {column for role in _QUANTITY_ROLES for column in roles.get(role, ())}
    labels, quantities = [], []
    for column in cells.head(_SAMPLE):
        if column.name in spoken_for or re.search(_NOT_A_LABEL, column.name):
            continue
        text = column.filter(~column.str.contains(UNKNOWN) & ~column.str.contains(SUPPRESSED))
        if re.search(_NUMBERED_LABEL, column.name.replace("_", " ")) or to_numbers(text).count() < 0.8 * len(text):
            labels.append(column.name)
        elif len(text):
            quantities.append(column.name)
    return labels, quantities


def choose_layout(cells: pl.DataFrame, native: Calendar, days: pl.Series, roles: Roles, dated_by: set[str]) -> str:
    """Rows are counts if a column says so, or if they fill a grid of periods and groups, about once each."""
    if "count" in roles:
        return "counts"
    labels, quantities = label_columns(cells, roles, dated_by)
    if "id" in roles or not (quantities or "killed" in roles or "injured" in roles):
        return "events"
    index = native.index(days.to_numpy())
    rows_each = np.bincount(index - index.min())
    if len(rows_each) > 5 and rows_each.min() == rows_each.max() and native.period != "day":
        return "counts"
    # A label that stands once is a slip of the pen, not a group.
    groups = max(1, int((cells.group_by(labels).len("@rows")["@rows"] > 1).sum())) if labels else 1
    grid = len(rows_each) * groups
    if not 0.7 * grid <= cells.height <= 1.1 * grid:
        return "events"
    filled = cells.select(*labels, pl.Series("@index", index)).n_unique()
    return "counts" if filled >= 0.9 * cells.height and len(np.unique(index)) > 3 else "events"

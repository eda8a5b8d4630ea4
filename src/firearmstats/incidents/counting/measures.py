"""What is counted: a quantity of the rows, and the noun for it."""

import re
from dataclasses import dataclass

import polars as pl

from firearmstats.core.errors import InputError
from firearmstats.core.wording import listing, quoted_option
from firearmstats.incidents.dataset import Dataset
from firearmstats.incidents.outcomes import IS_KEPT, own_columns
from firearmstats.incidents.reading import vocabulary
from firearmstats.incidents.reading.asking import question
from firearmstats.incidents.reading.known import OTHER
from firearmstats.incidents.reading.quantities import added, exactly, read_counts
from firearmstats.tables.names import find_column, key

_SYNONYMS = {"incidents": "count", "deaths": "killed"}
_NOUNS = {
    "count": "incidents",
    "killed": "deaths",
    "injured": "people injured",
    "victims": "victims",
    "people": "people",
}


@dataclass(frozen=True)
class Measure:
    quantity: str
    """The frame's column, such as `@killed`."""
    noun: str
    name: str
    """Its column in the table of periods."""
    column: str | None = None
    """The file's column, if it is not one that the reading gives a role."""


def _column_noun(column: str) -> str:
    return " ".join(
        word if word.isupper() and not column.isupper() else word.lower()
        for word in re.split("[_ ]+", column.strip("_"))
    )


def _table_measure(data: Dataset, role: str, first: bool) -> Measure:
    """A role of a table. Its column's own name says what is counted, unless the source or its footer does."""
    column = next(part.roles[role][0] for part in data.parts if role in part.roles)
    plain = key(column) in vocabulary.QUANTITY_ROLES[role].keys or bool(vocabulary.VAGUE_COUNT.candidates([column]))
    own = _NOUNS[role] if data.reading.source != OTHER or (plain and role != "count") else _column_noun(column)
    own = re.sub(r"^(total )?(#|n|no|num|number|count)\.? (of )?", "", own)
    own = (
        "events"
        if key(own) in ("count", "counts")
        or re.search(vocabulary.NATION, own.casefold())
        or vocabulary.VAGUE_COUNT.candidates([own])
        else own
    )
    noun = (data.reading.counted or (role == "count" and data.reading.called) if first else "") or own
    of_events = not data.reading.counted and (plain or vocabulary.QUANTITY_ROLES["count"].hints_at(column))
    name = role if role != "count" else "incidents" if of_events else noun.replace(" ", "_")
    return Measure(f"@{role}", noun, name)


def usual_measures(data: Dataset) -> tuple[pl.DataFrame, list[Measure]]:
    """The frame with every quantity that its reading gives. The first is the one that analyses count by default."""
    frame, reading = data.frame, data.reading
    if reading.row == "rate":
        raise InputError(
            f"{data.title} holds rates and no counts, and this analysis needs counts. Export the numbers with their "
            "populations, or name a column of counts with --column count=NAME."
        )
    if reading.is_table:
        roles = [role for role in ("count", "killed", "injured", "victims") if f"@{role}" in frame.columns]
        return frame, [_table_measure(data, role, role == roles[0]) for role in roles]
    if reading.row == "incident" or "@incident" in frame.columns:
        frame = frame.with_columns(exactly("@count", pl.lit(1)))
    nouns = _NOUNS | {"count": reading.called or "incidents", "people": reading.counted or "people"}
    order = ["count", "people", "killed", "injured", "victims"]
    if reading.everyone_died:
        order.remove("people")
        nouns["killed"] = reading.counted or "deaths"
    names = {"count": "incidents"}
    return frame, [
        Measure(f"@{role}", nouns[role], names.get(role, role)) for role in order if f"@{role}" in frame.columns
    ]


def with_column(data: Dataset, frame: pl.DataFrame, column: str) -> tuple[pl.DataFrame, Measure]:
    """The frame with any column of counts as a quantity."""
    text = frame.select(pl.when(IS_KEPT).then(column)).to_series()
    values = read_counts(f"@of {column}", [text], data.reading, lambda at, name: data.place(frame, at, name))
    if not values[:, 0].count() and not values[:, 2].count():
        raise InputError(f"The column {column!r} holds no counts. Give --measure a column of numbers.")
    noun = f"{_column_noun(column)} {data.reading.counted if data.reading.is_table else ''}".strip()
    return frame.with_columns(values), Measure(f"@of {column}", noun, _column_noun(column).replace(" ", "_"), column)


def chosen_measure(data: Dataset, name: str | None) -> tuple[pl.DataFrame, Measure]:
    """The frame with the quantity that the user names, or else the usual one."""
    frame, usual = usual_measures(data)
    by_role = {measure.quantity[1:]: measure for measure in usual}
    if name is None and not usual:
        rivals = list(data.reading.measures or ())
        options = {f"{column!r} is to be counted": quoted_option("--measure", column) for column in rivals[:12]}
        raise question(data.parts[0].stack, "it is not clear which column to count.", rivals, options)
    if name is None or (key(name) == "count" and usual and not find_column(own_columns(frame), name)):
        return frame, usual[0]
    role = _SYNONYMS.get(key(name), key(name))
    if role == "victims" and {"killed", "injured"} <= by_role.keys():
        return frame.with_columns(added("@victims", ["@killed", "@injured"])), Measure("@victims", "victims", "victims")
    if role in ("victims", "people") and "@people" in frame.columns:
        return frame, Measure("@people", data.reading.counted or role, "people")
    if role in by_role:
        return frame, by_role[role]
    column = find_column(own_columns(frame), name)
    if column is None:
        choices = [*(measure.name for measure in usual), *(data.reading.measures or ())]
        raise InputError(
            f"The data have no {name!r}. Give --measure one of {listing(choices, 40)}, or any column of counts."
        )
    held = [own for own, columns in data.parts[0].roles.items() if columns == [column] and own in by_role]
    return (frame, by_role[held[0]]) if held else with_column(data, frame, column)

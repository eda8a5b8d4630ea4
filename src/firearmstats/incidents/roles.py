"""Which column of a table plays which role."""

import re
from collections.abc import Mapping, Sequence

from firearmstats.core.errors import InputError, require_choice
from firearmstats.core.wording import listing
from firearmstats.incidents.sources import SOURCES, Source
from firearmstats.tables.grids import HeaderScore
from firearmstats.tables.names import key
from firearmstats.tables.reading import Table

SPELLINGS = {
    role: tuple(names.split(", "))
    for role, names in {
        "date": "date, incident date, full date, event date, date of incident, datetime, timestamp, period, "
        "year month, week ending, week start, mmwr week date, ds",
        "year": "year, yr, calendar year",
        "quarter": "quarter",
        "month": "month",
        "week": "week",
        "day": "day",
        "killed": "victims killed, num victims killed, victim fatalities, killed, n killed, num killed, "
        "number killed, fatalities, dead, deaths",
        "injured": "victims injured, num victims injured, injured, n injured, num injured, number injured, "
        "wounded, injuries",
        "count": "count, counts, incidents, events, cases, shootings, n, value, y",
        "age": "age of shooter, shooter age, average shooter age",
        "state": "state, state name, state code, state1",
        "city": "city, city or county",
        "place": "location, location (2), place",
        "id": "incident id, uid, caseid, id, event id",
        "name": "case, title",
        "population": "population, pop",
        "exposure": "exposure",
    }.items()
}
_NEAR_SPELLINGS = {
    "date": r"(?<![a-z])date|date(?![a-z])",
    "year": r"\byear\b",
    "killed": r"kill(ed|s)|fatalit|death|\bdead\b",
    "injured": r"injured|injuries|wounded",
    "count": r"\bcounts?\b|(number|num|no|total)( of)? (incidents|events|cases|shootings)",
}
_NOT_NEAR = r"suspect|shooter|perpetrator|offender|rate|\bper\b|percent|cause|code|update|birth|school|place"
_KNOWN = {key(name) for names in SPELLINGS.values() for name in names} | {
    key(mark) for source in SOURCES for mark in source.marks
}

Roles = dict[str, list[str]]


def header_score(chosen: Mapping[str, str]) -> HeaderScore:
    """Prefer rows that hold known column names, and shun rows of values or `Label:` cells."""
    known = _KNOWN | {key(name) for name in chosen.values()}

    def score(cells: Sequence[str]) -> float:
        if any(re.search(r"^\s*\d[\d\s.,/:-]*$|:\s*$", cell) for cell in cells):
            return len(known & {key(cell) for cell in cells}) / 2 - 1
        return len(known & {key(cell) for cell in cells})

    return score


def _near_match(table: Table, role: str, taken: set[str]) -> list[str]:
    words = {column: re.sub(r"[\W_]+", " ", column.casefold()) for column in table.cells.columns}
    near = [
        column
        for column, text in words.items()
        if column not in taken
        and re.search(_NEAR_SPELLINGS[role], text)
        and not re.search(_NOT_NEAR, text)
        and (role in ("date", "year") or not re.search(r"date|year", text))
    ]
    if len(near) > 1 and role == "date":
        raise InputError(
            f"{table.origin.name} has several date columns: {listing(near)}. Name one with --column date=NAME."
        )
    return near if len(near) == 1 else []


def find_roles(table: Table, source: Source, chosen: Mapping[str, str]) -> Roles:
    """The columns for each role that the table fills: the user's choice, the source's, or the usual."""
    roles: Roles = {}
    for role, name in chosen.items():
        require_choice("A column's role", role, SPELLINGS)
        roles[role] = [table.require(name)]
    for role, usual in SPELLINGS.items():
        taken = {column for columns in roles.values() for column in columns}
        for spelling in (*source.columns.get(role, ()), *usual):
            parts = [table.find(part) for part in spelling.split(" + ")]
            if role not in roles and all(part and part not in taken for part in parts):
                roles[role] = [part for part in parts if part]
    for role in _NEAR_SPELLINGS:
        taken = {column for columns in roles.values() for column in columns}
        settled = (
            role in roles or (role == "year" and "date" in roles) or (role == "date" and source.layout == "counts")
        )
        if not settled and (near := _near_match(table, role, taken)):
            roles[role] = near
    if source.layout == "events" and "count" not in chosen:
        roles.pop("count", None)
    return roles

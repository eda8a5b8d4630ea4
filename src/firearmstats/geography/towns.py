"""The state that free text names, such as the location in a profile. What could mean two places names none."""

import re
from collections import defaultdict
from functools import cache, lru_cache

import polars as pl

from firearmstats.geography.bundled import bundled
from firearmstats.geography.states import STATES
from firearmstats.tables.names import key

_BY_NAME = {key(name): name for name in STATES.values()}
_SHORT_FORMS = {"calif": "CA", "cali": "CA", "socal": "CA", "norcal": "CA", "fla": "FL", "tenn": "TN", "conn": "CT"}
_TOWN_FORMS = {"nyc": "NY", "newyork": "NY", "washingtondc": "DC", "philly": "PA", "atl": "GA", "sfbayarea": "CA"}
_TWO_MEANINGS = {"georgia", "washington"}
_OTHER_CODES = {
    "AL", "AR", "AZ", "CA", "CO", "DE", "GA", "HI", "ID", "IL", "IN", "KY", "LA", "MA", "MD", "ME", "MI", "MN", "MO",
    "MS", "MT", "NC", "NE", "OH", "OK", "OR", "PA", "SC", "SD", "TN", "VA", "WA",
}  # fmt: skip
"""Postal codes that are also words, countries or foreign regions. They count only after one of their own towns."""
_NATION = re.compile(r"(?i)[\s,.-]*\b(u\.?s\.?a?|united states( of america)?)\b\.?\W*$")
_QUARTER = re.compile(r"(?i)^((north|south|east|west)+(ern)?|central|upstate|middle|rural|greater|downtown|the)\s+")
_SEPARATORS = re.compile(r"[/|;&+>\u2022\u2192\u2708\u27a1]|\s(?:-+|and|to|via|or)\s")


@cache
def _towns() -> tuple[dict[str, set[str]], dict[str, str]]:
    """The states that have a town of each name, and the state of each name that needs no other."""
    table = pl.read_parquet(bundled("towns.parquet"))
    states = defaultdict(set)
    for town, state, _ in table.rows():
        states[town].add(state)
    forms = {form: STATES[code] for form, code in (_TOWN_FORMS | _SHORT_FORMS).items()}
    return states, dict(table.filter("alone").select("town", "state").rows()) | forms


def _alone(text: str, in_nation: bool) -> str | None:
    name = key(text)
    if name in _BY_NAME:
        return None if name in _TWO_MEANINGS and not in_nation else _BY_NAME[name]
    if name.upper() in STATES:
        return STATES[name.upper()] if name.upper() not in _OTHER_CODES or (in_nation and name != "la") else None
    return {"washingtonstate": "Washington", "newyorkstate": "New York"}.get(name) or _towns()[1].get(name)


def _one_place(text: str) -> str | None:
    text, in_nation = _NATION.subn("", re.sub(r"\s\d{5}(-\d{4})?\b", "", text).strip())
    if found := _alone(text, bool(in_nation)) or _alone(_QUARTER.sub("", text), bool(in_nation)):
        return found
    words = re.findall(r"[^\s,]+,?", text.replace(",", ", "))
    for size in (3, 2, 1):
        town, tail = key("".join(words[:-size])), key("".join(words[-size:]))
        code = _SHORT_FORMS.get(tail, tail.upper())
        state = _BY_NAME.get(tail) or STATES.get(code)
        if not town or state is None:
            continue
        if state in _towns()[0].get(town, ()) or _towns()[1].get(town) == state or (town, code) == ("la", "CA"):
            return state
        doubtful = not in_nation and (tail in _TWO_MEANINGS or tail.upper() in _OTHER_CODES)
        another = town in _BY_NAME or town.upper() in STATES
        return state if words[-size - 1].endswith(",") and not doubtful and not another else None
    # A district and its city, such as `Brooklyn, NYC`.
    town, _, city = text.rpartition(",")
    state = _towns()[1].get(key(city))
    return state if state in _towns()[0].get(key(town), ()) else None


@lru_cache(maxsize=200_000)
def state_named(text: str) -> str | None:
    states = {_one_place(part) for part in _SEPARATORS.split(text[:200]) if key(_NATION.sub("", part))}
    return states.pop() if len(states) == 1 else None


def states_named(texts: pl.Series) -> pl.Series:
    spellings = texts.drop_nulls().unique()
    return texts.replace(spellings, pl.Series([state_named(text) for text in spellings], dtype=pl.String))

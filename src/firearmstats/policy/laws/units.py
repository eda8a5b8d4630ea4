"""Which units of the counts a law applies to, however each file spells them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import polars as pl

from firearmstats.geography.areas import county_table, state_table
from firearmstats.geography.counties import county_key
from firearmstats.geography.states import state_names, states_of_places
from firearmstats.tables.names import key

_MOSTLY = 0.8
_NO_STATE = ["03", "07", "14", "43", "52"]
"""FIPS skips these, so a column that has one is numbered in some other way."""


@cache
def _county_names() -> dict[str, str]:
    """Give each county's key by its FIPS code."""
    return dict(county_table().select("fips", county_key(pl.col("name"))).rows())


def _codes(text: pl.Series, digits: str, width: int) -> pl.Series:
    return text.str.extract(rf"^(\d{{{digits}}})(?:\.0+)?$").str.zfill(width)


def _states_by_code(codes: pl.Series) -> pl.Series:
    states = dict(state_table().select("fips", "state").rows())
    return codes.replace_strict(states, default=None, return_dtype=pl.String)


def as_states(text: pl.Series) -> pl.Series:
    """Give the state that each name, postal code or FIPS code is."""
    return state_names(text, keep_others=False).fill_null(_states_by_code(_codes(text, "1,2", 2)))


def home_states(text: pl.Series) -> pl.Series:
    """Give the state of each county's FIPS code, or of each place that is written as `City, State`."""
    placed = states_of_places(text.set(~text.str.contains(r",|\s[A-Z]{2}$").fill_null(False), None))
    return _states_by_code(_codes(text, "4,5", 5).str.head(2)).fill_null(placed)


def mostly(states: pl.Series) -> bool:
    return states.count() >= _MOSTLY * len(states) > 0


def _spellings(text: pl.Series) -> list[str]:
    """Give each name without its case, its state, a word such as `County`, or the leading zeros of a code."""
    bare = pl.select(county_key(pl.lit(text))).to_series()
    pairs = zip(text.fill_null(""), bare.fill_null(""), strict=True)
    return [own if own and not any(map(str.isdigit, name)) else key(name).lstrip("0") for name, own in pairs]


@dataclass(frozen=True)
class Units:
    """The groups of the counts."""

    names: Sequence[str]
    labels: pl.DataFrame
    """A column of text for each key."""

    @cached_property
    def states(self) -> list[str | None]:
        """Each unit's state, if the keys tell it. Small numbers are states only under a name that says so."""
        for column in self.labels:
            coded = any(word in key(column.name) for word in ("state", "fips", "geoid", "county"))
            coded = coded and not (_codes(column, "1,2", 2).is_in(_NO_STATE)).any()
            named = as_states(column) if coded else state_names(column, keep_others=False)
            for states in (named, home_states(column if coded else column.str.replace(r"^\d+$", ""))):
                if mostly(states):
                    return states.to_list()
        return [None] * len(self.names)

    @property
    def are_states(self) -> bool:
        return any(self.states) and any(own.is_unique().all() and mostly(as_states(own)) for own in self.labels)

    @cached_property
    def _by_spelling(self) -> dict[str, list[int]]:
        named = _county_names()
        found = defaultdict(set)
        for column in (pl.Series(self.names, dtype=pl.String), *self.labels):
            counties = [named.get(code) for code in _codes(column, "4,5", 5)] if any(self.states) else []
            for spellings in (_spellings(column), [key(name or "") for name in column], counties):
                for unit, spelling in enumerate(spellings):
                    found[spelling].add(unit)
        return {spelling: sorted(units) for spelling, units in found.items() if spelling}

    def find(self, names: pl.Series, states: pl.Series) -> list[list[int]]:
        """Give the units that each name could be, within its state if it has one."""
        homes = as_states(states).fill_null(home_states(names))
        found = []
        for name, spelling, home in zip(names, _spellings(names), homes, strict=True):
            units = self._by_spelling.get(key(name)) or self._by_spelling.get(spelling, [])
            found.append([unit for unit in units if home is None or self.states[unit] in (home, None)])
        return found

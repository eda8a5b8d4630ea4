"""Counts by period, with everything an analysis must say about where they came from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from firearmstats.core.arrays import Floats, Integers
from firearmstats.core.result import Check, Input
from firearmstats.counts.periods import Calendar

AS_LISTED = "as listed"
FIXED_DEFINITION = "fixed definition"
PER_HEAD = "per head"
PEOPLE = 100_000


@dataclass(frozen=True)
class Origin:
    """The source of some counts, and what reading it turned up."""

    title: str
    credit: str
    inputs: tuple[Input, ...]
    settings: Mapping[str, Any]
    rows: pl.DataFrame
    checks: tuple[Check, ...] = ()
    notes: tuple[str, ...] = ()
    """Sentences that belong in any summary of these counts."""
    about_suicide: bool = False


@dataclass(frozen=True)
class Series:
    """The periods of one group whose count is known, as arrays."""

    index: Integers
    count: Floats
    coverage: Floats
    """The share of each period that was observed."""
    exposure: Floats
    """Coverage, times population in hundred thousands if rates are per head."""


@dataclass(frozen=True, repr=False, eq=False)
class Counts:
    """A count for every period, and for every group if `by` is set.

    `table` has `period`, `index`, `count` (null when unknown), `exposure`, `population` (null when
    unknown) and, with groups, `group`. `definitions` holds the same selection counted under
    other definitions of an incident, and `preferred` names the one that analyses use by default.
    """

    table: pl.DataFrame
    calendar: Calendar
    measure: str
    """What is counted, as a plural noun."""
    origin: Origin
    definition: str = AS_LISTED
    by: str | None = None
    per_head: bool = False
    definitions: Mapping[str, Counts] = field(default_factory=dict)
    preferred: str | None = None

    @property
    def unit(self) -> str:
        return f"{'per 100,000 people ' if self.per_head else ''}a {self.calendar.period}"

    def sound(self) -> Counts:
        """These counts under a definition that does not change over time, unless the user chose one."""
        if self.preferred is None:
            return self
        return replace(self.definitions[self.preferred], definitions=self.definitions)

    def groups(self) -> dict[str, Counts]:
        parts = self.table.partition_by("group", as_dict=True, include_key=False, maintain_order=True)
        return {str(name): replace(self, table=part, by=None, definitions={}) for (name,), part in parts.items()}

    def series(self) -> Series:
        known = self.table.filter(pl.col("count").is_not_null(), pl.col("exposure") > 0)
        coverage = known["exposure"].to_numpy()
        exposure = coverage * known["population"].to_numpy() / PEOPLE if self.per_head else coverage
        return Series(known["index"].to_numpy(), known["count"].to_numpy().astype(np.float64), coverage, exposure)

    def __repr__(self) -> str:
        return f"{self.measure} by {self.calendar.period}, from {self.origin.title}\n{self.table.drop('index')}"

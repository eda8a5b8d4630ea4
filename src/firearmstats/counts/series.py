"""Counts by period, with everything an analysis must say about where they came from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from firearmstats.core.arrays import Flags, Floats, Integers
from firearmstats.core.result import Check, Input, provenance
from firearmstats.core.wording import listing, printable
from firearmstats.counts.ages import Ages
from firearmstats.counts.marks import mark, marked_fields
from firearmstats.counts.periods import Calendar

AS_LISTED = "as listed"
FIXED_DEFINITION = "fixed definition"
PER_HEAD = "per head"
PEOPLE = 100_000


@dataclass(frozen=True)
class Origin:
    """The source of some counts, and what reading and auditing it turned up."""

    title: str
    credit: str
    inputs: tuple[Input, ...]
    settings: Mapping[str, Any]
    rows: pl.DataFrame
    sentence: str
    """The reading, in one sentence."""
    reading: Mapping[str, Any]
    checks: tuple[Check, ...] = ()
    notes: tuple[str, ...] = ()
    """Sentences that close any summary of these counts."""
    about_suicide: bool = False

    @property
    def cautions(self) -> str:
        """What the audit set aside or doubts."""
        return " ".join(check.message for check in self.checks if check.leads)

    def result_fields(
        self, analysis: str, lines: Iterable[str], checks: Iterable[Check], seed: int | None = None, **settings: Any
    ) -> dict[str, Any]:
        """What every `Result` of these counts has. Its summary opens with the reading and the checks that lead."""
        checks = (*checks, *self.checks)
        cautions = " ".join(check.message for check in checks if check.leads)
        opening = tuple(printable(text) for text in (self.sentence, cautions) if text)
        return {
            "opening": opening,
            "summary": "\n".join(filter(None, [*opening, *lines, " ".join(self.notes)])),
            "checks": checks,
            "provenance": provenance(analysis, {**self.settings, **settings}, self.inputs, seed)
            | {"reading": dict(self.reading)},
            "credit": self.credit,
            "about_suicide": self.about_suicide,
        }


@dataclass(frozen=True)
class Series:
    """The periods of one group that can be analysed, as arrays."""

    index: Integers
    count: Floats
    """With a stand-in for any suppressed part. Fit models to this, and never show it."""
    coverage: Floats
    """The share of each period that was observed."""
    exposure: Floats
    """Coverage, times population in hundred thousands if rates are per head."""
    seen: Floats | None = None
    """If any part is suppressed: what the file shows of each count, which is NaN where it shows nothing."""
    hidden: Flags | bool = False
    """Whether each count has a suppressed part."""
    share: Floats | None = None
    """The share of a whole period's events that the covered time should hold: in a partial period, its share of the
    season. None if that is `coverage`."""
    clustering: float = 1.0
    """The variance over the mean of a count whose incidents are independent. Deaths come several at a time."""
    events: Floats | None = None
    """If `count` only stands for an adjusted rate: the file's own counts, which are NaN where it shows none."""

    may_cluster: bool = False
    """Whether these may be the victims of a few large incidents, whose sizes the file does not show."""

    def by_share(self) -> Series:
        """With each partial period's exposure going by its share of the events, and not of the days."""
        return self if self.share is None else replace(self, exposure=self.exposure * self.share / self.coverage)

    @property
    def counted(self) -> Floats:
        """The numbers of events that may be printed."""
        return self.shown if self.events is None else self.events

    @property
    def shown(self) -> Floats:
        """The counts from which rates may be printed or drawn."""
        return self.count if self.seen is None else self.seen


@dataclass(frozen=True, repr=False, eq=False)
class Counts:
    """A count for every period, and for every group if there are `keys`.

    `Incidents.count` makes it, and `table` shows it.

    Args:
        cells: The rows of `table`, with the columns that only models see.
        calendar: The periods, and how they are named.
        measure: What is counted, as a plural noun.
        origin: The source, and what reading and auditing it turned up.
        definition: The definition of an incident.
        keys: The columns whose groups are counted apart.
        per_head: Whether analyses give rates per 100,000 people.
        definitions: The same selection, counted under other definitions of an incident.
        preferred: The name of the definition that analyses use by default.
        own_population: Whether the populations came with the file, unasked for.
        ages: Works out what is known of the ages behind the counts.
        rate_noun: What the rates are called, if the counts and populations only stand for rates of another kind.
        victims_alone: Whether these are totals of victims, from an unknown source that does not count their incidents.

    Example:
        >>> import firearmstats as fs
        >>> fs.read_incidents().count(since=2012, through=2013).table["period"].to_list()
        ['2012', '2013']
    """

    cells: pl.DataFrame
    """`table`, and for models `@filled`, `@least` and `@most`: the count with its suppressed parts at
    their stand-ins, at their least and at their most; and `@share` and `@clustering`, as in `Series`. For
    estimates from a sample, `@sampling` is their variance over their mean."""
    calendar: Calendar
    measure: str
    origin: Origin
    definition: str = AS_LISTED
    keys: tuple[str, ...] = ()
    per_head: bool = False
    definitions: Mapping[str, Counts] = field(default_factory=dict)
    preferred: str | None = None
    own_population: bool = False
    ages: Callable[[], Ages] = Ages
    rate_noun: str = ""
    victims_alone: bool = False

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each group and period.

        Its columns are `group` and one for each key, if there are keys; `period`, `index` and the first `date`;
        the `count` that the file shows, null if unknown, with the `lower` and `upper` bounds of the true count;
        `exposure`, the share of the period covered; `population`; and any covariates.
        """
        return self.cells.drop("^@.*$")

    @property
    def by(self) -> str | None:
        """The keys in words."""
        return listing(self.keys) if self.keys else None

    @property
    def unit(self) -> str:
        return f"{'per 100,000 people ' if self.per_head else ''}a {self.calendar.period}"

    def sound(self) -> Counts:
        """These counts under a definition that does not change over time, unless the user chose one.

        Returns:
            The counts that analyses use by default.

        Example:
            >>> import firearmstats as fs
            >>> fs.read_incidents().count().sound().definition
            '4 or more killed'
        """
        if self.preferred is None:
            return self
        return replace(self.definitions[self.preferred], definitions=self.definitions)

    def groups(self) -> dict[str, Counts]:
        """Split counts that have keys into their groups.

        Returns:
            Each group's counts, by its name.

        Example:
            >>> import firearmstats as fs
            >>> import polars as pl
            >>> table = pl.DataFrame({"year": [2020, 2020], "state": ["Ohio", "Utah"], "count": [30, 12]})
            >>> counts = fs.read_incidents(table).count(by="state")
            >>> list(counts.groups())
            ['Ohio', 'Utah']
        """
        parts = self.cells.partition_by("group", as_dict=True, include_key=False, maintain_order=True)
        return {str(name): replace(self, cells=part, keys=(), definitions={}) for (name,), part in parts.items()}

    def with_keys(self, table: pl.DataFrame) -> pl.DataFrame:
        """A table with a column `group`, as one with a column for each key.

        Args:
            table: A table whose first column, `group`, holds names of groups.

        Returns:
            The table, with the keys in place of `group`.

        Example:
            >>> import firearmstats as fs
            >>> import polars as pl
            >>> table = pl.DataFrame({"year": [2020, 2020], "state": ["Ohio", "Utah"], "count": [30, 12]})
            >>> counts = fs.read_incidents(table).count(by="state")
            >>> counts.with_keys(pl.DataFrame({"group": ["Ohio"], "rank": [1]})).columns
            ['state', 'rank']
        """
        labels = self.cells.select("group", *(f"@key {name}" for name in self.keys)).unique()
        joined = table.join(labels, on="group", how="left", maintain_order="left")
        names = key_names(self.keys, joined.drop("group").columns)
        return joined.select(*(pl.col(f"@key {key}").alias(name) for key, name in names.items()), *table.columns[1:])

    def marked(self, tables: Mapping[str, pl.DataFrame]) -> dict[str, Any]:
        """Add the date and the mark of each period to a result's tables.

        Args:
            tables: The tables, by name.

        Returns:
            The fields `tables` and `footnote` of a `Result`.

        Example:
            >>> import firearmstats as fs
            >>> counts = fs.read_incidents().count()
            >>> "date" in counts.marked({"years": counts.table.select("period")})["tables"]["years"].columns
            True
        """
        marks = mark(pl.col("count"), pl.col("upper"), pl.col("lower").ne_missing(pl.col("upper")))
        table = self.cells.select(*["group"] * bool(self.keys), "period", marks)
        fields = marked_fields(tables, self.measure, self.calendar, self.with_keys(table) if self.keys else table)
        changed = [check.message for check in self.origin.checks if check.name == "definition" and not check.passed]
        return fields | {"footnote": " ".join([fields["footnote"], *(text.split(". ")[0] + "." for text in changed)])}

    def at_bounds(self) -> list[Series]:
        """The series with every suppressed part at its least, and at its most.

        Returns:
            The two series, or none if nothing is suppressed.

        Example:
            >>> import firearmstats as fs
            >>> fs.read_incidents().count().at_bounds()
            []
        """
        if self.cells["@least"].equals(self.cells["@most"]):
            return []
        return [
            replace(self.series(), count=self._usable[end].cast(pl.Float64).to_numpy()) for end in ("@least", "@most")
        ]

    @cached_property
    def _usable(self) -> pl.DataFrame:
        usable = self.cells.filter(pl.col("@filled").is_not_null(), pl.col("exposure") > 0)
        unseen = (
            2 * usable["count"].null_count() > usable.height or 2 * usable["@least"].sum() < usable["@filled"].sum()
        )
        return usable.clear() if unseen else usable

    @property
    def too_hidden(self) -> str:
        """If too much is suppressed or withheld for there to be a series: a clause that says so."""
        if self._usable.height or not self.cells["@filled"].count():
            return ""
        what = f"{self.rate_noun}s are suppressed or unreliable" if self.rate_noun else "counts are suppressed"
        return f"Most of these {what} ({self.cells['count'].count():,} of {self.cells.height:,} periods show one)"

    def series(self) -> Series:
        """Give the periods that can be analysed, as arrays.

        Returns:
            The series. It is empty if most periods or most events are suppressed, since stand-ins would then be
            the data.

        Example:
            >>> import firearmstats as fs
            >>> fs.read_incidents().count(since=2012, through=2013).series().coverage.tolist()
            [1.0, 1.0]
        """
        usable = self._usable
        coverage = usable["exposure"].to_numpy()
        exposure = coverage * usable["population"].to_numpy() / PEOPLE if self.per_head else coverage
        count, seen = (usable[name].cast(pl.Float64).to_numpy(writable=True) for name in ("@filled", "count"))
        hidden = (usable["@least"] != usable["@most"]).to_numpy()
        return Series(
            usable["index"].to_numpy(),
            count,
            coverage,
            exposure,
            seen if hidden.any() else None,
            hidden,
            share=usable["@share"].to_numpy(),
            clustering=usable["@clustering"][0] if usable.height else 1.0,
            events=usable["@events"].cast(pl.Float64).to_numpy() if self.rate_noun else None,
        )

    def __repr__(self) -> str:
        return f"{self.origin.sentence}\n{self.measure} by {self.calendar.period}\n{self.table.drop('index')}"


def key_names(keys: Iterable[str], taken: Iterable[str]) -> dict[str, str]:
    """The name of each key's column in a table: the user's own, unless the table has taken it."""
    keys, taken = list(keys), set(taken)
    return {key: key if key not in taken else "group" if len(keys) == 1 else f"{key} group" for key in keys}

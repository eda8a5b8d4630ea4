"""`read_incidents`, and what it returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files as package_files
from typing import Any, TypeAlias, TypedDict, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from firearmstats.core.errors import InputError, require_choice
from firearmstats.core.result import Result
from firearmstats.counts.series import Counts
from firearmstats.incidents.counting import count
from firearmstats.incidents.exploring import explore
from firearmstats.incidents.layout import LAYOUTS
from firearmstats.incidents.outcomes import IS_KEPT, row_outcomes
from firearmstats.incidents.overlap import join_files
from firearmstats.incidents.records import Records, read_records
from firearmstats.incidents.roles import header_score
from firearmstats.incidents.selection import Selection, When, Where
from firearmstats.incidents.sources import BY_NAME
from firearmstats.tables.reading import TableLike, parse_table, read_table

_BUNDLED = "mass_shootings_yearly.csv"


class _CountOptions(TypedDict, total=False):
    measure: str | None
    min_killed: int | None
    since: When | None
    through: When | None
    where: Where | None
    by: str | None
    population: TableLike | None


class Options(_CountOptions, total=False):
    """The keywords of `Incidents.count`."""

    period: str | None


def _selection(options: Options) -> Selection:
    if (options.get("min_killed") or 0) < 0:
        raise InputError("min_killed cannot be negative. Use 0 to count every incident.")
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    return Selection(**given)


@dataclass(frozen=True, repr=False, eq=False)
class Incidents:
    """The rows of one or more files, each kept or left out for a stated reason."""

    files: tuple[Records, ...]
    frame: pl.DataFrame

    @property
    def source(self) -> str:
        return self.files[0].source.name

    @property
    def rows(self) -> pl.DataFrame:
        """How many rows were kept, and how many were left out for each reason."""
        return row_outcomes(self.frame)

    @property
    def table(self) -> pl.DataFrame:
        """The kept rows: `date`, and whichever of `state`, `count`, `killed`, `injured` and `age` exist."""
        names = [name for name in ("state", "count", "killed", "injured", "age") if f"@{name}" in self.frame.columns]
        return self.frame.filter(IS_KEPT).select(
            pl.col("@day").cast(pl.Date).alias("date"), *(pl.col(f"@{name}").alias(name) for name in names)
        )

    def count(self, period: str | None = None, **options: Unpack[_CountOptions]) -> Counts:
        """Count by period, ready for an analysis.

        Args:
            period: `year`, `quarter`, `month`, `week` or `day`. By default a year for events,
                and its own period for a table of counts.
            measure: `incidents`, `killed`, `injured`, `victims`, or any column of counts.
            min_killed: keep incidents with at least this many victims killed; 0 keeps all.
            since: first year, month or day to count.
            through: last year, month or day that the data cover.
            where: values to keep, by column: `{"state": ["TX", "CA"]}`.
            by: a column whose groups are counted apart.
            population: make rates per 100,000: `us`, a column, or a table of year and population.
        """
        return count(self.files, self.frame, _selection({"period": period, **options}))

    def explore(self, period: str | None = None, **options: Unpack[_CountOptions]) -> Result:
        """Incidents, casualties and their ratios by period. Takes the options of `count`."""
        return explore(self.files, self.frame, _selection({"period": period, **options}))

    def __repr__(self) -> str:
        return f"Incidents from {self.files[0].source.title}\n{self.rows}"


def read_incidents(
    *tables: TableLike | Sequence[TableLike],
    source: str | None = None,
    columns: Mapping[str, str] | None = None,
    layout: str | None = None,
    sheet: str | None = None,
) -> Incidents:
    """Read lists of events or tables of counts as one. With no table, read the bundled yearly totals.

    Args:
        tables: paths, or Polars or pandas frames.
        source: the source's name, if it is not recognised from its columns.
        columns: the column for a role, such as `{"date": "When", "killed": "Dead"}`.
        layout: `events` or `counts`, if the guess from the rows is wrong.
        sheet: the sheet of a workbook to read.
    """
    if source is not None:
        require_choice("source", source, BY_NAME)
    if layout is not None:
        require_choice("layout", layout, LAYOUTS)
    score = header_score(columns or {})
    flat = [item for entry in tables for item in (entry if isinstance(entry, list | tuple) else [entry])]
    if tables and not flat:
        raise InputError("The list of files is empty.")
    read = [read_table(item, score, sheet) for item in flat] or [
        parse_table((package_files("firearmstats.incidents") / "data" / _BUNDLED).read_bytes(), _BUNDLED, score)
    ]
    files = tuple(read_records(table, BY_NAME.get(source or ""), columns or {}, layout) for table in read)
    return Incidents(files, join_files(files))


CountsLike: TypeAlias = (
    "Counts | Incidents | TableLike | Sequence[TableLike] | Sequence[int] | NDArray[np.number] | None"
)


def as_counts(data: CountsLike, options: Options, preferred: str | None = None) -> Counts:
    """Whatever an analysis was given, as counts. Bare numbers are taken for years 1, 2, 3 and so on.

    `preferred` is the measure to use if the options name none and the data have it.
    """
    if isinstance(data, Counts):
        if given := [name for name, value in options.items() if value is not None]:
            raise InputError(f"These are already counted, so {given[0]} cannot apply. Pass it to count().")
        return data
    if isinstance(data, np.ndarray | pl.Series) or (
        isinstance(data, list | tuple) and data and isinstance(data[0], int | float | np.number)
    ):
        values = np.asarray(data, dtype=float)
        if values.ndim != 1:
            raise InputError("An array of counts must have one dimension.")
        data = pl.DataFrame({"year": np.arange(1, len(values) + 1), "count": values})
    if not isinstance(data, Incidents):
        data = read_incidents() if data is None else read_incidents(data)
    if options.get("measure") is None and f"@{preferred}" in data.frame.columns:
        options = {**options, "measure": preferred}
    return count(data.files, data.frame, _selection(options))

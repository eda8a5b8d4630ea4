"""What every analysis returns."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from firearmstats.core.columns import Column
from firearmstats.core.errors import InputError, require_choice
from firearmstats.core.remedies import as_keyword, reworded
from firearmstats.core.storage.exchange import pandas_frame, typed_table
from firearmstats.core.version import VERSION
from firearmstats.core.wording import capitalised, listing, printable

if TYPE_CHECKING:
    import altair as alt
    import pandas as pd

Chart: TypeAlias = "alt.Chart | alt.LayerChart | alt.FacetChart"

RESULT_FORMAT = 1
_PRESENTATION = "presentation"
"""The key under `provenance` at which JSON keeps what a result holds besides its four documented parts."""
_MARKED_PERIOD = Column(joins=("mark",), form="{} ({})")
_STORED_AS_THEY_ARE = ("title", "captions", "methods", "credit", "footnote", "about_suicide", "simulated")


@dataclass(frozen=True)
class Check:
    """A test of the data or the fit. `passed` is None for a note.

    Args:
        name: A few words that name what was tested.
        passed: True or False, or None for a note.
        message: What was found, and what to do about it.
        leads: Whether the message stands at the top of a summary, before the answer.
        quiet: Whether the message is left to the page and the JSON, even if it is a note or a failure.

    Example:
        >>> import firearmstats as fs
        >>> checks = [fs.Check("coverage", False, "March is missing."), fs.Check("source", None, "It is a sample.")]
        >>> [check.name for check in checks if check.passed is False]
        ['coverage']
    """

    name: str
    passed: bool | None
    message: str
    leads: bool = False
    quiet: bool = False

    def __post_init__(self) -> None:
        # A NumPy comparison gives a value that is neither JSON nor `is False`.
        object.__setattr__(self, "passed", None if self.passed is None else bool(self.passed))

    @property
    def printed(self) -> bool:
        """Whether the message is printed after the summary. One that leads is already in it."""
        return not (self.passed or self.leads or self.quiet)


def _merged(name: str, by_group: Mapping[str, Check]) -> Check:
    """Report the groups that failed or, if none did, those that have a note."""
    for passed, verb in ((False, "also failed"), (None, "has a note too")):
        if found := {group: check for group, check in by_group.items() if check.passed is passed}:
            first = next(iter(found.values()))
            alike = [group for group, check in found.items() if check.message == first.message]
            others = [group for group in found if group not in alike]
            more = f" This check {verb} for {listing(others)}." if others else ""
            return replace(first, message=f"For {listing(alike)}: {first.message}{more}")
    return Check(name, True, f"The check of {name} passed for every group.")


def merged_checks(by_group: Mapping[str, Sequence[Check]]) -> list[Check]:
    """Make one check for each name, which passes only if every group's does."""
    by_name: dict[str, dict[str, Check]] = {}
    for group, checks in by_group.items():
        for check in checks:
            by_name.setdefault(check.name, {})[group] = check
    return [_merged(name, own) for name, own in by_name.items()]


def stacked_tables(column: str, tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Tables one above another, with a first column that says which each row came from."""
    named = (
        table.select(pl.repeat(name, pl.len(), dtype=pl.String).alias(column), pl.all())
        for name, table in tables.items()
    )
    return pl.concat(named, how="vertical_relaxed")


def stacked_by_name(column: str, parts: Mapping[str, Mapping[str, pl.DataFrame]]) -> dict[str, pl.DataFrame]:
    """`stacked_tables` for each table that the first part has."""
    names = next(iter(parts.values()))
    return {name: stacked_tables(column, {part: own[name] for part, own in parts.items()}) for name in names}


def rows_table(kept: int, left_out: Mapping[str, int]) -> pl.DataFrame:
    """What became of each row: those kept, and then the reasons for the others, commonest first."""
    others = sorted(((reason, count) for reason, count in left_out.items() if count), key=lambda row: (-row[1], row[0]))
    return pl.DataFrame([("kept", kept), *others], {"outcome": pl.String, "count": pl.Int64}, orient="row")


@dataclass(frozen=True)
class Input:
    """A table that was read, and the hash of its bytes."""

    name: str
    sha256: str


class LazyCharts(Mapping[str, Chart]):
    """Charts by name, drawn on first use so that printing a result never loads Altair."""

    def __init__(self, draw: Callable[[], Mapping[str, Chart]] = dict) -> None:
        self._draw = draw

    @cached_property
    def _charts(self) -> Mapping[str, Chart]:
        return self._draw()

    def __getitem__(self, name: str) -> Chart:
        return self._charts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._charts)

    def __len__(self) -> int:
        return len(self._charts)

    def __repr__(self) -> str:
        return f"Charts: {listing([repr(name) for name in self], 30)}" if self else "No charts"

    def __reduce__(self) -> tuple[Any, ...]:
        # The function that draws is often a closure, so a pickle holds the drawn charts in its place.
        return LazyCharts, (dict(self).copy,)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)


def provenance(
    analysis: str, settings: Mapping[str, Any], inputs: Sequence[Input], seed: int | None = None
) -> dict[str, Any]:
    """What someone needs in order to repeat an analysis."""
    return {
        "format": RESULT_FORMAT,
        "version": VERSION,
        "analysis": analysis,
        "settings": dict(settings),
        "seed": seed,
        "inputs": [asdict(item) for item in inputs],
    }


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """An answer in words, with the tables, charts and checks behind it.

    Args:
        title: The heading of the page.
        summary: The answer, with one paragraph a line.
        tables: The tables, by name.
        checks: The tests of the data and the fit.
        provenance: What someone needs in order to repeat the analysis.
        charts: The charts, by name.
        captions: A description of each table, in the order in which a report shows them.
        printed: The names of the tables that the command line prints.
        methods: A paragraph on the method.
        credit: The source of the data.
        about_suicide: Whether the output gives the crisis line.
        simulated: Whether the data are simulated.
        beside: For a chart, the tables that a report shows right after it.
        columns: Labels and formats, under a column's name, or under `table.column` for one table alone.
        footnote: What is counted and which periods are not whole, for a chart or table that is seen without its page.
        page: Makes a page in place of the usual report, given its title and the address of an index to link back to.
        files: More files for the output folder.
        opening: The first paragraphs of `summary`, which say how the input was read and what its audit found.

    Example:
        >>> import firearmstats as fs
        >>> result = fs.explore_incidents(since=2012, through=2013)
        >>> result.tables["periods"].height
        2
    """

    title: str
    summary: str
    tables: Mapping[str, pl.DataFrame]
    checks: tuple[Check, ...]
    provenance: Mapping[str, Any]
    charts: Mapping[str, Chart] = field(default_factory=LazyCharts)
    captions: Mapping[str, str] = field(default_factory=dict)
    printed: tuple[str, ...] = ()
    methods: str = ""
    credit: str = ""
    about_suicide: bool = False
    simulated: bool = False
    beside: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    columns: Mapping[str, Column] = field(default_factory=dict)
    footnote: str = ""
    page: Callable[[str, str | None], str] | None = None
    files: Mapping[str, bytes] = field(default_factory=dict)
    opening: tuple[str, ...] = ()

    @property
    def paragraphs(self) -> list[str]:
        """The paragraphs of `summary` after its opening. The first is the answer."""
        return self.summary.split("\n")[len(self.opening) :]

    @property
    def small_print(self) -> list[str]:
        """The sentences that let a chart or a table stand alone."""
        inputs = [item["name"] for item in self.provenance.get("inputs", ())]
        source = self.credit or (f"Data: {listing(inputs)}." if inputs else "")
        lines = ["Simulated data, not real people or events." * self.simulated, self.footnote, source]
        return [printable(line) for line in lines if line]

    def columns_of(self, table: str) -> dict[str, Column]:
        """Give the labels and formats that apply to a table.

        Args:
            table: The table's name.

        Returns:
            The declaration of each column that has one. A `period` is shown with its `mark`, and without its `date`.

        Example:
            >>> import firearmstats as fs
            >>> fs.find_changes().columns_of("models")["probability"].format
            'probability'
        """
        names = self.tables[table].columns
        repeats = "period" in names and self.tables[table].schema.get("date") == pl.Date
        declared = {"date": Column(shown=not repeats), "period": _MARKED_PERIOD, **self.columns}
        found = {name: declared.get(f"{table}.{name}") or declared.get(name) for name in names}
        return {name: column for name, column in found.items() if column}

    def to_pandas(self, table: str) -> pd.DataFrame:
        """Give one of the tables as a pandas frame.

        Args:
            table: The table's name, which is a key of `tables`.

        Returns:
            A copy of the table. Dates are datetimes, and an unknown number is NaN.

        Example:
            >>> import firearmstats as fs
            >>> fs.find_changes().to_pandas("counts")["date"].dt.year.tolist()[:2]
            [1982, 1983]
        """
        require_choice("table", table, self.tables)
        return pandas_frame(self.tables[table])

    def plot(self, chart: str | None = None) -> alt.VConcatChart:
        """Give a chart as it is exported, with what is counted and its source under it.

        Args:
            chart: The chart's name, which is a key of `charts`. By default it is the first.

        Returns:
            An Altair chart, which a notebook shows and whose `save` writes SVG or PNG.

        Example:
            >>> import firearmstats as fs
            >>> fs.find_changes().plot().save("rate.svg")
        """
        from firearmstats.report.page import plotted

        if not self.charts:
            raise InputError("This result has no charts. JSON does not hold them, but a pickle does.")
        name = next(iter(self.charts)) if chart is None else chart
        require_choice("chart", name, self.charts)
        return plotted(self, name)

    def _presentation(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _STORED_AS_THEY_ARE} | {
            "opening": len(self.opening),
            "printed": self.printed,
            "beside": self.beside,
            "types": {name: {own.name: str(own.dtype) for own in table} for name, table in self.tables.items()},
            "columns": {name: asdict(column) for name, column in self.columns.items()},
            "leads": [at for at, check in enumerate(self.checks) if check.leads],
            "quiet": [at for at, check in enumerate(self.checks) if check.quiet],
        }

    def to_json(self) -> str:
        """Write the result as strict JSON, in which an unknown value is null.

        Returns:
            An object with `summary`, `tables`, `checks` and `provenance`. The charts are not in it.

        Example:
            >>> import json, firearmstats as fs
            >>> list(json.loads(fs.find_changes().to_json()))
            ['summary', 'tables', 'checks', 'provenance']
        """
        tables = ", ".join(f"{json.dumps(name)}: {table.write_json()}" for name, table in self.tables.items())
        checks = [{"name": check.name, "passed": check.passed, "message": check.message} for check in self.checks]
        rest = {"checks": checks, "provenance": {**self.provenance, _PRESENTATION: self._presentation()}}
        return (
            f'{{"summary": {json.dumps(self.summary)}, "tables": {{{tables}}}, {json.dumps(rest, allow_nan=False)[1:]}'
        )

    @staticmethod
    def from_json(text: str | bytes) -> Result:
        """Read what `to_json`, `--json` or `result.json` holds.

        Args:
            text: The JSON itself.

        Returns:
            The result, without its charts. Its tables have the types that they had.

        Example:
            >>> import firearmstats as fs
            >>> fs.Result.from_json(fs.find_changes().to_json()).tables["counts"]["date"].dtype
            Date
        """
        try:
            stored = json.loads(text)
            newer = stored["provenance"]["format"] > RESULT_FORMAT
            if not newer:
                return _restored(stored)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, pl.exceptions.PolarsError) as error:
            raise InputError("This is not a result's JSON. Give the whole text of a result.json.") from error
        raise InputError("This result was written by a newer firearmstats. Upgrade to read it.")

    def _for_python(self, text: str) -> str:
        return reworded(text, as_keyword, [item["name"] for item in self.provenance.get("inputs", ())])

    def __repr__(self) -> str:
        failed = (f"Check failed: {check.message}" for check in self.checks if check.printed and check.passed is False)
        return self._for_python("\n".join([self.summary, *failed]))

    def _repr_html_(self) -> str:
        from firearmstats.report.page import notebook_html

        return notebook_html(worded(self, self._for_python))


def worded(result: Result, words: Callable[[str], str]) -> Result:
    """Give a result whose summary and checks are in a front end's own terms."""
    checks = tuple(replace(check, message=words(check.message)) for check in result.checks)
    return replace(result, summary=words(result.summary), opening=tuple(map(words, result.opening)), checks=checks)


def _restored(stored: dict[str, Any]) -> Result:
    """Make a result of parsed JSON. That of version 0.2.0 has no presentation, so every table is shown plainly."""
    plain = {
        "title": capitalised(stored["provenance"]["analysis"]),
        "captions": {name: capitalised(name.replace("_", " ")) for name in stored["tables"]},
        "about_suicide": "suicide" in stored["summary"].lower(),
    }
    shown = stored["provenance"].pop(_PRESENTATION, plain)
    types = shown.get("types", {})
    return Result(
        summary=stored["summary"],
        tables={name: typed_table(rows, types.get(name, {})) for name, rows in stored["tables"].items()},
        checks=tuple(
            Check(**check, leads=at in shown.get("leads", ()), quiet=at in shown.get("quiet", ()))
            for at, check in enumerate(stored["checks"])
        ),
        provenance=stored["provenance"],
        opening=tuple(stored["summary"].split("\n")[: shown.get("opening", 0)]),
        printed=tuple(shown.get("printed", ())),
        beside={chart: tuple(tables) for chart, tables in shown.get("beside", {}).items()},
        columns={
            name: Column(**own | {"joins": tuple(own["joins"])}) for name, own in shown.get("columns", {}).items()
        },
        **{name: shown[name] for name in _STORED_AS_THEY_ARE if name in shown},
    )

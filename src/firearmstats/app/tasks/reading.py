"""Read the user's files, and find what the page shows of them and what its menus offer."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

import fastexcel
import polars as pl

from firearmstats.app.notices import in_app_terms, lines_of
from firearmstats.app.tasks.obstacles import obstacles
from firearmstats.core import progress
from firearmstats.core.errors import InputError
from firearmstats.core.result import Result
from firearmstats.incidents.api import read_incidents
from firearmstats.incidents.audit.totals import BLANK
from firearmstats.incidents.counting.measures import usual_measures
from firearmstats.incidents.counting.selection import resolve_column
from firearmstats.incidents.dataset import Dataset
from firearmstats.incidents.inspection import reading_table, saved_reading
from firearmstats.incidents.outcomes import kept_rows, own_columns
from firearmstats.incidents.reading.format import CALENDARS, MEASURE, ROLES, SHARES, SILENT, SPLITS, TRUSTS
from firearmstats.incidents.reading.known import sources
from firearmstats.incidents.reading.shape import header_score
from firearmstats.incidents.settings import Options
from firearmstats.policy.laws.choices import list_laws
from firearmstats.report.images import picture
from firearmstats.report.page import plotted
from firearmstats.tables.reading import Table, read_table

_ROWS_SHOWN = 5
_LONGEST_CELL = 60
_MOST_COLUMNS = 300
_MOST_TICKS = 120
"""A column with more values than this is filtered by typing them."""
_MOST_VALUES = 4000
_MOST_SUGGESTIONS = 8000
"""In all the columns that are typed. A page with many more stalls while it is drawn."""

Found = Iterator[dict[str, Any]]


def _first_rows(table: Table, columns: list[str]) -> dict[str, Any]:
    """The top of a file, and the menus with which its reading is corrected."""
    cells = table.cells[:_ROWS_SHOWN, :_MOST_COLUMNS]
    sheets = table.sheets
    with suppress(fastexcel.FastExcelError):
        sheets = sheets and fastexcel.read_excel(table.origin.name).sheet_names
    return {
        "file": table.origin.name,
        "header": cells.columns,
        "rows": [[(cell or "")[:_LONGEST_CELL] for cell in row] for row in cells.rows()],
        "columns": columns[:_MOST_COLUMNS],
        "roles": ROLES,
        "kinds": (SPLITS, SHARES, MEASURE),
        "reading_menus": {"source": list(sources()), "sheet": sheets, "calendar": CALENDARS, "trust": TRUSTS},
    }


def _used_columns(data: Dataset) -> set[str]:
    """The columns of a list that its first rows show until the rest are asked for. Those may name a perpetrator."""
    return {column for role, own in data.parts[0].roles.items() if role != "name" for column in own}


def _values(column: pl.Series) -> list[str] | None:
    """A column's values, if they are few enough to choose from."""
    if column.head(2 * _MOST_VALUES).n_unique() > _MOST_VALUES:
        return None
    values = column.unique().head(_MOST_VALUES + 1).cast(pl.String).fill_null(BLANK).to_list()
    if len(values) > _MOST_VALUES or any(len(value) > 200 for value in values):
        return None
    return sorted(values, key=lambda value: (value.zfill(20) if value.isdecimal() else value).casefold())


def _within_budget(values: dict[str, list[str] | None], keys: Collection[str]) -> dict[str, list[str] | None]:
    """Keep the long lists of values while they fit a page: those of keys first, and then the shortest."""
    long = {name: len(own) for name, own in values.items() if own and len(own) > _MOST_TICKS}
    ranked = sorted(long, key=lambda name: (name not in keys, long[name]))
    totals = accumulate(long[name] for name in ranked)
    return values | {name: None for name, total in zip(ranked, totals, strict=True) if total > _MOST_SUGGESTIONS}


def _choices(data: Dataset) -> dict[str, Any]:
    """What the form of a question offers from the file."""
    rows = kept_rows(data.frame)
    columns = own_columns(rows)[:_MOST_COLUMNS]
    if "@state" in rows.columns and "state" not in map(str.casefold, columns):
        columns.insert(0, "state")
    values = _within_budget({name: _values(rows[resolve_column(rows, name)]) for name in columns}, data.reading.keys)
    groups = [name for name in columns if name in data.reading.keys or 1 < len(values[name] or ()) <= _MOST_TICKS]
    years = [str(year) for year in rows["@day"].unique().cast(pl.Date).dt.year().drop_nulls().unique().sort()]
    usual = [] if data.reading.row == "rate" else [measure.name for measure in usual_measures(data)[1]]
    casualties = ["victims"] * ({"killed", "injured"} <= set(usual))
    states = _values(rows["@state"]) if "@state" in rows.columns else None
    levels = [value for name in data.reading.keys or groups for value in values.get(name) or ()]
    roles = [name for name in usual if name in ("incidents", "killed", "injured", "victims", "people")]
    return {
        # The command line cannot filter by a column whose name holds its own signs.
        "filters": {name: own for name, own in values.items() if "=" not in name and not name.endswith("!")},
        "most_ticks": _MOST_TICKS,
        "menus": {
            "measure": list(dict.fromkeys([*roles, *casualties, *(data.reading.measures or ()), *columns])),
            "by": list(dict.fromkeys([*groups, *columns])),
            "adjust_for": columns,
        },
        "hints": dict.fromkeys(("since", "through", "from_", "start", "repealed"), years)
        | {"population": ["us", "none", *columns], "unit": states or [], "compare": levels[:_MOST_VALUES]},
    }


def _audit(explored: Result, names: Sequence[str]) -> dict[str, Any]:
    findings = sorted((check for check in explored.checks if not check.passed), key=lambda check: check.passed is None)
    return {
        "paragraphs": [in_app_terms(paragraph, names) for paragraph in explored.paragraphs],
        "findings": [(check.passed, lines_of(check.message, names)) for check in findings],
        "about_suicide": explored.about_suicide,
    }


def _chart(explored: Result) -> dict[str, Any]:
    name = next(iter(explored.charts), None)
    drawn = picture(plotted(explored, name)) if name else None
    return {"chart": drawn and {"wide": drawn.wide, "narrow": drawn.narrow, "description": drawn.description}}


def read(files: Sequence[str], options: dict[str, Any]) -> Found:
    """Give the reading first, then its chart, and then what can be asked."""
    progress.say("Reading")
    try:
        incidents = read_incidents(*files, **options)
    except InputError:
        # The menus that put a reading right need the file's columns.
        with suppress(InputError, IndexError):
            table = read_table(files[0], header_score(SILENT), options.get("sheet"))
            yield _first_rows(table, table.cells.columns)
        raise
    data = incidents.data
    columns = list(dict.fromkeys(name for part in data.parts for name in part.stack.columns))
    found = _first_rows(next(iter(data.parts[0].stack.tables.values())), columns) | {
        "sentence": incidents.reading,
        "reasons": [(role, column, in_app_terms(why, files)) for role, column, why in reading_table(data).rows()],
        "read_as": {role: " + ".join(own) for role, own in data.parts[0].roles.items()},
        "keys": dict(data.reading.keys),
        "used": () if data.reading.is_table else _used_columns(data),
        "unlike": len(data.parts) > 1,
        "toml": saved_reading(data),
    }
    try:
        explored = incidents.explore()
    except InputError as error:
        yield found | {"findings": [(False, lines_of(error.message, error.verbatim))]}
    else:
        yield found | _audit(explored, files)
        progress.say("Drawing")
        yield _chart(explored)
    progress.say("Finding what can be asked")
    # Where the file has several columns of counts, the page asks for one. Any of them shows what can be asked.
    rivals = [] if data.reading.row == "rate" or usual_measures(data)[1] else list(data.reading.measures or ())
    counting: Options = {"measure": rivals[0]} if rivals else {}
    yield _choices(data) | {"rivals": rivals, "obstacles": obstacles(incidents, counting)}


def laws(file: str) -> Found:
    """List the laws of a file."""
    progress.say("Reading the laws")
    listed = list_laws(file)
    names = listed.tables["laws"]["law"].to_list()
    yield {"sentence": listed.opening[0], "menus": {"law": names, "other_laws": names}}

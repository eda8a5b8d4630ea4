"""`inspect_file`: what does this file hold, and why is it read that way?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Unpack

import polars as pl

from firearmstats.core.result import Result
from firearmstats.core.settings import spelled_out
from firearmstats.core.storage.writing import write_file
from firearmstats.incidents.api import read_incidents
from firearmstats.incidents.dataset import Dataset
from firearmstats.incidents.exploring import ROWS_CAPTION
from firearmstats.incidents.reading.format import MEASURE, ROLES, SHARES, SPLITS, UNDECIDED, Reading, reading_text
from firearmstats.incidents.reading.known import sources
from firearmstats.incidents.reading.quantities import outcome_words
from firearmstats.incidents.settings import ReadingOptions
from firearmstats.tables.reading import TableLike

_KEY_REASONS = {
    SPLITS: "It tells the rows of a period apart, and splits the population.",
    SHARES: "It tells the rows of a period apart, and its groups share one population.",
    MEASURE: "It names different measures, which are not added up.",
    UNDECIDED: "It tells the rows of a period apart. Whether it splits the population is not known.",
}
_ROWS = {"incident": "an incident", "person": "a person", "count": "a period's count", "rate": "a period's rate"}
_ALWAYS_SAVED = ("source", "row", "columns", "keys")


def reading_table(data: Dataset) -> pl.DataFrame:
    """Each column's role, with the reason for it."""
    reading = data.reading
    rows: list[tuple[str, str | None, str]] = [("row", None, f"Each row is {_ROWS[str(reading.row)]}.")]
    for part in data.parts:
        rows += [(role, " + ".join(part.roles[role]), part.reasons[role]) for role in ROLES if role in part.roles]
    rows += [("key", name, _KEY_REASONS[kind]) for name, kind in reading.keys.items()]
    rows += [("measure", name, "It holds counts too. Choose it with --measure.") for name in reading.measures or ()]
    rows += [
        ("covariate", name, "It holds other numbers, which are carried along.") for name in reading.covariates or ()
    ]
    return pl.DataFrame(list(dict.fromkeys(rows)), dict.fromkeys(("role", "column", "reason"), pl.String), orient="row")


def _to_save(data: Dataset) -> Reading:
    """The reading without what its source or the files' footers say anyway, so that it suits the next export too."""
    reading, first = data.reading, data.parts[0]
    source = (
        sources()
        .get(str(reading.source), Reading())
        .under(Reading(counted=first.footer.counted, absent=first.footer.absent))
    )
    said = {
        name: value for name, value in reading.said().items() if name in _ALWAYS_SAVED or value != getattr(source, name)
    }
    names = {
        role: tuple(
            dict.fromkeys(str(part.reading.columns[role]) for part in data.parts if role in part.reading.columns)
        )
        for role in ROLES
    }
    in_all = {role for role in ROLES if all(role in part.reading.columns for part in data.parts)}
    said["columns"] = {role: own[0] if len(own) == 1 and role in in_all else own for role, own in names.items() if own}
    if reading.row == "person" and "killed" in first.roles and not reading.values:
        meanings = outcome_words(first.frame[first.roles["killed"][0]], {})
        said["values"] = {
            outcome: tuple(word for word in meanings if meanings[word] == outcome) for outcome in ("killed", "injured")
        }
    return Reading(**said)


def saved_reading(data: Dataset) -> str:
    """The TOML text that `inspect_file` saves."""
    return reading_text(_to_save(data), data.parts[0].reasons)


@spelled_out
def inspect_file(
    *tables: TableLike | Sequence[TableLike], save: str | PathLike[str] | None = None, **options: Unpack[ReadingOptions]
) -> Result:
    """Say how files are read and why, and what their audit finds.

    Args:
        tables: Lists of incidents or people, or tables of counts or rates.
        save: Write the reading to this TOML file, which can be edited and given as `reading`.

    Returns:
        A result whose table `reading` gives each column's role and the reason for it, with the audit's checks.

    Example:
        >>> import io
        >>> import firearmstats as fs
        >>> file = io.StringIO("date,killed\\n2020-01-05,1\\n2020-02-09,4\\n")
        >>> fs.inspect_file(file, save="reading.toml").tables["reading"]["role"].to_list()
        ['row', 'date', 'killed']
    """
    incidents = read_incidents(*tables, **options)
    data, explored = incidents.data, incidents.explore()
    summary = explored.summary
    if save is not None:
        text = saved_reading(data)
        write_file(Path(save).expanduser(), text.encode(), {origin.sha256 for origin in data.inputs}, kind="inspect")
        summary += f"\nThe reading is saved as {Path(save).name}. Edit it, and pass it to --reading."
    return replace(
        explored,
        title=f"How {data.title} is read",
        summary=summary,
        tables={"reading": reading_table(data), "rows": explored.tables["rows"]},
        provenance={**explored.provenance, "analysis": "inspect"},
        captions={"reading": "The role of each column", "rows": ROWS_CAPTION},
        printed=("reading", "rows"),
    )

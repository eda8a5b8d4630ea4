"""Checks on what reading turned up."""

import re
from collections.abc import Sequence

import polars as pl

from firearmstats.core.result import Check
from firearmstats.core.wording import listing, plural
from firearmstats.incidents import outcomes
from firearmstats.incidents.records import Records
from firearmstats.tables.numbers import SUPPRESSED

_ROW_CHECKS = {
    outcomes.REPEAT: ("repeated rows", False, "Repeated incidents or totals (duplicates) are counted once"),
    outcomes.EMPTY: ("empty rows", None, "Empty rows are skipped"),
    outcomes.NO_DATE: ("missing dates", False, "Rows with no date are left out, so totals are a lower bound"),
    outcomes.VAGUE_DATE: ("vague dates", False, "Rows dated too vaguely for these periods are left out"),
    outcomes.UNKNOWN_DEATHS: (
        "unknown deaths",
        False,
        "Rows that may or may not reach the number killed are left out",
    ),
    outcomes.OVERLAP: (
        "overlapping files",
        True,
        "Rows that are also in a newer file are counted once, from that file",
    ),
    outcomes.SUPERSEDED: (
        "revised rows",
        None,
        "Rows that the newer file has dropped or redated are left out",
    ),
}


def row_checks(frame: pl.DataFrame, files: Sequence[Records]) -> list[Check]:
    """One check for each reason that rows were left out without the user's asking."""
    left_out = frame.filter(pl.col("@outcome").is_in(list(_ROW_CHECKS))).select("@outcome", "@file", "@row")
    reasons = left_out.partition_by("@outcome", as_dict=True)
    checks = []
    for reason, (name, passed, sentence) in _ROW_CHECKS.items():
        if (rows := reasons.get((reason,))) is None:
            continue
        places = [
            f"{files[file].origin.name}, {'row' if part.height == 1 else 'rows'} {listing(part['@row'].to_list())}"
            for (file,), part in rows.partition_by("@file", as_dict=True, maintain_order=True).items()
        ]
        # Empty rows are harmless alone, but beside repeats they are one more sign of damage.
        damaged = reason == outcomes.EMPTY and (outcomes.REPEAT,) in reasons
        advice = " Check them in the file." if passed is False else ""
        message = f"{sentence}: {plural(rows.height, 'row')} ({'; '.join(places)}).{advice}"
        checks.append(Check(name, False if damaged else passed, message))
    return checks


def swapped_message(records: Records) -> str:
    return (
        f"Day and month look swapped in at least {plural(len(records.swapped_rows), 'date')} of "
        f"{records.origin.name} (rows {listing(records.swapped_rows)}), as happens in a spreadsheet. "
        "Whole years are unaffected; for anything finer, get a fresh copy."
    )


def hides_suppressed_rows(records: Records) -> bool:
    """CDC WONDER says so in the notes at the foot of an export."""
    notes = records.frame.filter(pl.col("@outcome") == outcomes.NOTE).select(pl.exclude("^@.*$"))
    text = " ".join(cell for row in notes.rows() for cell in row if cell)
    return bool(records.labels and re.search(r"(?i)show suppressed: false|rows with suppressed \w+ are hidden", text))


def suppressed_cells(records: Records) -> int:
    columns = [column for role in ("count", "killed", "injured") for column in records.roles.get(role, ())]
    if records.native is None:
        return 0
    return sum(int(records.table.cells[column].str.contains(SUPPRESSED).sum()) for column in columns)


def file_checks(files: Sequence[Records]) -> list[Check]:
    first = files[0]
    kind = f"counts by {first.native.period}" if first.native else "a list of events, one a row"
    used = [
        f"{role} from {' + '.join(map(repr, first.roles[role]))}"
        for role in ("count", "killed", "injured")
        if role in first.roles
    ]
    sheet = f", sheet {first.table.sheets[0]!r}," if first.table.sheets else ""
    columns = f", with {listing(used)}" if used else ""
    checks = [Check("source", True, f"Read {first.source.title}{sheet} as {kind}{columns}.")]
    if first.roles.get("killed", [""])[0].casefold().replace("_", " ") == "total number of fatalities":
        message = "This copy lacks the columns for victims alone, so killed includes shooters. Get the full file."
        checks.append(Check("victims", False, message))
    for records in files:
        dates = records.dates
        if dates.order:
            doubt = (
                ""
                if dates.order_shown
                else " Each could be read either way; if that is wrong, write them as 2012-12-14."
            )
            checks.append(
                Check(
                    "date order",
                    dates.order_shown,
                    f"Dates in {records.origin.name} were read {dates.order}.{doubt}",
                )
            )
        if records.swapped_rows:
            checks.append(Check("swapped dates", False, swapped_message(records)))
    if any(map(hides_suppressed_rows, files)):
        message = (
            "The export hides suppressed rows (under 10 deaths), so totals are a lower bound. Export fewer groupings."
        )
        checks.append(Check("suppressed rows", False, message))
    if cells := sum(map(suppressed_cells, files)):
        message = f"{plural(cells, 'suppressed count')} stay unknown, so totals that include them are a lower bound."
        checks.append(Check("suppressed counts", False, message))
    return checks

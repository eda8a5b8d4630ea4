"""Rows that stand twice in one file.

Identical rows can be real: two victims of one shooting, or two shootings on one day. So a row is a repeat only on
evidence: it has another row's id or name, its details are too particular to recur, or it lies in a pasted stretch.
"""

import re

import numpy as np
import polars as pl

from firearmstats.core.arrays import Flags, Integers, runs_of
from firearmstats.core.errors import InputError
from firearmstats.core.result import Check
from firearmstats.core.wording import listing, plural
from firearmstats.incidents import outcomes
from firearmstats.incidents.outcomes import IS_KEPT, kept_rows, leave_out
from firearmstats.incidents.reading import vocabulary
from firearmstats.incidents.reading.records import Records

_NO_NAME = r"(?i)unknown|unidentified|withheld|released|\bdoe\b|^n/?a$|^tk|unnamed|juvenile|^(fe)?male$"
_ROW_NUMBERS = re.compile(r"(?i)column 1|unnamed: 0|object_?id_?\d?|[of]id|_id|index_?|row[ _]?(id|no|num|number)?")
"""The names under which R, pandas and data portals save row numbers, which differ even where rows repeat."""
_BY_CHANCE = 1e-4


def _later(*columns: str | pl.Expr) -> pl.Expr:
    """Whether an earlier kept row of the same file and day has these values too."""
    named = dict.fromkeys(column for column in columns if isinstance(column, str))
    computed = [column for column in columns if not isinstance(column, str)]
    return ~pl.struct("@file", "@day", "@outcome", *named, *computed).hash().is_first_distinct()


def _content(records: Records) -> list[str]:
    """The columns in which a repeat is the same as its original."""
    return [name for name in records.stack.columns if not _ROW_NUMBERS.fullmatch(name)] or records.stack.columns


def _longest_run(flags: Flags) -> slice:
    runs = runs_of(flags)
    if not len(runs):
        return slice(0, 0)
    start, stop = runs[np.argmax(runs[:, 1] - runs[:, 0])]
    return slice(int(start), int(stop))


def _pasted_run(copies: Integers, days: Integers, times: int) -> slice | None:
    """A run of rows whose numbers of copies are all multiples of `times`, if chance would not give one so long."""
    divisible = copies % times == 0
    run = _longest_run(divisible)
    length = run.stop - run.start
    chance = np.clip((divisible.sum() - length + 1) / (len(copies) - length + 2), 0.05, 1 / times)
    # Rows of one day may be of one incident, and so are weaker evidence.
    trials = max(len(np.unique(days[run])), length / 4)
    return run if len(copies) * chance**trials < _BY_CHANCE else None


def _pasted(rows: pl.DataFrame, has_details: bool) -> pl.Series:
    """Whether each row is a copy in a stretch that was pasted in again, whether or not the file was sorted after."""
    content = rows["@content"].to_numpy()
    by_content = rows["@content"].arg_sort().to_numpy().astype(np.int64)
    starts = np.flatnonzero(np.r_[True, np.diff(content[by_content]) != 0])
    first, last = np.minimum.reduceat(by_content, starts), np.maximum.reduceat(by_content, starts)
    as_listed = np.argsort(first)
    found = np.diff(np.r_[starts, len(content)])[as_listed]
    scattered = (last - first)[as_listed] >= found
    days = rows["@day"].to_numpy()[first[as_listed]]
    copies = found.copy()
    for order in (np.arange(len(copies)), np.argsort(days, kind="stable")):
        for times in (2, 3, 5):
            while run := _pasted_run(copies[order], days[order], times):
                inside = order[run]
                if scattered[inside].mean() < 0.5 and not (has_details and np.median(copies[inside]) == times):
                    break
                copies[inside] //= times
    if (copies == found).all():
        return pl.repeat(False, rows.height, eager=True)
    allowed = pl.col("@content").replace_strict(content[first[as_listed]], copies)
    return rows.select(pl.int_range(pl.len()).over("@content") >= allowed).to_series()


def _identical_rows(frame: pl.DataFrame, records: Records) -> tuple[pl.DataFrame, list[Check]]:
    columns = _content(records)
    rows = frame.filter(IS_KEPT).select("@day", pl.struct("@file", *columns).hash().alias("@content"))
    if rows["@content"].n_unique() == rows.height:
        return frame, []
    dated_by = {name for role in ("date", "year", "month", "day") for name in records.roles.get(role, ())}
    details = [name for name in columns if name not in dated_by]
    sample = frame.filter(IS_KEPT).head(5000).unique(columns)
    variety = sample.select(details).n_unique() if details else 1
    kept = frame.select(IS_KEPT).to_series()
    pasted = kept.clone().scatter(kept.arg_true(), _pasted(rows, variety > 1))
    frame = leave_out(frame, pasted, outcomes.REPEAT)
    if variety < max(20, 0.9 * sample.height) or (records.reading.row == "person" and "id" in records.roles):
        return frame, []
    # Rows of different days show how often details recur, and so how many pairs on one day would match by chance.
    by_chance = (sample.height - variety + 1) / sample["@day"].n_unique()
    if records.reading.row == "incident" and "@killed" in frame.columns and by_chance < 0.01:
        return leave_out(frame, _later(*columns), outcomes.REPEAT), []
    again = frame.filter(IS_KEPT & _later(*columns))["@row"].to_list()
    if not again:
        return frame, []
    message = (
        f"{records.stack.name} has {plural(len(again), 'row')} the same as an earlier one (rows {listing(again)}). "
        "They are counted, as they may be other victims of one incident. If they are repeats, remove them."
    )
    return frame, [Check("identical rows", None, message)]


def _people_twice(frame: pl.DataFrame, records: Records) -> pl.DataFrame:
    """One person's id on one day, or one name with every other detail the same."""
    own_id = records.roles.get("person", [])
    if own_id:
        named = ~pl.col(own_id[0]).str.contains(_NO_NAME)
        frame = leave_out(frame, _later(*own_id, *records.roles.get("id", ())) & named, outcomes.REPEAT)
    if "name" in records.roles:
        name = pl.col(records.roles["name"][0])
        real = ~name.str.contains(_NO_NAME) & (pl.col("@day").n_unique().over(name) <= 3)
        details = [column for column in records.stack.columns if column not in own_id]
        frame = leave_out(frame, _later(*details) & real, outcomes.REPEAT)
    return frame


def _incidents_twice(frame: pl.DataFrame, records: Records) -> pl.DataFrame:
    """An incident has one row, though the file may have one for each shooter."""
    if "@incident" not in frame.columns:
        if "name" not in records.roles:
            return frame
        name = pl.col(records.roles["name"][0])
        return leave_out(frame, _later(name.str.to_lowercase()) & name.is_not_null(), outcomes.REPEAT)
    if not frame.select((IS_KEPT & _later("@incident")).any()).item():
        return frame
    frame = leave_out(frame, _later(*records.stack.columns, "@incident"), outcomes.REPEAT)
    if "@age" in frame.columns:
        frame = frame.with_columns(pl.col("@age").mean().over("@file", "@day", "@incident", "@outcome"))
    return leave_out(frame, _later("@incident"), outcomes.SAME_INCIDENT)


def _without_flagged(records: Records) -> pl.DataFrame:
    """A file may itself say which of its rows are duplicates."""
    frame = records.frame
    for name in vocabulary.DUPLICATE.candidates(records.stack.columns):
        frame = leave_out(frame, pl.col(name).str.to_lowercase().str.contains(vocabulary.YES), outcomes.REPEAT)
    return frame


def without_repeated_events(records: Records) -> tuple[pl.DataFrame, list[Check]]:
    """The records of a list, with each incident and each person once."""
    if "repeats" in records.reading.trust:
        return records.frame, []
    once = _people_twice if records.reading.row == "person" else _incidents_twice
    frame = once(_without_flagged(records), records)
    own_id = records.roles.get("id" if records.reading.row == "incident" else "person", ())
    if not all(map(_ROW_NUMBERS.fullmatch, own_id)):
        return frame, []
    return _identical_rows(frame, records)


def without_repeated_counts(frame: pl.DataFrame, records: Records) -> pl.DataFrame:
    """A period's total stands once. Rows dated by day may be tallies that add up, so those go by the rule for lists."""
    keys = list(records.reading.keys)
    if "repeats" in records.reading.trust or not frame.select((IS_KEPT & _later(*keys)).any()).item():
        return frame
    columns = _content(records)
    if records.calendar.period == "day":
        return _identical_rows(frame, records)[0]
    frame = leave_out(frame, _later(*columns), outcomes.REPEAT)
    cell = pl.struct("@file", "@day", *keys).hash()
    twice = kept_rows(frame).filter(cell.is_duplicated()).filter(cell == cell.first())
    if twice.height:
        raise InputError(
            f"{records.stack.tables[twice['@file'][0]].origin.name}: rows {listing(twice['@row'].to_list())} give "
            "different counts for one period. If a column tells them apart, name it with --key NAME=splits. If each "
            "row is an event, pass --layout events. To add them up, pass --trust repeats."
        )
    return frame

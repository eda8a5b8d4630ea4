"""All the rows of some files under one reading, after the part of the audit that no selection changes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from firearmstats.core.errors import Cell, InputError
from firearmstats.core.result import Check, Input
from firearmstats.core.wording import listing, printable
from firearmstats.counts.periods import Calendar
from firearmstats.incidents import outcomes
from firearmstats.incidents.audit.findings import swapped_checks, without_impossible_dates
from firearmstats.incidents.audit.overlap import without_shared_counts, without_shared_events
from firearmstats.incidents.audit.repeats import without_repeated_counts, without_repeated_events
from firearmstats.incidents.audit.totals import Sums, find_sums, without_subtotals
from firearmstats.incidents.audit.window import caution
from firearmstats.incidents.outcomes import kept_rows, own_columns
from firearmstats.incidents.reading.footers import Footer, read_footer, with_year
from firearmstats.incidents.reading.format import ABSENCES, QUANTITIES, TIME_ROLES, Reading
from firearmstats.incidents.reading.known import OTHER, recognise, source_named, sources
from firearmstats.incidents.reading.quantities import read_counts
from firearmstats.incidents.reading.records import Records, read_records
from firearmstats.incidents.reading.shape import stacked
from firearmstats.incidents.reading.undated import as_one_period
from firearmstats.incidents.reading.vocabulary import lasting_name
from firearmstats.tables.names import key, words
from firearmstats.tables.reading import Table


@dataclass(frozen=True)
class Dataset:
    frame: pl.DataFrame
    """The columns of `Records`, and in a table `@layout`, which numbers the sets of keys that its files have."""
    parts: tuple[Records, ...]
    inputs: tuple[Input, ...]
    reading: Reading
    """That of the first file, with the keys of all."""
    calendar: Calendar
    footer: Footer
    checks: tuple[Check, ...] = ()
    merged: frozenset[tuple[int, int]] = frozenset()
    """Pairs of files that hold the same records."""

    @property
    def names(self) -> list[str]:
        return [origin.name for origin in self.inputs]

    @property
    def title(self) -> str:
        return self.reading.title or listing(list(dict.fromkeys(self.names)))

    @property
    def main(self) -> str:
        """In a table, the quantity that the audit judges by."""
        held = [f"@{name}" for name in (*QUANTITIES, "rate", "first measure") if f"@{name}" in self.frame.columns]
        return held[0]

    @property
    def population_column(self) -> str | None:
        """A table's own column of populations."""
        named = (name for part in self.parts for name in part.roles.get("population", ()) if name in self.frame.columns)
        return next(named, None) if self.reading.is_table else None

    @cached_property
    def sums(self) -> dict[str, Sums]:
        """For each key of a table, the levels that add up others."""
        trusted = "totals" in self.reading.trust or not self.reading.is_table
        return {} if trusted else find_sums(kept_rows(self.frame), self.reading.keys, self.main)

    def place(self, frame: pl.DataFrame, position: int, column: str) -> Cell:
        """Where a cell of the frame, or of a part of it, stands in its file."""
        return Cell(self.names[frame["@file"][position]], frame["@row"][position], column)


def folded(text: pl.Expr) -> pl.Expr:
    """Labels without the differences of case and spacing."""
    return text.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars(" .")


def one_spelling(column: pl.Series) -> pl.Series:
    """Labels that differ only in case or spacing all take their commonest spelling."""
    spellings = column.drop_nulls().alias("text").value_counts().sort("count", "text", descending=[True, False])
    usual = spellings.select(pl.col("text").first().over(folded(pl.col("text")))).to_series()
    usual = pl.Series([name if name.isprintable() else printable(name) for name in usual], dtype=pl.String)
    return column if usual.equals(spellings["text"]) else column.replace(spellings["text"], usual)


def _read_parts(tables: Sequence[Table], user: Reading) -> list[Records]:
    """Files with the same header and footer are read together, so that small ones lend each other evidence."""
    alike: dict[tuple[str, tuple[str, ...], Footer], dict[int, Table]] = defaultdict(dict)
    for position, table in enumerate(tables):
        source = recognise(table) if user.source is None else source_named(user.source)
        footer = read_footer(table, user.footer or source.footer)
        undated = as_one_period(table, user) if source.source == OTHER else None
        footer = replace(footer, undated=undated is not None)
        alike[str(source.source), tuple(table.cells.columns), footer][position] = undated or with_year(table, footer)
    return [read_records(stacked(own), sources()[source], user, footer) for (source, _, footer), own in alike.items()]


def _kind(part: Records) -> str:
    rows = {"incident": "a list of events", "person": "a list of people"}
    return rows.get(str(part.reading.row)) or f"{part.reading.row}s by {part.calendar.period} {part.remark}".strip()


def _by_year(part: Records) -> bool:
    return part.roles.keys() & TIME_ROLES == {"year"}


def _require_one_kind(parts: Sequence[Records]) -> None:
    first = parts[0]
    for other in parts[1:]:
        names = f"{first.stack.name} and {other.stack.name}"
        if other.reading.source != first.reading.source:
            titles = "; ".join(part.reading.title or "no known source" for part in (first, other))
            raise InputError(
                f"{names} come from different sources ({titles}), which define incidents differently. "
                "Read one at a time, or pass --source if they are the same."
            )
        if first.calendar.pooled > 1 and other.footer.years != first.footer.years:
            raise InputError(f"{names} pool different years. Read one at a time, or export them grouped by Year.")
        if other.reading.row != first.reading.row or other.calendar != first.calendar:
            raise InputError(f"{names} hold {_kind(first)} and {_kind(other)}. Read one at a time, or pass --layout.")
        if not first.reading.is_table and _by_year(first) != _by_year(other) and "overlap" not in first.reading.trust:
            raise InputError(
                f"Of {names}, one has dates and the other only years, so they are unlikely to list the same kind of "
                "event. Give populations to --population and laws to --laws, or pass --trust overlap to add them up."
            )
        queries = [f"{part.footer.counted} {part.footer.scope}".strip() for part in (first, other)]
        by_key = any(lasting_name(name) in map(lasting_name, first.reading.keys) for name, _ in first.footer.limits)
        differ = first.footer.counted != other.footer.counted and first.footer.counted and other.footer.counted
        if differ and not by_key and "overlap" not in first.reading.trust and not _keyed_by_cause(first):
            raise InputError(
                f"{names} count different things ({queries[0]}; {queries[1]}). Read one at a time, or pass "
                "--trust overlap to add them up."
            )


def _same_people_checks(parts: Sequence[Records], trusted: bool) -> list[Check]:
    """Exports of different people may be added up, but not laid end to end: the join would look like a change."""
    keys = {lasting_name(name).rstrip("s") for part in parts for name in part.reading.keys}
    covering: dict[int, set[tuple[str, str]]] = defaultdict(set)
    days = [kept_rows(part.frame)["@day"].unique().to_numpy() for part in parts]
    ends = {int(end) for own in days for end in (own.min(), own.max())}
    for part, own in zip(parts, days, strict=True):
        limits = [item for item in part.footer.limits if lasting_name(item[0]).rstrip("s") not in keys]
        for day in (day for day in ends if own.min() <= day <= own.max()):
            covering[day] |= {(name, label) for name, value in limits for label in value.split("; ")}
    early, late = covering[min(ends)], covering[max(ends)]
    names = listing([part.stack.name for part in parts], 3)
    if differing := {label for _, label in early} ^ {label for _, label in late}:
        message = (
            f"{names} count different people at different times: {listing(sorted(differing), 4)} would be in some "
            "periods only, so a change where the files meet need not be real."
        )
        if not trusted:
            raise InputError(f"{message} Export them alike, or pass --trust overlap if the people are the same.")
        return [caution("different people", message)]
    races = [{name for name, _ in limits if re.search(r"(?i)\brace\b", name)} for limits in (early, late)]
    if ("Race" in races[0]) != ("Race" in races[1]):
        message = (
            f"{names} use bridged race and single race, which differ, so a change where they meet need not be real."
        )
        return [caution("different people", message)]
    return []


def _keyed_by_cause(part: Records) -> bool:
    return any(re.search(r"cause|intent|mechanism", words(name)) for name in part.reading.keys)


def _once_each(part: Records) -> tuple[pl.DataFrame, list[Check]]:
    """A part's rows, with its repeats left out."""
    if not part.reading.is_table:
        return without_repeated_events(part)
    frame, reading = part.frame, part.reading
    if not any(f"@{name}" in frame.columns for name in (*QUANTITIES, "rate")):
        fullest = max(reading.measures or (), key=lambda name: frame[name].count())
        text = frame.select(pl.when(outcomes.IS_KEPT).then(fullest)).to_series()
        frame = frame.hstack(read_counts("@first measure", [text], reading, part.stack.place))
    if "@state" in frame.columns and part.roles.get("state", [""])[0] in reading.keys:
        frame = frame.with_columns(pl.col("@state").alias(part.roles["state"][0]))
    frame = frame.with_columns(one_spelling(frame[name]) for name in reading.keys)
    frame, checks = without_subtotals(frame, () if "totals" in reading.trust else reading.keys)
    return without_repeated_counts(frame, part), checks


def _aligned(parts: Sequence[Records], frames: Sequence[pl.DataFrame]) -> tuple[pl.DataFrame, dict[str, str]]:
    """All parts as one frame, in which a renamed column has its first name; and the keys of all."""
    spelling: dict[str, str] = {}
    layouts: dict[frozenset[str], int] = {}
    keys: dict[str, str] = {}
    renamed = []
    for part, frame in zip(parts, frames, strict=True):
        own = {lasting_name(name): name for name in reversed(own_columns(frame))}
        names = {name: spelling.setdefault(lasting, name) for lasting, name in own.items()}
        own_keys = {names.get(name, name): kind for name, kind in part.reading.keys.items()}
        keys = own_keys | keys
        layout = layouts.setdefault(frozenset(own_keys), len(layouts))
        renamed.append(frame.rename(names).with_columns(pl.lit(layout).alias("@layout")))
    whole = pl.concat(renamed, how="diagonal")
    return whole.with_columns(one_spelling(whole[name]) for name in keys if len(parts) > 1), keys


def _without_overlap(data: Dataset) -> Dataset:
    parts, frame = data.parts, data.frame
    if data.reading.is_table:
        known = data.reading.source != OTHER
        footers = {file: part.footer for part in parts for file in part.stack.tables if known}
        return replace(
            data, frame=without_shared_counts(frame, data.inputs, list(data.reading.keys), data.main, footers)
        )
    details = ["@state"] if "@state" in frame.columns else []
    if data.reading.source == OTHER:
        revisable = (*TIME_ROLES, *QUANTITIES, "state", "id", "person")
        skipped = {lasting_name(name) for part in parts for role in revisable for name in part.roles.get(role, ())}
        in_all = set.intersection(*({*map(lasting_name, part.stack.columns)} for part in parts))
        details += [name for name in own_columns(frame) if lasting_name(name) in in_all - skipped]
    has_ids = all(len(part.roles.get("id", ())) == 1 and key(part.roles["id"][0]) != "column1" for part in parts)
    frame, merged = without_shared_events(frame, data.inputs, details, ["@incident"] if has_ids else [])
    if has_ids:
        # Files that were not merged may use the same numbers for different incidents.
        lists = dict(sorted(merged))
        frame = frame.with_columns(pl.struct("@incident", pl.col("@file").replace(lists)).hash().alias("@incident"))
    return replace(data, frame=frame, merged=frozenset(merged))


def _definition_checks(data: Dataset) -> list[Check]:
    """Some columns of killed count the shooters too."""

    def counts_shooters(part: Records) -> bool:
        column = part.roles.get("killed", [""])[0]
        said = re.search(r"(?<!not )\bincl\w* (the )?(shooter|perp|suspect|offender|gunman)", words(column))
        return bool(said) or (bool(column) and key(column) in map(key, part.reading.with_shooters))

    used = set(kept_rows(data.frame)["@file"].unique()) if len(data.parts) > 1 else {0}
    parts = [part for part in data.parts if used & part.stack.tables.keys()]
    wider = [part for part in parts if counts_shooters(part)]
    if not wider:
        return []
    message = f"In {wider[0].stack.name}, {wider[0].roles['killed'][0]!r} includes shooters"
    if len(wider) == len(parts):
        return [Check("victims", None, f"{message}, so it is not a count of victims alone.")]
    other = next(part for part in parts if not counts_shooters(part))
    advice = (
        "The definitions differ, so do not compare their deaths, or incidents chosen by deaths. Export all years again."
    )
    return [caution("victims", f"{message}, while {other.stack.name} counts victims alone. {advice}")]


def _one_footer(parts: Sequence[Records], frame: pl.DataFrame) -> Footer:
    """What the files' footers agree on. Only the file that runs latest says where the data stop."""
    latest = max(parts, key=lambda part: (kept_rows(part.frame)["@day"].max(), part.footer.complete_to or 10**9))
    footers = [part.footer for part in parts]
    names = {footer.counted for footer in footers} - {""}
    shared = [limit for limit in footers[0].limits if all(limit[0] in dict(footer.limits) for footer in footers)]
    limits = [(name, "; ".join(dict.fromkeys(dict(one.limits)[name] for one in footers))) for name, _ in shared]
    return replace(latest.footer, counted=names.pop() if len(names) == 1 else "", limits=tuple(limits))


def read_dataset(tables: Sequence[Table], user: Reading) -> Dataset:
    """Read tables as one, and set aside repeats, overlaps and impossible dates."""
    parts = _read_parts(tables, user)
    _require_one_kind(parts)
    are_exports = len(parts) > 1 and all(part.reading.footer and part.footer.absent for part in parts)
    spliced = _same_people_checks(parts, "overlap" in user.trust) if are_exports else []
    frames, checks = zip(*map(_once_each, parts), strict=True)
    frame, keys = _aligned(parts, frames)
    footer = _one_footer(parts, frame) if len(parts) > 1 else parts[0].footer
    absences = {part.reading.absent for part in parts}
    absent = absences.pop() if len(absences) == 1 else ABSENCES[0 if "unknown" in absences else -1]
    counted = user.counted or (
        footer.counted if parts[0].footer.counted or footer.counted else parts[0].reading.counted
    )
    reading = parts[0].reading.but(keys=keys, absent=absent, counted=counted)
    frame = without_impossible_dates(frame, reading, parts[0].calendar)
    data = Dataset(frame, tuple(parts), tuple(table.origin for table in tables), reading, parts[0].calendar, footer)
    if len(tables) > 1 and "overlap" not in reading.trust:
        data = _without_overlap(data)
    found = [check for part, own in zip(parts, checks, strict=True) for check in (*part.checks, *own)]
    swapped = [] if reading.is_table else swapped_checks(frame, data.names)
    return replace(data, checks=(*found, *spliced, *swapped, *_definition_checks(data)))

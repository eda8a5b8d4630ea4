"""Join several files so that what they share is counted once."""

from collections.abc import Sequence

import polars as pl

from firearmstats.core.errors import InputError
from firearmstats.core.wording import listing
from firearmstats.counts.periods import Calendar
from firearmstats.incidents.outcomes import IS_KEPT, OVERLAP, REPEAT, SUPERSEDED, leave_out, own_columns
from firearmstats.incidents.records import Records
from firearmstats.incidents.sources import OTHER
from firearmstats.tables.names import key

_SAME_LIST = 0.8
"""Two files are copies of one list when this share of the older's rows is in the newer."""
_REVISION = 0.05
"""Counts that two files share may typically differ by this much and still be a revision."""


def _event_identity(older: Records, newer: Records) -> list[pl.Expr]:
    """What two rows have in common when they are one incident. Casualties get revised, so not those."""
    both = set(older.frame.columns) & set(newer.frame.columns)
    if older.source is not OTHER:
        if older.roles.get("id", [""]) == newer.roles.get("id") and older.source.name == "gva":
            return [pl.col(older.roles["id"][0])]
        return [pl.col(name) for name in ("@day", "@state") if name in both]
    if "id" in older.roles and older.roles["id"][0] in both:
        return [pl.col("@day"), pl.col(older.roles["id"][0])]
    revisable = {c for role in ("date", "killed", "injured", "state") for c in older.roles.get(role, ())}
    shared = sorted(name for name in both - revisable if not name.startswith("@"))
    return [pl.col(name) for name in ("@day", "@state") if name in both] + [pl.col(shared).str.to_lowercase()]


def _without_shared_events(frame: pl.DataFrame, newer: pl.DataFrame, identity: list[pl.Expr]) -> pl.DataFrame:
    def numbered(rows: pl.DataFrame) -> pl.DataFrame:
        # Two incidents on one day in one state stay two: the nth matches only the nth.
        keys = rows.filter(IS_KEPT).select("@row", identity=pl.struct(identity))
        return keys.with_columns(nth=pl.int_range(pl.len()).over("identity"))

    shared = numbered(frame).join(numbered(newer), on=["identity", "nth"], how="semi")["@row"].implode()
    kept, kept_newer = frame.filter(IS_KEPT), newer.filter(IS_KEPT)
    frame = leave_out(frame, pl.col("@row").is_in(shared), OVERLAP)
    if kept.is_empty() or kept_newer.is_empty():
        return frame
    days = [rows["@day"].to_numpy() for rows in (kept, kept_newer)]
    covered = pl.col("@day").is_between(max(d.min() for d in days), min(d.max() for d in days))
    if "@state" in kept.columns and "@state" in newer.columns:
        covered &= pl.col("@state").is_in(kept_newer["@state"].unique().implode()) | pl.col("@state").is_null()
    inside = kept.filter(covered)
    matched = inside["@row"].is_in(shared).sum()
    if matched >= max(10, _SAME_LIST * inside.height) and kept_newer.filter(covered).height >= 0.95 * inside.height:
        return leave_out(frame, covered, SUPERSEDED)
    return frame


def _cell(records: Records) -> pl.Expr:
    """A row's place in a table of counts: its period and its labels."""
    state = records.roles.get("state", [""])[0]
    labels = [
        (pl.col("@state") if name == state else pl.col(name)).str.to_lowercase().alias(key(name))
        for name in sorted(records.labels, key=key)
    ]
    return pl.struct("@day", *labels).alias("@cell")


def _without_repeated_counts(records: Records, native: Calendar) -> pl.DataFrame:
    """A period's total stands once. Rows dated by day may be tallies that add up, so those all stay."""
    if native.period == "day":
        return records.frame
    frame = leave_out(records.frame, ~pl.struct(own_columns(records.frame)).is_first_distinct(), REPEAT)
    twice = frame.filter(IS_KEPT).select("@row", _cell(records)).filter(pl.col("@cell").is_duplicated())
    if twice.height:
        rows = twice.filter(pl.col("@cell") == pl.col("@cell").first())["@row"].to_list()
        raise InputError(
            f"{records.origin.name}: rows {listing(rows)} give different counts for one period. Remove one, "
            "add a column that tells them apart, or pass --layout events if each row is an incident."
        )
    return frame


def _without_shared_counts(frame: pl.DataFrame, older: Records, newer: Records, kept: pl.DataFrame) -> pl.DataFrame:
    names = f"{older.origin.name} and {newer.origin.name}"
    if not frame.filter(IS_KEPT)["@day"].is_in(kept["@day"].unique().implode()).any():
        return frame
    if sorted(map(key, older.labels)) != sorted(map(key, newer.labels)):
        raise InputError(f"{names} cover the same periods but group their rows differently. Read one at a time.")
    quantity = [name for name in ("@count", "@killed", "@injured") if name in frame and name in kept][:1]
    shared = frame.filter(IS_KEPT).select("@row", _cell(older), *quantity)
    shared = shared.join(kept.select(_cell(newer), *quantity), on="@cell")
    for name in quantity:
        old, new = pl.col(name), pl.col(f"{name}_right")
        if (shared.select(((old - new).abs() / (new + 1)).median()).item() or 0) > _REVISION:
            raise InputError(
                f"{names} give quite different counts for the same periods. If they count different "
                "things, add a column that says which; otherwise keep only the right one."
            )
    return leave_out(frame, pl.col("@row").is_in(shared["@row"].implode()), OVERLAP)


def _require_one_kind(files: Sequence[Records]) -> None:
    first = files[0]
    for other in files[1:]:
        names = f"{first.origin.name} and {other.origin.name}"
        if other.source.name != first.source.name:
            raise InputError(
                f"{names} come from different sources ({first.source.title}; {other.source.title}), which "
                "define incidents differently. Read one at a time, or pass --source if they are the same."
            )
        if other.native != first.native:
            kinds = [f"counts by {r.native.period}" if r.native else "a list of events" for r in (first, other)]
            raise InputError(f"{names} hold {kinds[0]} and {kinds[1]}. Read one at a time, or pass --layout.")


def _neighbours(files: Sequence[Records]) -> list[set[int]]:
    """For each file, those that may share a row with it, so that many files need not all be compared in pairs."""
    forms = [(records.frame.schema, records.roles, records.labels, records.source) for records in files]
    if len(files) < 3 or any(form != forms[0] for form in forms):
        return [set(range(len(files)))] * len(files)
    identity = _cell(files[0]) if files[0].native else pl.struct(_event_identity(files[0], files[0]))
    rows = pl.concat(records.frame.with_columns(pl.lit(at).alias("@file")) for at, records in enumerate(files))
    sharing = rows.filter(IS_KEPT).group_by(identity.hash()).agg(pl.col("@file").unique().sort())["@file"]
    found = [set[int]() for _ in files]
    for together in sharing.unique().to_list():
        for position in together:
            found[position].update(together)
    return found


def join_files(files: Sequence[Records]) -> pl.DataFrame:
    """All rows of all files. Where files overlap, the one that runs later is believed."""
    _require_one_kind(files)

    def recency(position: int) -> tuple[int, int, str]:
        kept = files[position].frame.filter(IS_KEPT)["@day"]
        return int(kept.to_numpy().max()), len(kept), files[position].origin.sha256

    done: dict[int, pl.DataFrame] = {}
    neighbours = _neighbours(files)
    for position in sorted(range(len(files)), key=recency, reverse=True) if len(files) > 1 else [0]:
        records = files[position]
        frame = _without_repeated_counts(records, records.native) if records.native else records.frame
        for other in (other for other in done if other in neighbours[position]):
            if not frame.select(IS_KEPT.any()).item():
                break
            if records.native:
                frame = _without_shared_counts(frame, records, files[other], done[other].filter(IS_KEPT))
            else:
                frame = _without_shared_events(frame, files[other].frame, _event_identity(records, files[other]))
        done[position] = frame
    spelling: dict[str, str] = {}
    aligned = []
    for position, records in enumerate(files):
        own = {key(name): name for name in reversed(own_columns(records.frame))}
        names = {name: spelling.setdefault(short, name) for short, name in own.items()}
        aligned.append(done[position].rename(names).with_columns(pl.lit(position).alias("@file")))
    return pl.concat(aligned, how="diagonal")

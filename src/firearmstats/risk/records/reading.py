"""Read the sales and deaths once, a file at a time, and separate the identifiers from the other facts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from firearmstats.core.errors import InputError
from firearmstats.core.parallel import checkpoint, parallel_map, worker_count
from firearmstats.geography.counties import distances_km, tract_ids
from firearmstats.geography.states import STATES, state_names
from firearmstats.risk.records.codes import LONG_GUN, RACES, causes, decoded
from firearmstats.risk.records.columns import PLACE_ROLES, by_role, with_address
from firearmstats.risk.records.disk import SLICE, OnDisk, rows_at, saved, spilled
from firearmstats.risk.records.duplicates import repeated_deaths
from firearmstats.risk.records.geocoding import POINT, Locator
from firearmstats.risk.records.identities import FIELDS, birth_dates, days, identities
from firearmstats.risk.records.regions import county_or_region_ids
from firearmstats.risk.records.study import Records, Study, cells_of, table_at
from firearmstats.tables.numbers import UNKNOWN
from firearmstats.tables.reading import Table
from firearmstats.tables.values import repeated

MAX_BYTES = 2**36
_BYTES_AT_ONCE = 2**28
_BATCH_BYTES = 2**21
_COUNTIES = pl.selectors.by_name("county", "dealer_county", require_all=False)


@dataclass(frozen=True)
class Read:
    """The sales or the deaths, as two frames with the same rows in order of date, and counts of what was lost."""

    people: OnDisk
    """These are the identifiers, which go no further than linkage."""
    facts: OnDisk
    left_out: Counter[str]
    unreadable: Counter[str]


def dealer_cells(sales: pl.DataFrame) -> pl.DataFrame:
    """Take the dealer's place from the sales, under the same names as a purchaser's."""
    return sales.select(pl.col(f"dealer_{role}").alias(role) for role in PLACE_ROLES)


def _dealer_key(ids: pl.Expr) -> pl.Expr:
    """Give dealers' ids one spelling, whatever a spreadsheet did to their zeros."""
    return ids.str.to_lowercase().str.replace(r"\.0$", "").str.replace(r"^0+(.)", "$1")


def _age(youngest: int, oldest: int) -> pl.Expr:
    """Give the age in whole years on the record's date, if it is within these limits."""
    now, born = (
        day.year() * 10_000 + day.month().cast(pl.Int32) * 100 + day.day()
        for day in (pl.col("date").dt, pl.col("birth_date").dt)
    )
    age = (now - born) // 10_000
    return pl.when(age.is_between(youngest, oldest)).then(age).cast(pl.Float32)


def _true_ids(ids: pl.Expr) -> pl.Expr:
    """Blank placeholders, and numbers that a spreadsheet rounded, since they would make many people one."""
    false = ids.str.contains(UNKNOWN) | ids.str.contains(r"(?i)^(0+|9{5,}|-1|\d[.,]\d+e\+\d+)$")
    return pl.when(~false).then(ids.str.replace(r"^(\d+)\.0$", "$1"))


def _in_order(rows: OnDisk, dropped: pl.Series | None = None) -> tuple[pl.Series, pl.DataFrame]:
    """Give the rows' positions by date, and a new `id` for each `row` whose own is taken.

    Exact repeats and the `dropped` rows are left out.
    """
    gone = np.empty(0, np.int64) if dropped is None else dropped.to_numpy()
    shared = np.flatnonzero(repeated(rows.select(pl.col("id").hash()).to_series()))
    shared = np.setdiff1d(shared, gone)
    suspects = rows_at(OnDisk(rows.lazy().select("id", "date", "copy")), shared).with_columns(row=shared)
    first = pl.col("copy").is_null() | pl.col("copy").is_first_distinct()
    turns = suspects.filter(first).sort("date", maintain_order=True)
    turns = turns.with_columns(turn=pl.int_range(pl.len()).over("id"))
    renamed = turns.filter(pl.col("turn") > 0).select("row", id=pl.format("{}#{}", "id", "turn"))
    order = np.argsort(rows["date"].to_physical().to_numpy(), kind="stable")
    gone = np.r_[gone, suspects.filter(~first)["row"].to_numpy()]
    return pl.Series(order[~np.isin(order, gone)], dtype=pl.UInt32), renamed


def _passes_filters(table: Table, source: Records) -> pl.Expr:
    """Mark the rows that the study file's `keep` and `drop` let through. Case is ignored, and "" is a blank."""
    passes = pl.lit(True)
    for wanted, filters in ((True, source.keep), (False, source.drop)):
        for column, values in filters.items():
            cells = table.cells[table.require(column)].fill_null("").str.to_lowercase()
            passes &= pl.lit(cells.is_in([value.strip().lower() for value in values]) == wanted)
    return passes


def _batches(paths: Iterable[str], sizes: list[int]) -> list[list[str]]:
    """Group small files that follow one another, since each batch has a fixed cost."""
    batches: list[list[str]] = []
    room = -1
    for path, size in zip(paths, sizes, strict=True):
        if size > room:
            batches.append([])
            room = _BATCH_BYTES
        batches[-1].append(path)
        room -= size
    return batches


class RawRecords:
    """A study's sales and deaths. Nothing is read until it is asked for, and what was read is kept in `room`."""

    def __init__(self, study: Study, room: Path, workers: int | None = None) -> None:
        self.study = study
        self.locator = Locator(study)
        self.room = room
        self.workers = workers

    @cached_property
    def _dealers(self) -> pl.DataFrame | None:
        """Locate each listed dealer. One that is listed at two places is at neither."""
        if not (source := self.study.dealers):
            return None
        cells = cells_of(source, "dealers").drop_nulls("id")
        places = self.locator.locate(cells).with_columns(id=cells.select(_dealer_key(pl.col("id"))).to_series())
        return places.unique().unique("id", keep="none")

    def _dealer_places(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Locate each sale's dealer from the sale's own columns, and failing that from the list of dealers."""
        places = self.locator.locate(dealer_cells(cells))
        if self._dealers is None:
            return places
        ids = cells.select(id=_dealer_key(pl.col("dealer_id")))
        listed = ids.join(self._dealers, on="id", how="left", maintain_order="left")
        return places.select(pl.col(name).fill_null(listed[name]) for name in places.columns)

    def _sale_facts(self, cells: pl.DataFrame, people: pl.DataFrame) -> pl.DataFrame:
        """Derive what is known of each sale that identifies nobody."""
        home, shop = self.locator.locate(cells), self._dealer_places(cells)
        races = RACES if self.study.state == "CA" else {"U": "unknown", "X": "unknown"}
        codes = self.study.sales.codes | {"race": races | self.study.sales.codes.get("race", {})}
        coded = ("race", "category", "calibre", "make", "gun_show", "type", "status")
        birth_state = state_names(decoded(cells["birth_state"], "birth_state", codes.get("birth_state", {})))
        native = birth_state == STATES[self.study.state]
        distance = pl.Series(distances_km(home.select(POINT).to_numpy(), shop.select(POINT).to_numpy()))
        return people.select(
            *(decoded(cells[role], role, codes.get(role, {})) for role in coded),
            born_in_state=native.replace_strict({True: "yes", False: "no"}, return_dtype=pl.String),
            age=_age(10, 115),
            distance_km=distance.fill_nan(None).cast(pl.Float32),
            **{name: home[name] for name in ("tract", "county")},
            **{f"dealer_{name}": shop[name] for name in ("tract", "county")},
            located_by=home["located_by"],
        ).with_columns(pl.exclude("age", "distance_km").cast(pl.Categorical))

    def _death_facts(self, cells: pl.DataFrame, people: pl.DataFrame) -> pl.DataFrame:
        """Derive each death's class of cause, age and county of residence."""
        cause = causes(cells["cause"], cells["date"], self.study.deaths.codes.get("cause", {}))
        facts = pl.DataFrame([cause, self.locator.locate(cells, want_tract=False)["county"]]).cast(pl.Categorical)
        unread = cause.is_null() & cells["cause"].is_not_null()
        return facts.hstack(people.select(age=_age(0, 120), unread_cause=unread))

    def _long_guns(self, kind: str, cells: pl.DataFrame) -> pl.Expr:
        """Mark the sales of long guns, unless the study keeps them."""
        if kind != "sales" or self.study.sales.long_guns:
            return pl.lit(False)
        category = decoded(cells["category"], "category", self.study.sales.codes.get("category", {}))
        return pl.lit(category.str.contains(LONG_GUN).fill_null(False))

    def _kept_rows(self, kind: str, source: Records, path: str, left_out: Counter[str]) -> Iterator[pl.DataFrame]:
        """Yield one file's kept rows in slices, with dates read in that file's order of day and month.

        Count the other rows in `left_out`, by reason.
        """
        table = self.study.already_read.pop((kind, path), None) or table_at(path, source, kind)
        name = table.origin.name
        whole = by_role(table, kind, source.columns)
        whole = whole.with_columns(
            *[_true_ids(pl.col("purchaser_id"))] * (kind == "sales"),
            *([decoded(whole["county"], "county", source.codes["county"])] if "county" in source.codes else []),
            empty=pl.all_horizontal(pl.all().is_null()),
            date=days(whole["date"], f"The date column of {name}"),
            # Only a row with an id can be known for a repeat.
            copy=pl.when(pl.col("id").is_not_null()).then(table.cells.hash_rows()),
            id=pl.col("id").fill_null(f"{name}:" + (pl.int_range(pl.len()) + table.first_row).cast(pl.String)),
        )
        reasons = {
            "empty row": pl.col("empty"),
            "removed by a filter": ~_passes_filters(table, source),
            "long gun": self._long_guns(kind, whole),
            "unreadable date": pl.col("date").is_null(),
            "outside the dates covered": ~pl.col("date").is_between(source.first, source.through),
        }
        first_reason = pl.coalesce(pl.when(holds).then(pl.lit(reason)) for reason, holds in reasons.items())
        fates = whole.select(first_reason).to_series()
        left_out.update({reason: int((fates == reason).sum()) for reason in reasons})
        for cells in whole.filter(fates.is_null()).iter_slices(SLICE):
            yield cells.with_columns(born=birth_dates(cells["birth_date"], name, cells["date"]))

    def _together(self, parts: Iterable[pl.DataFrame]) -> list[pl.DataFrame]:
        """Put small files' rows in one frame. Counties are read first, since each file may number them its own way."""
        numbered = [
            cells.with_columns(
                *(county_or_region_ids(own, self.study.state) for own in cells.select(_COUNTIES) if own.count()),
                file=at,
            )
            for at, cells in enumerate(parts)
        ]
        return [pl.concat(numbered, rechunk=True)] if numbered else []

    def _read_files(
        self, kind: str, source: Records, paths: list[str]
    ) -> tuple[list[Path], Counter[str], Counter[str]]:
        """Read one file, or several small ones.

        Return the saved slices of the kept rows, why others were left out, and what was unreadable.
        """
        slices, left_out, unreadable = [], Counter[str](), Counter[str]()
        parts = (cells for path in paths for cells in self._kept_rows(kind, source, path, left_out))
        for cells in self._together(parts) if paths[1:] else parts:
            checkpoint()
            people, faults = identities(with_address(cells), cells["born"], source.codes.get("sex", {}))
            people = people.hstack(cells.select("id", "date", "copy", *["purchaser_id"] * (kind == "sales")))
            facts = self._sale_facts(cells, people) if kind == "sales" else self._death_facts(cells, people)
            for role in sorted({"calibre", "gun_show"} & {*facts.columns}):
                faults[f"unreadable {role.replace('_', ' ')}"] = cells[role].count() - facts[role].count()
            if kind == "sales":
                located = int((facts["located_by"] == "coordinates").sum())
                faults["unreadable latitude or longitude"] = cells["latitude"].count() - located
                tracts = cells.select(tract_ids(pl.col("tract")))["tract"]
                faults["unreadable tract"] = cells["tract"].count() - tracts.count()
            slices.append(saved(people.hstack(facts), self.room))
            unreadable.update(faults)
        return slices, left_out, unreadable

    def _read(self, kind: str, source: Records) -> Read:
        """Read all the files of one kind, put their rows in order of date, and drop repeats."""
        sizes = [Path(path).stat().st_size for path in source.file]
        if sum(sizes) > MAX_BYTES:
            raise InputError(f"The {kind} hold over 64 GiB, the most that a study may. Drop unused columns or years.")
        # A file takes several times its size while it is read, so only a few small ones are read at once.
        threads = min(worker_count(self.workers), max(_BYTES_AT_ONCE // max(*sizes, 1), 1))
        batches = _batches(source.file, sizes)
        files = parallel_map(partial(self._read_files, kind, source), batches, threads, "threads", f"Reading {kind}")
        slices = [path for own, _, _ in files for path in own]
        left_out = sum((own for _, own, _ in files), Counter[str]())
        unreadable = sum((own for _, _, own in files), Counter[str]())
        if not slices:
            span = f"from {source.first} through {source.through}"
            raise InputError(f"No row of the {kind} has a date {span} and passes the filters. Check [{kind}].")
        rows = OnDisk.at(slices)
        order, renamed = _in_order(rows)
        left_out["repeated row"] = rows.height - len(order)
        mended = {}
        if kind == "deaths" and (again := repeated_deaths(rows)).height:
            order, renamed = _in_order(rows, again.filter(~pl.col("kept"))["row"])
            left_out["another record of the same death"] = rows.height - len(order) - left_out["repeated row"]
            conflicts = again.filter("kept", "conflict")["row"]
            unreadable["conflicting causes"] = len(conflicts)
            doubted = pl.int_range(pl.len()).is_in(conflicts.cast(pl.Int64).implode())
            mended["cause"] = rows["cause"].to_frame().select(pl.when(~doubted).then("cause")).to_series()
        if renamed.height or len(order) < rows.height or not order.is_sorted():
            mended["id"] = rows["id"].scatter(renamed["row"], renamed["id"])
            columns = (mended[name] if name in mended else rows[name] for name in rows.columns)
            rows = spilled((column.gather(order) for column in columns), self.room)
            for path in slices:
                path.unlink()
        if kind == "deaths":
            # This is counted last, since an amended row may have replaced one whose cause was pending.
            unreadable["unreadable cause"] = int(rows["unread_cause"].sum())
        private = [*FIELDS, "id", *["purchaser_id"] * (kind == "sales")]
        facts = rows.lazy().select(pl.exclude(*private, "copy", "unread_cause"), pl.col("sex").cast(pl.Categorical))
        return Read(OnDisk(rows.lazy().select(*private, "date")), OnDisk(facts), left_out, unreadable)

    @cached_property
    def sales(self) -> Read:
        """Read the sales."""
        return self._read("sales", self.study.sales)

    @cached_property
    def deaths(self) -> Read:
        """Read the deaths."""
        return self._read("deaths", self.study.deaths)

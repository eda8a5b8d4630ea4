"""The link step: gather sales into people, link them to deaths, and apply the clerical review."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from firearmstats.core import progress
from firearmstats.core.arrays import Integers
from firearmstats.core.errors import InputError
from firearmstats.core.result import Check
from firearmstats.risk.disclosure.figures import Digits, PerPerson, ShareOf, people_where
from firearmstats.risk.disclosure.gate import Gate, Protected, stacked
from firearmstats.risk.disclosure.release import Step, worded
from firearmstats.risk.disclosure.vault import Vault
from firearmstats.risk.linkage.assignment import DOUBTFUL, NO_DECISIONS, Matched, gather, match
from firearmstats.risk.records.disk import Frame, OnDisk, rows_at, saved, spilled
from firearmstats.risk.records.duplicates import joined_purchasers
from firearmstats.risk.records.identities import FIELDS
from firearmstats.risk.records.reading import RawRecords
from firearmstats.risk.report import sentences
from firearmstats.tables.reading import TableLike, read_table
from firearmstats.tables.writing import csv_bytes, editable_csv

DECISIONS = "decisions.csv"
_ANSWERS = dict.fromkeys(["yes", "y", "1", "true", "same", "match"], True) | dict.fromkeys(
    ["no", "n", "0", "false", "different"], False
)
_KEYS = ["person_key", "death_key"]


def stored_decisions(vault: Vault) -> pl.DataFrame:
    """Read the review decisions that earlier runs in this folder were given."""
    schema = {"person_key": pl.String, "death_key": pl.String, "same": pl.Boolean}
    path = vault.folder / DECISIONS
    return pl.read_csv(path.read_bytes(), schema=schema) if path.exists() else pl.DataFrame(schema=schema)


def add_decisions(vault: Vault, source: TableLike) -> None:
    """Store the answers of a clerical review for every later run. A later answer replaces an earlier one."""
    table = read_table(source, lambda cells: sum("key" in cell.lower() for cell in cells))
    columns = [table.find(*names) for names in (["person_key"], ["death_key"], ["same", "decision"])]
    if None in columns:
        raise InputError(f"{table.origin.name} needs the columns person_key, death_key and same, as in review.csv.")
    named = zip(columns, [*_KEYS, "same"], strict=True)
    rows = table.cells.select(pl.col(str(column)).str.to_lowercase().alias(name) for column, name in named)
    if len(wrong := (~rows["same"].is_in(list(_ANSWERS))).arg_true()):
        raise table.place(wrong[0], str(columns[2])).error("write yes or no, or leave it blank.")
    for column, name in zip(columns, _KEYS, strict=False):
        if len(blank := (rows["same"].is_not_null() & rows[name].is_null()).arg_true()):
            raise table.place(blank[0], str(column)).error("an answer needs its keys. Restore them from review.csv.")
    answered = rows.drop_nulls().with_columns(pl.col("same").replace_strict(_ANSWERS, return_dtype=pl.Boolean))
    decisions = pl.concat([stored_decisions(vault), answered]).unique(_KEYS, keep="last", maintain_order=True)
    if any(decisions.filter("same")[name].is_duplicated().any() for name in _KEYS):
        raise InputError(
            f"With {table.origin.name}, one person or death would have two matches. Answer yes to one of them only."
        )
    vault.write({DECISIONS: csv_bytes(decisions)})


def _link_tables(people: pl.DataFrame, matched: Matched, gate: Gate) -> dict[str, Protected]:
    """Tabulate the purchasers who were linked, overall, by sex and by year of first purchase, and the fitted model."""
    counts = {"people": people_where(), "linked": people_where(pl.col("linked"))}
    levels = {"sex": pl.col("sex"), "year of first purchase": pl.col("date").dt.year()}
    rates = stacked(
        gate.by_level(people.with_columns(level=level), "level", **counts).labelled(by=name)
        for name, level in levels.items()
    )
    percent = (100 * pl.col("linked") / pl.col("people")).clip(upper_bound=100)
    links = pl.lit(people["linked"].sum()).alias("links")
    shares = pl.DataFrame([matched.error_shares()], ["false_share", "missed_share"], orient="row").with_columns(links)
    errors = gate.estimates(shares, false_share=PerPerson("links"), missed_share=PerPerson("links"))
    weights = matched.weights.with_columns(links)
    return {
        "linkage": gate.overall(people, **counts).derive(pl.DataFrame.hstack, errors),
        "match_rates": rates.derive(lambda own: own.with_columns(percent_linked=percent)),
        "linkage_weights": gate.estimates(weights, one_person=ShareOf("links"), strangers=Digits(2)),
    }


def _latest(sales: Frame, person: Integers, name: str) -> pl.Series:
    """Give each person's last known value, which is the likeliest to be on a death record."""
    values = sales[name]

    def last(wanted: pl.Series) -> pl.Series:
        known = wanted.arg_true().to_numpy().astype(np.int64)
        rows = np.full(person.max() + 1, -1)
        np.maximum.at(rows, person[known], known)
        return values.gather(pl.Series(rows).replace(-1, None))

    latest = last(values.is_not_null())
    if name != "middle_name":
        return latest
    # An earlier sale may spell out what the last gives as an initial.
    spelled = last(values.str.len_chars() > 1)
    return spelled.zip_with(spelled.str.head(1).eq_missing(latest), latest)


def _purchasers(sales: Frame, person: Integers, vault: Vault, room: Path) -> OnDisk:
    """Give each person's identity, the days of their `first` and last (`alive`) purchases, and their `person_key`."""

    def columns() -> Iterator[pl.Series]:
        yield from (_latest(sales, person, name) for name in FIELDS)
        yield _latest(sales, person, "date").alias("alive")
        # People are numbered in order of their first sale.
        first = np.flatnonzero(np.diff(np.maximum.accumulate(person), prepend=-1))
        yield sales["date"].gather(first).alias("first")
        ids = _latest(sales, person, "purchaser_id")
        ids = ids.fill_null("sale " + sales["id"].gather(first)) if ids.null_count() else ids
        yield vault.keyed("p", ids).alias("person_key")

    return spilled(columns(), room)


def _positions(keys: pl.Series, wanted: pl.Series, side: str) -> pl.DataFrame:
    """Find the row of each `wanted` key, as a column named `side`."""
    found = keys.is_in(wanted.implode()).arg_true()
    return pl.DataFrame({wanted.name: keys.gather(found), side: found.cast(pl.Int32)})


def _review_sheet(pairs: pl.DataFrame, people: Frame, deaths: Frame, vault: Vault) -> pl.DataFrame:
    """Lay the doubtful pairs side by side, with their identifiers, for clerical review."""
    doubtful = pairs.filter(DOUBTFUL)
    sides = {"purchaser": rows_at(people, doubtful["left"]), "death": rows_at(deaths, doubtful["right"])}
    return doubtful.select(
        same=pl.lit(None, pl.String),
        probability=pl.col("probability").round(3),
        linked="linked",
        **{f"{name}_{side}": own[name] for name in FIELDS for side, own in sides.items()},
        person_key=sides["purchaser"]["person_key"],
        death_key=vault.keyed("d", sides["death"]["id"]),
    )


def _decided_pairs(decided: pl.DataFrame, people: Frame, deaths: Frame, vault: Vault) -> pl.DataFrame:
    """Turn review decisions, which name keyed ids, into positions among the purchasers and the deaths."""
    left = _positions(people["person_key"], decided["person_key"], "left")
    right = _positions(vault.keyed("d", deaths["id"]), decided["death_key"], "right")
    pairs = decided.join(left, on="person_key").join(right, on="death_key")
    return pairs.select("left", "right", "same").sort("left", "right")


def link_step(raw: RawRecords, vault: Vault, decided: pl.DataFrame, review: bool, room: Path) -> Step:
    """Gather sales into people, and link them to deaths.

    The step's frames are `sales`, with each row's `person`; `people`, with each one's key; and `links`, with a
    `person` and the row of their `death`.
    """
    sales, deaths = raw.sales.people, raw.deaths.people
    with progress.step("Gathering sales into people"):
        gathered = gather(sales, room, raw.workers)
        person = joined_purchasers(sales, gathered)
        joined = int(gathered.max() - person.max())
        people = _purchasers(sales, person, vault, room)
        frames: dict[str, Frame] = {"sales": OnDisk.at(saved(pl.Series("person", person, pl.Int32).to_frame(), room))}
        del person, gathered
    decisions = _decided_pairs(decided, people, deaths, vault) if decided.height else NO_DECISIONS
    ones, others = people.lazy().select(*FIELDS, "first", "alive"), deaths.lazy().select(*FIELDS, died="date")
    matched = match(OnDisk(ones), OnDisk(others), room, raw.workers, decisions)
    links = matched.pairs.filter("linked").select(person="left", death="right", probability="probability")
    frames |= {"people": OnDisk(people.lazy().select("person_key")), "links": links}
    if review:
        vault.write({"review.csv": editable_csv(_review_sheet(matched.pairs, people, deaths, vault))})
    checks = list(matched.checks)
    if joined:
        message = "Some purchasers have several ids. Those with one name and birth date were joined, unless in doubt."
        checks.append(Check("purchaser ids", None, message))
    if decisions.height < decided.height:
        message = "Some review decisions match no record. They belong to another folder's key, or to older files."
        checks.append(Check("decisions", False, message))
    linked = pl.int_range(pl.len(), dtype=pl.Int32).is_in(links["person"].implode())
    purchasers = people.select("sex", date="first", linked=linked)
    tables = _link_tables(purchasers, matched, Gate.of(raw.study, purchasers))
    return Step(frames, tables, checks, [worded(sentences.linkage, tables)])
